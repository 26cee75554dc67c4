"""Tells which of many files have some words. One child process takes them one after another."""

import json
import re
from collections.abc import Iterator, Sequence
from enum import StrEnum

import msgpack

from agents import encoded
from agents.folding import fold
from agents.readers import bounded
from agents.readers.files import kinds
from agents.readers.files.contents import Contents, Unreadable
from agents.readers.files.paging import DEEPEST

Patterns = list[list[str]]
"""A file has the words if its folded text matches one pattern of each inner list."""

# As of the photo in a vCard. A checksum has no letters of both cases.
_BASE64_LINE = re.compile(r"^ ?(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+/]{60,}$", re.MULTILINE)


class Outcome(StrEnum):
    FOUND = "found"
    ABSENT = "absent"
    UNKNOWN = "unknown"
    """They were not found, but some of the file is a picture, or could not be read."""


def search(files: Sequence[tuple[bytes, str]], patterns: Patterns) -> list[Outcome]:
    """Each file is its bytes and its charset. One that is past the limits costs no other."""
    outcomes: list[Outcome] = []
    while rest := files[len(outcomes) :]:
        reading = bounded.read(f"{__name__}:read", msgpack.packb(rest), json.dumps(patterns))
        outcomes += [*map(Outcome, reading.found.values())] or [Outcome.UNKNOWN]
    return outcomes


def read(packed: bytes, patterns_json: str) -> Iterator[dict[str, str]]:
    for number, (data, charset) in enumerate(msgpack.unpackb(packed)):
        try:
            outcome = _outcome(_texts(kinds.open_file(data, charset)), json.loads(patterns_json))
        except Unreadable:
            outcome = Outcome.UNKNOWN
        yield {str(number): outcome.value}


def _outcome(texts: Iterator[str | None], missing: Patterns) -> Outcome:
    otherwise = Outcome.ABSENT
    for text in texts:
        if text is None:
            otherwise = Outcome.UNKNOWN
            continue
        folded = fold(encoded.to_search(_BASE64_LINE.sub("", text)))
        missing = [some for some in missing if not any(re.search(each, folded) for each in some)]
        if not missing:
            return Outcome.FOUND
    return otherwise


def _texts(contents: Contents, depth: int = 0) -> Iterator[str | None]:
    """None stands for a part whose words are not known, such as a scan."""
    yield contents.text
    for number in range(1, contents.page_count + 1):
        assert contents.page
        page = contents.page(number)
        # A page's lines end wherever they are full, also in the middle of a name.
        for hyphen in ("- ", "-", ""):
            yield re.sub("[-\u2010]\n", hyphen, page.text).replace("\n", " ")
        if page.remark:
            yield None
    for member in contents.members:
        yield member.name
        try:
            yield from _texts(kinds.open_member(member), depth + 1) if depth < DEEPEST else [None]
        except Unreadable:
            yield None
