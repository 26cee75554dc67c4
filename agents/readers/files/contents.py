"""What the reader of one kind of file makes of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


class Unreadable(Exception):
    """Its message can follow "because", as in "it is locked with a password"."""


LOCKED = "it is locked with a password"
DAMAGED = "it is damaged or incomplete"


@dataclass(frozen=True)
class Page:
    text: str
    is_picture: bool = False
    """Its text tells little or nothing of what is on it."""
    remark: str = ""
    """Why its text is not all that is on it."""

    def __str__(self) -> str:
        return f"[{self.remark}]\n{self.text}".strip() if self.remark else self.text


@dataclass(frozen=True)
class Member:
    """A file inside another."""

    name: str
    size: int
    open: Callable[[], bytes]
    charset: str = ""


@dataclass(frozen=True)
class Contents:
    text: str = ""
    """Of a file that has no pages of its own."""
    page_count: int = 0
    page: Callable[[int], Page] | None = None
    """Takes a number from 1."""
    render: Callable[[int], Any] | None = None
    """A page as an image of Pillow's."""
    members: Sequence[Member] = ()
    remark: str = ""
    """What whoever reads any part of it should know."""
