"""Times each reader and pattern matcher on an input, and on ten times that input.

It runs inside `manage.py shell`. The readers are called directly, since the start of their child
process would hide how they grow.
"""

import json
import re
import time
from collections.abc import Callable
from dataclasses import asdict
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from agents.calls import text_calls
from agents.drivers import request_patterns, ssh_patterns
from agents.readers import feeds, html, mail_parts
from agents.readers.files import media_types, paging
from agents.readers.files.reading import Wanted
from synapse_app.routing import expressions, rules
from synapse_app.tools import search_history
from synapse_app.wire import Request, auth, content
from tests import documents

ROUNDS = 9
SECONDS_A_ROUND = 0.05
SHEET = "xl/worksheets/sheet1.xml"
STARS = "*a*a*a*b"


def page(source: str) -> str:
    return html.as_text(source.encode())


def mail(source: str) -> list[Any]:
    return [*mail_parts.read(source.encode())]


def feed(source: str) -> list[Any]:
    """A page is compared with one in which every tenth line differs."""
    return [*feeds.read(source.encode(), "text/plain", "", source.replace("0\n", "0.\n"))]


def entries(count: int) -> str:
    entry = "<item><guid>{0}</guid><title>No. {0}</title><description>&lt;p>Hi</description></item>"
    return f"<rss><channel>{''.join(map(entry.format, range(count)))}</channel></rss>"


def json_entries(count: int) -> str:
    items = [{"id": number, "content_html": "<p>Hi"} for number in range(count)]
    return json.dumps({"version": "https://jsonfeed.org/version/1.1", "items": items})


def form(source: str) -> Any:
    headers = {"content-type": "multipart/form-data; boundary=b"}
    return content.read(Request(headers, source.encode())).payload


def file(data: bytes) -> list[Any]:
    """A search for what is not there reads every page."""
    *_, last = steps = [*paging.read(data, json.dumps(asdict(Wanted(search="needle"))))]
    assert "problem" not in last, last
    return steps


def picture(data: bytes) -> list[Any]:
    return [*paging.picture(data, json.dumps(asdict(Wanted())))]


def grown(sample: str, part: str, element: str, count: int) -> bytes:
    """An Office file in which the first such element is there this many times."""
    archive = ZipFile(BytesIO(documents.sample(sample)))
    members = {name: archive.read(name) for name in archive.namelist()}
    # Without their addresses, a sheet's rows follow one another.
    xml = re.sub(r' r="\w+"', "", members[part].decode())
    xml = re.sub(f"<{element}[ >].*?</{element}>", lambda found: found[0] * count, xml, count=1)
    return documents.zipped(members | {part: xml})


def parts(count: int) -> str:
    part = '--b\nContent-Disposition: inline; name="f{0}"\n\nPart {0}\n'
    return "".join(map(part.format, range(count))) + "--b--\n"


def invitation(count: int) -> str:
    event = "BEGIN:VEVENT\nSUMMARY:Audit\nDTSTART:20300131T090000Z\nEND:VEVENT\n"
    return f"Content-Type: text/calendar\n\nBEGIN:VCALENDAR\n{event * count}END:VCALENDAR\n"


