"""A file as it arrives, and the limits on files."""

import re
from dataclasses import dataclass, field

from agents.text import clip, storable

MAX_BYTES = 25 * 2**20
MOST_FILES = 50
LONGEST_NAME = 200
TOO_LARGE = f"it is over the limit of {MAX_BYTES // 2**20} MB"

# The marks of direction can make "fdp.exe" look like "exe.pdf".
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Attached:
    name: str
    content: bytes | None = field(default=None, repr=False)
    """None if the bytes are elsewhere, or not to be had."""
    charset: str = ""
    size: int = 0
    address: str = ""
    """Where its sender's scheme can fetch it later."""
    is_voice: bool = False
    """Somebody spoke it as their message."""
    problem: str = ""
    """Why there are no bytes, in words that can follow "because"."""
    path: str = ""
    """Where in navi's storage the bytes have been put."""
    media_type: str = ""


def plain_name(name: str) -> str:
    """One line with no folder, which keeps its ending however long it was."""
    name = re.split(r"[/\\]", _INVISIBLE.sub(" ", storable(name)))[-1]
    name = " ".join(name.split())
    if len(name) > LONGEST_NAME:
        return clip(name, LONGEST_NAME - 10) + name[-10:]
    return name if name.strip(".") else "unnamed"
