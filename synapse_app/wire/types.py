"""What goes into a scheme and what comes out of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal

Options = Mapping[str, Any]
Cause = Literal["missing_header", "clock_skew", "wrong_secret"]


@dataclass(frozen=True)
class Request:
    """Header names are in lower case. Neither field is in the repr, as both can hold a secret."""

    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)

    def header(self, *names: str) -> str:
        """The first of these headers that has a value, or an empty string."""
        for name in names:
            if value := self.headers.get(name.lower(), "").strip():
                return value
        return ""


@dataclass(frozen=True)
class Event:
    event_id: str
    event_type: str
    envelope: dict[str, Any]
    # The id as it was sent: making two ids storable can make them equal.
    dedupe_id: bytes
    natural_key: str = ""
    # How long a repeat of the id counts as a duplicate; None is for ever.
    dedupe_window: timedelta | None = None


@dataclass(frozen=True)
class Handshake:
    """A sender's check of the URL: answered with this JSON, and not stored."""

    body: dict[str, Any]


class Refused(Exception):
    """Authentication failed. The cause and detail are for the target's owner, not the sender."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause
        self.detail = detail


class Malformed(Exception):
    """An authentic request holds no event. The message tells the sender why."""