# The function, its input of some size, and the smaller size. Ten times that is within any limit.
CASES: dict[str, tuple[Callable[[Any], Any], Callable[[int], Any], int]] = {
    "HTML, a list": (page, lambda n: "<ol>" + "<li>An item" * n, 2000),
    "HTML, wide cells": (page, lambda n: "<table><tr>" + "<td colspan=1000>x" * n, 2000),
    "HTML, unclosed tags": (page, lambda n: "<div><blockquote><a href=/x>x" * n, 2000),
    "HTML, stray end tags": (page, lambda n: "<font>x</b>" * n, 5000),
    "mail, text": (mail, lambda n: "\n" + "A line of text.\n" * n, 10_000),
    "mail, parts": (
        mail,
        lambda n: "Content-Type: multipart/mixed; boundary=b\n\n" + parts(n),
        200,
    ),
    "mail, forwards": (mail, lambda n: "Content-Type: message/rfc822\n\n" * n, 500),
    "mail, addresses": (mail, lambda n: "To: " + 'Doe, "(Jo <a@b.c>, ' * n, 400),
    "mail, encoded words": (mail, lambda n: "Subject: " + "=?utf-8?q?=C3=A9?= " * n, 400),
    "mail, an invitation": (mail, invitation, 50),
    "a feed, RSS": (feed, entries, 30),
    "a feed, JSON": (feed, json_entries, 100),
    "a page's changes": (feed, lambda n: "".join(f"Line {i}\n" for i in range(n)), 500),
    "a file's type": (media_types.of, lambda n: b"PK\x03\x04" + b"PK\x01\x02" * n, 100_000),
    "a file, text": (file, lambda n: "Größe;1\r\n".encode("cp1252") * n, 10_000),
    "a file, HTML": (file, lambda n: b"<p>A paragraph" * n, 1000),
    "a file, a calendar": (file, lambda n: invitation(n).partition("\n\n")[2].encode(), 50),
    "a file, PDF": (file, lambda n: documents.pdf(*["A line"] * n), 20),
    "a file, docx": (file, lambda n: grown("invoice.docx", "word/document.xml", "w:tbl", n), 10),
    "a file, xlsx": (file, lambda n: grown("costs.xlsx", SHEET, "row", n), 300),
    "a file, ZIP": (file, lambda n: documents.zipped({f"{i}.txt": "Hi" for i in range(n)}), 100),
    "a file, mail": (file, lambda n: documents.mail_with({f"{i}": b"Hi" for i in range(n)}), 20),
    "a file, a picture": (picture, lambda n: documents.picture(size=(1000, n)), 150),
    "a multipart form": (form, parts, 100),
    "a rule's type": (lambda kind: rules.type_matches(STARS, kind), lambda n: "a" * n, 100),
    "a rule's condition": (
        lambda event: expressions.holds("length(items[?contains(@, 'b')]) > `0`", event),
        lambda n: {"items": ["a"] * n},
        1000,
    ),
    # As SQLite has Python match it.
    "search_history's type": (
        re.compile(search_history.regex_of(STARS), re.IGNORECASE).search,
        lambda n: "a" * n,
        100,
    ),
    "an SSH pattern": (
        lambda command: ssh_patterns.allows(["grep *"], command),
        lambda n: "grep a'b' 2>&1 |" * n + "grep " + "a" * n + ";",
        10,
    ),
    "a request pattern": (
        lambda path: request_patterns.allows(["POST /*/labels"], "POST", path, base="/", body=path),
        lambda n: "/" + "." * n + "a." * n + ";/labels",
        200,
    ),
    "a signature header": (lambda text: auth.values_after("", text), lambda n: " " * n + ",", 1000),
    "a call as text": (
        lambda text: text_calls.is_near_miss(text, ["go"]),
        lambda n: "\n" * n,
        2000,
    ),
}


def measure() -> None:
    figures = {}
    for name, (work, make, size) in CASES.items():
        large, small = make(10 * size), make(size)
        # Both sides of a pair take about as long, so that a busy machine weighs on them alike.
        pairs = [(_seconds(work, [large]), _seconds(work, [small] * 10)) for _ in range(ROUNDS)]
        middle = sorted(pairs, key=lambda pair: pair[0] / pair[1])[ROUNDS // 2]
        figures[name] = [1e6 * seconds for seconds in middle]
    print(json.dumps(figures))


def _seconds(work: Callable[[Any], Any], arguments: list[Any]) -> float:
    """Of the processor's time, for one call."""
    calls, began = 0, time.process_time()
    while (spent := time.process_time() - began) < SECONDS_A_ROUND:
        for argument in arguments:
            work(argument)
        calls += len(arguments)
    return spent / calls
