"""What goes into a scheme and what comes out of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal
from urllib.parse import parse_qsl

from agents.readers.files.attached import Attached

Options = Mapping[str, Any]
Cause = Literal["missing_header", "wrong_format", "wrong_secret", "clock_skew", "token_in_url"]


@dataclass(frozen=True)
class Request:
    """Header names are in lower case. The repr leaves out whatever can hold a secret."""

    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    query: str = field(default="", repr=False)
    # How large the body may be once it is unpacked. Only a form's files may make it larger.
    max_bytes: int = 5 * 1024 * 1024

    @property
    def query_fields(self) -> list[tuple[str, str]]:
        return parse_qsl(self.query, keep_blank_values=True)

    @property
    def is_multipart(self) -> bool:
        return self.header("Content-Type").lower().startswith("multipart/form-data")

    @property
    def is_large_form(self) -> bool:
        return len(self.body) > self.max_bytes and self.is_multipart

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
    # Shared by events with different ids that tell of one thing. Only the first is stored.
    second_dedupe_id: bytes = b""
    # Given if the sender might use the id again for other content.
    body_digest: str = ""
    # Such other content is a new event, and not a duplicate.
    dedupe_by_body: bool = False
    files: Sequence[Attached] = ()


@dataclass(frozen=True)
class Piece:
    """A text message, which may be one of several that a chat's app made of a long one."""

    author: str
    is_long: bool
    """Long enough to have been cut off, so that another piece may follow."""
    sent_at: int | None = None
    """In Unix time, by the service's clock."""


@dataclass(frozen=True)
class Writing:
    """A message that an account at a chat service wrote itself, and did not pass on."""

    account: int
    words: str
    attachment: str = ""
    """Its kind, such as "photo"."""
    is_edit: bool = False
    quoted: str = ""
    """The text of the message that it replies to, which may be anyone's."""
    quoted_id: str = ""


@dataclass(frozen=True)
class Origin:
    """Who wrote an event and who would hear an answer, as far as its scheme can tell."""

    chat: str = ""
    """The chat that it was said in, such as `tg:42`. All who read that chat hear an answer."""
    only_reader: int | None = None
    """The one account that reads the chat, if it is a private one."""
    writing: Writing | None = None
    thread: str = ""
    """The mail thread that it belongs to."""
    is_relayed: bool = False
    """It was passed on from elsewhere, so each such event may be another sender's."""
    chats_named: frozenset[str] = frozenset()
    """Of a relayed event: the ids in its chat-id fields."""


@dataclass(frozen=True)
class MailMessage:
    headers: dict[str, str]
    """Those that a person reads and that it has, by their usual names."""
    text: str
    attachments: list[str]


@dataclass(frozen=True)
class Correspondence:
    """What an answer to a mail needs to know of it."""

    answer_to: str
    """Empty for a mail that gets no answer, such as a bounce."""
    subject: str
    message_id: str
    references: list[str]
    recipients: list[str]
    participants: frozenset[str]
    """All who wrote or got it, and whoever it wants answers sent to."""


@dataclass(frozen=True)
class Handshake:
    """A sender's check of the URL: answered with this JSON, and not stored."""

    body: dict[str, Any]


class AuthenticationFailed(Exception):
    """The cause and detail are for the target's owner, not the sender."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause
        self.detail = detail

    @property
    def had_the_secret(self) -> bool:
        return self.cause in ("clock_skew", "token_in_url")


class Malformed(Exception):
    """An authentic request holds no event. The message tells the sender why."""


class NotJson(Malformed):
    pass


class TooLarge(Malformed):
    pass
