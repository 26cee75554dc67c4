"""Reads a part of a file, within the readers' limits."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from agents.readers import bounded
from agents.readers.files.contents import Unreadable

MOST_PICTURES = 4


@dataclass(frozen=True)
class Wanted:
    page: int = 1
    last_page: int = sys.maxsize
    room: int = 14_000
    """The bytes of text to give at once. A file with no pages of its own is cut to this size."""
    search: str = ""
    member: str = ""
    charset: str = ""
    as_picture: bool = False
    """Also of pages that have text."""


@dataclass(frozen=True)
class Part:
    text: str = ""
    page_count: int = 0
    last_page: int = 0
    """The last one that was read or searched."""
    pictures: Sequence[int] = ()
    """Which of its pages have to be seen."""
    unsearched: int = 0
    """How many of the searched pages are pictures."""
    has_members: bool = False
    remark: str = ""
    problem: str = ""
    """Why it ends early, in words that can follow "because"."""


def read(data: bytes, wanted: Wanted) -> Part:
    reading = _run("read", data, wanted)
    part = Part(**reading.found)
    return replace(part, problem=part.problem or reading.problem)


def picture(data: bytes, *, page: int = 1, member: str = "") -> bytes:
    """A JPEG of a size that every provider takes. Raises Unreadable."""
    reading = _run("picture", data, Wanted(page=page, member=member))
    if "jpeg" not in reading.found:
        raise Unreadable(reading.found.get("problem", reading.problem))
    return bytes(reading.found["jpeg"])


def _run(name: str, data: bytes, wanted: Wanted) -> bounded.Reading:
    return bounded.read(f"{__package__}.paging:{name}", data, json.dumps(asdict(wanted)))
