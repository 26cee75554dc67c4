"""What every sender's module provides."""

import json
import re
import secrets
import uuid
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from pydantic import BaseModel, ValidationError

from agents.readers.files.attached import Attached
from agents.text import clip, name_the_nearest, storable
from synapse_app.wire.body import raw, text_at, to_storable
from synapse_app.wire.forge_changes import Change
from synapse_app.wire.titles import one_line, usual_title, with_host
from synapse_app.wire.types import (
    Correspondence,
    Event,
    Handshake,
    MailMessage,
    Options,
    Origin,
    Piece,
    Request,
)

DEFAULT_TYPE = "event"
TEST_TYPE = "navi.test"
TEST_TEXT = "This is a test event from navi."
MAX_SECRET_LENGTH = 1024


def new_id() -> str:
    return str(uuid.uuid4())


def make_event(
    payload: Any,
    *,
    source: str,
    event_id: str,
    event_type: str,
    natural_key: str = "",
    dedupe_id: str = "",
    second_dedupe_id: str = "",
    dedupe_window: timedelta | None = None,
    files: Sequence[Attached] = (),
) -> Event:
    """Wrap a payload in the envelope that the hub would have sent."""
    shown_id, shown_type = storable(event_id), storable(event_type or DEFAULT_TYPE)
    return Event(
        event_id=shown_id,
        event_type=shown_type,
        envelope={
            "event_id": shown_id,
            "event_type": shown_type,
            "source": source,
            "payload": to_storable(payload),
        },
        dedupe_id=raw(dedupe_id or event_id),
        second_dedupe_id=raw(second_dedupe_id),
        natural_key=storable(natural_key),
        dedupe_window=dedupe_window,
        files=files,
    )


class Scheme(ABC):
    name: str
    label: str
    hint: str
    is_chat = False
    # The kind of connection through which navi can answer its chats.
    answered_through = ""
    # Its events come from chats, threads or senders that must not hear one another.
    keeps_senders_apart = False
    # Its conversation keys mean something to a person, as an issue's number does.
    has_readable_keys = True
    # It keeps a form's files, which may take a request past the limit of a body.
    takes_files = False
    # The secret itself travels in a header, where only ASCII arrives unchanged.
    sends_secret = False
    # JMESPath for the parts of its natural key that no single field holds in every event.
    key_fields: tuple[str, ...] = ()
    options_model: type[BaseModel] | None = None

    @abstractmethod
    def verify(self, request: Request, secret: str, options: Options) -> None:
        """Raise AuthenticationFailed unless the request was made with this secret."""

    @abstractmethod
    def parse(self, request: Request, options: Options) -> list[Event] | Handshake:
        """One or more events of a verified request, or a handshake. Raises Malformed."""

    @abstractmethod
    def sender_headers(self, body: bytes, secret: str, options: Options) -> dict[str, str]:
        """The headers that are particular to this sender."""

    @abstractmethod
    def sample_payload(self, options: Options) -> dict[str, Any]:
        """A small event in this sender's shape."""

    def origin(self, envelope: dict[str, Any]) -> Origin:
        """Unless a scheme knows better, its events all have one sender, who hears no answer."""
        return Origin()

    def title(self, envelope: dict[str, Any]) -> str:
        """One short line that tells a person what the event is. Failing that, its type and host."""
        payload = envelope.get("payload")
        if told := one_line(self.describe(payload)):
            return told
        return with_host(one_line(text_at(envelope, "event_type")) or DEFAULT_TYPE, payload)

    def describe(self, payload: Any) -> str:
        """The words of the title, or none. The payload can have any shape."""
        return usual_title(payload)

    def resolving_types(self, event_type: str, options: Options) -> tuple[str, ...]:
        """If an event of this type is about an alert: the types that say that the alert is over."""
        return ()

    def mail(self, envelope: dict[str, Any]) -> MailMessage | None:
        """The event as a mail program would show it, if it is a mail."""
        return None

    def correspondence(self, envelope: dict[str, Any]) -> Correspondence | None:
        """Who is in it and who would get an answer, if the event is a mail."""
        return None

    def is_echo(self, envelope: dict[str, Any]) -> bool:
        """Did navi itself write this?"""
        return False

    def change(self, envelope: dict[str, Any]) -> Change | None:
        """What was done on a forge, if it is something that one of navi's calls could have done."""
        return None

    def album(self, envelope: dict[str, Any]) -> str:
        """Names the message that this event is a part of, if the sender splits them."""
        return ""

    def piece(self, envelope: dict[str, Any]) -> Piece | None:
        """For a text message, if the sender's apps split long ones and do not mark the pieces."""
        return None

    def joined(self, envelopes: list[dict[str, Any]]) -> dict[str, Any]:
        """The first part of a split message, with the words of all its parts."""
        return envelopes[0]

    def sign(self, body: bytes, secret: str, options: Options) -> dict[str, str]:
        """The headers of a new delivery of this body, named in lower case."""
        headers = {"Content-Type": "application/json"} | self.sender_headers(body, secret, options)
        return {name.lower(): value for name, value in headers.items()}

    def sample(self, options: Options) -> bytes:
        return json.dumps(self.sample_payload(options)).encode()

    def new_secret(self) -> str:
        return secrets.token_urlsafe(32)

    def check_secret(self, secret: str) -> None:
        """Raise ValueError for a secret that no request could match."""
        if not secret:
            raise ValueError("The secret is empty.")
        if len(secret) > MAX_SECRET_LENGTH:
            raise ValueError(f"The secret is longer than {MAX_SECRET_LENGTH:,} characters.")
        if secret != secret.strip():
            raise ValueError("The secret begins or ends with a space or a line break.")
        if not secret.isprintable():
            raise ValueError("The secret holds a line break or an invisible character.")
        if self.sends_secret and not re.fullmatch("[ -~]+", secret):
            raise ValueError("This secret is sent in a header, so it must be ASCII.")

    def clean_options(self, options: Options) -> dict[str, Any]:
        """The options as they should be stored. Raises ValueError."""
        if self.options_model is None:
            if options:
                raise ValueError(f"The {self.name} scheme takes no options.")
            return {}
        known = self.options_model.model_fields
        if unknown := next((name for name in options if name not in known), None):
            hint = name_the_nearest(unknown, known)
            raise ValueError(f"{clip(unknown, 60)}: There is no such option. {hint}")
        try:
            return self.options_model.model_validate(options).model_dump()
        except ValidationError as error:
            problems = (
                ": ".join([*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")])
                for problem in error.errors()
            )
            raise ValueError("; ".join(problems) + ".") from None

    def event(self, payload: Any, **fields: Any) -> Event:
        return make_event(payload, source=self.name, **fields)
