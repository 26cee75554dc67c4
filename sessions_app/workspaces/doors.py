"""Who is acting, and through which door. Each door says so once, and the audit trail reads it.

The command line imports this before Django is set up, so it imports no model.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum


class Via(StrEnum):
    APP = "app"
    API = "api"
    ADMIN = "admin"
    COMMAND = "command"
    NTFY = "ntfy"
    TELEGRAM = "telegram"
    SLACK = "slack"
    PUSH = "push"
    AGENT = "agent"
    NAVI = "navi"
    """Nobody asked: a timer ran out, for one."""


@dataclass(frozen=True)
class Door:
    via: str = Via.NAVI
    actor: str = ""
    credential: str = ""


_describe: ContextVar[Callable[[], Door]] = ContextVar("door", default=Door)


def current() -> Door:
    return _describe.get()()


def through(via: str, *, actor: object = "", credential: str = "") -> AbstractContextManager[None]:
    """What the block does is done by this person, a User or a username, through this door."""
    return described_by(lambda: Door(via, str(actor or ""), credential))


@contextmanager
def described_by(describe: Callable[[], Door]) -> Iterator[None]:
    """For a door that learns only later who has come in."""
    outer = _describe.set(describe)
    try:
        yield
    finally:
        _describe.reset(outer)
