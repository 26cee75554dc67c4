"""Finds in a mail's parts what a mail program would show: its text and its files."""

import mimetypes
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from agents.readers import charsets, html, mail_headers, mime
from agents.readers.files.attached import MOST_FILES
from agents.readers.mime import Part
from agents.text import clip, unix_newlines

LONGEST_TEXT = 50_000

_CALENDARS = ("text/calendar", "application/ics")
_ENCRYPTED = ("application/pgp-encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_FORWARDED_HEADERS = ("From", "To", "Cc", "Date", "Subject")
# A line that ends in a space goes on in the next. That of a signature, "-- ", does not.
_SOFT_BREAK = re.compile(r"(?<!^--) \n(?:>+ ?)?", re.MULTILINE)


def read(raw: bytes) -> Iterator[dict[str, Any]]:
    """A reader for `bounded`. If the HTML proves too costly, the plain text has been given."""
    yield mail_headers.fields(mime.parse_head(raw))
    mail = mime.parse(raw)
    names = [_listed_name(leaf) for leaf in _file_parts(mail)]
    yield {"attachments": mail_headers.listed(names), "file_count": len(names)}
    yield _Text(plain_only=True).of(mail)
    yield {"files": [*islice(files_of(mail), MOST_FILES)]}
    yield _Text(plain_only=False).of(mail)


def as_text(mail: Part) -> str:
    """All of it, with its main headers, as it would be forwarded."""
    found = _Text(plain_only=False).of(mail, is_whole=True)
    missing = (f"[{statement}]" for statement in found["missing"])
    return "\n\n".join([_forwarded_head(mail), found["text"], *missing])


def files_of(mail: Part) -> Iterator[tuple[str, bytes, str]]:
    """The name, the content and the charset of each."""
    for leaf in _file_parts(mail):
        name = leaf.filename or f"unnamed{mimetypes.guess_extension(leaf.media_type) or ''}"
        yield name, leaf.content, leaf.parameter("charset")


def _file_parts(part: Part) -> Iterator[Part]:
    for leaf in part.leaves():
        if leaf.filename or not _is_shown(leaf):
            yield leaf
        if leaf.enclosed is not None:
            yield from _file_parts(leaf.enclosed)


def _listed_name(leaf: Part) -> str:
    return mail_headers.line(leaf.filename or f"(unnamed {leaf.media_type})")


def _is_shown(leaf: Part) -> bool:
    if leaf.media_type.startswith("message/") or leaf.media_type in _CALENDARS:
        return True
    # A multipart is a leaf when its boundary is missing, and its content is then all there is.
    is_text = leaf.media_type.startswith(("text/", "multipart/"))
    return is_text and leaf.get_content_disposition() != "attachment"


class _Text:
    def __init__(self, *, plain_only: bool) -> None:
        self._plain_only = plain_only
        self._missing: dict[str, None] = {}

    def of(self, mail: Part, *, is_whole: bool = False) -> dict[str, Any]:
        # An invitation usually comes twice, as a version of the text and as a file.
        text = "\n\n".join(dict.fromkeys(self._sections(mail)))
        if len(text) > LONGEST_TEXT and not is_whole:
            self._miss(f"The last {len(text) - LONGEST_TEXT:,} characters are left out.")
            text = text[:LONGEST_TEXT]
        return {"text": text, "missing": [*self._missing][:10]}

    def _sections(self, part: Part) -> Iterator[str]:
        if part.is_too_deep:
            self._miss(f"Parts that are nested over {mime.MAX_DEPTH} deep could not be read.")
        elif part.enclosed is not None:
            yield _forwarded_head(part.enclosed)
            yield from self._sections(part.enclosed)
        elif part.parts and part.media_type == "multipart/alternative":
            yield from self._best_version(part.parts)
        elif part.parts:
            for each in part.parts:
                yield from self._sections(each)
        elif part.media_type in _ENCRYPTED:
            self._miss("An encrypted or sealed part could not be read.")
        elif _is_shown(part) and (text := self._leaf(part).strip()):
            yield text

    def _best_version(self, parts: list[Part]) -> Iterator[str]:
        """Senders put the best version last. An invitation adds to it, and does not replace it."""
        invitations = [part for part in parts if part.media_type in _CALENDARS]
        versions = [part for part in reversed(parts) if part.media_type not in _CALENDARS]
        for version in sorted(versions, key=_is_exotic):
            if sections := [*self._sections(version)]:
                yield from sections
                break
        for invitation in invitations:
            yield from self._sections(invitation)

    def _leaf(self, part: Part) -> str:
        charset = part.parameter("charset")
        if charset and not charsets.codec_of(charset):
            self._miss(f"The charset {clip(charset, 40)} is unknown, and was read as UTF-8.")
        if self._plain_only and part.media_type in ("text/html", *_CALENDARS):
            return ""
        if part.media_type == "text/html":
            return html.as_text(part.content, charset)
        text = unix_newlines(charsets.decode(part.content, charset))
        if part.media_type in _CALENDARS:
            # Few mails need icalendar, and importing it takes longer than reading a mail does.
            from agents.readers import invitations

            return invitations.as_text(text)
        if part.parameter("format").lower() == "flowed":
            return _SOFT_BREAK.sub("" if part.parameter("delsp").lower() == "yes" else " ", text)
        return text

    def _miss(self, statement: str) -> None:
        self._missing[statement] = None


def _is_exotic(version: Part) -> bool:
    """Such as the versions for a watch, or in AMP."""
    return not version.parts and version.media_type not in ("text/plain", "text/html")


def _forwarded_head(mail: Part) -> str:
    values = {name: mail_headers.text(mail, name) for name in _FORWARDED_HEADERS}
    lines = [f"{name}: {value}" for name, value in values.items() if value]
    return "\n".join(["--- Enclosed mail ---", *lines])
