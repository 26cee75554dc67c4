"""Reads the entries of an RSS, Atom or JSON feed. Of anything else, it reads the text."""

import calendar
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.message import Message
from typing import Any
from urllib.parse import urljoin

import feedparser

from agents.readers import changes, charsets, html
from agents.text import clip, storable

LONGEST_ENTRY = 20_000
LONGEST_PAGE = 500_000
LONGEST_DIFF = 20_000
MOST_LISTED = 20

_TEXT_TYPES = re.compile(r"^text/|html|json|xml|yaml|javascript")
_LINK = re.compile(r"\[([^\[\]]*)\]\([^\s\[]*\)")
_FIRST_TAG = re.compile(r"<(?![?!])(?:\w+:)?(\w+)")

Found = dict[str, Any]


def read(data: bytes, content_type: str, base: str, earlier_text: str) -> Iterator[Found]:
    """Servers often give a feed the wrong type, so its content decides."""
    header = Message()
    header["Content-Type"] = content_type
    kind, charset = header.get_content_type(), header.get_content_charset("")
    source = charsets.decode(data, charset)
    document = _as_json(source)
    root = (_FIRST_TAG.search(re.sub(r"(?s)<!--.*?-->", "", source[:8192])) or ["", ""])[1].lower()
    if isinstance(document, dict) and "jsonfeed.org/" in str(document.get("version")):
        items = _objects(document.get("items"))
        entries = [_json_entry(item, base) for item in items]
        yield {"title": _line(document.get("title")), "entries": entries}
    elif document is None and root in ("rss", "feed", "rdf"):
        yield _xml_feed(data, charset, base)
    elif not _TEXT_TYPES.search(kind):
        yield {"problem": f"it is {_line(kind)}, which is neither a feed nor text"}
    elif "html" in kind or root == "html":
        # Only the words count. The address behind a link often differs at each visit.
        yield _page(_LINK.sub(r"\1", html.as_text(data, charset)), earlier_text)
    else:
        indented = json.dumps(document, indent=1, sort_keys=True, ensure_ascii=False)
        yield _page(source if document is None else indented, earlier_text)


def _as_json(source: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(source, strict=False)
    return None


def _page(text: str, earlier_text: str) -> Found:
    lines = [line.rstrip() for line in storable(text).splitlines() if line.strip()]
    if len(text := "\n".join(lines)) > LONGEST_PAGE:
        return {"problem": f"its text is over the limit of {LONGEST_PAGE:,} characters"}
    return {
        "title": _line(lines[0].lstrip("# ") if lines else ""),
        "text": text,
        "diff": _cut(changes.between(earlier_text.splitlines(), lines), LONGEST_DIFF),
    }


def _xml_feed(data: bytes, charset: str, base: str) -> Found:
    # Given bytes, feedparser would try them as the name of a file. Given `base`, it would resolve
    # the entries' ids too, which would then change with a redirect.
    parsed = feedparser.parse(
        io.BytesIO(data.lstrip()),
        response_headers={"content-type": f"application/xml; charset={charset}"} if charset else {},
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    entries = [_xml_entry(entry, base) for entry in parsed.entries]
    return {"title": _line(_words(parsed.feed.get("title_detail"))), "entries": entries}


def _xml_entry(entry: Any, base: str) -> Found:
    moment = entry.get("published_parsed") or dict.get(entry, "updated_parsed")
    bodies = [*entry.get("content", ()), entry.get("summary_detail")]
    return _entry(
        base,
        id=entry.get("id"),
        url=entry.get("link"),
        title=_words(entry.get("title_detail")),
        text=next(filter(None, map(_words, bodies)), ""),
        author=entry.get("author"),
        published=moment and calendar.timegm(moment),
        tags=[tag.get("term") for tag in entry.get("tags", ())],
        enclosures=[each.get("href") for each in entry.get("enclosures", ())],
    )


def _words(detail: Any) -> str:
    if not detail:
        return ""
    return _from_html(detail.value) if "html" in detail.type else str(detail.value)


def _json_entry(item: dict[str, Any], base: str) -> Found:
    published = None
    with suppress(ValueError):
        moment = datetime.fromisoformat(_line(item.get("date_published")).upper())
        published = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    authors = _objects(item.get("authors") or [item.get("author")])
    return _entry(
        base,
        id=item.get("id"),
        url=item.get("url"),
        title=item.get("title"),
        text=item.get("content_text")
        or _from_html(item.get("content_html"))
        or item.get("summary"),
        author=", ".join(_line(author.get("name")) for author in authors),
        published=published,
        tags=tags if isinstance(tags := item.get("tags"), list) else [],
        enclosures=[each.get("url") for each in _objects(item.get("attachments"))],
    )


def _entry(base: str, **given: Any) -> Found:
    published = ""
    with suppress(TypeError, ValueError, OverflowError):
        published = datetime.fromtimestamp(given["published"], UTC).isoformat()
    return {
        "id": _line(given["id"]),
        "url": _resolved(given["url"], base),
        "title": _line(given["title"]),
        "text": _cut(storable(str(given["text"] or "")).strip(), LONGEST_ENTRY),
        "author": _line(given["author"]),
        "published": published,
        "tags": [_line(tag) for tag in given["tags"][:MOST_LISTED]],
        "enclosures": [_resolved(url, base) for url in given["enclosures"][:MOST_LISTED]],
    }


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _from_html(source: Any) -> str:
    return html.as_text(str(source).encode(errors="replace"), "utf-8") if source else ""


def _resolved(url: Any, base: str) -> str:
    with suppress(ValueError):
        return urljoin(base, _line(url)) if url else ""
    return ""


def _line(value: Any) -> str:
    return "" if value is None else clip(" ".join(storable(str(value)).split()), 2000)


def _cut(text: str, limit: int) -> str:
    left_out = len(text) - limit
    return f"{text[:limit]}\n[{left_out:,} more characters are left out.]" if left_out > 0 else text
