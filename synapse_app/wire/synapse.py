"""The Synapse hub's envelope, signed as Standard Webhooks, and navi's answer to it."""

import re
from collections.abc import Iterator
from typing import Any

from agents.text import storable
from synapse_app.wire.body import raw, read_object, text_at, to_storable
from synapse_app.wire.scheme import DEFAULT_TYPE, TEST_TEXT, TEST_TYPE, new_id
from synapse_app.wire.standard import Standard
from synapse_app.wire.types import Event, Malformed, Options, Origin, Request

# The end of a path such as chat.id, chat_id, chatId, from_chat_id or sender_chat.id.
_CHAT_ID = re.compile(r"chat[._-]?ids?$", re.IGNORECASE)
_PATH_END = len("chat_ids")


def ack(event: Event, *, duplicate: bool) -> dict[str, Any]:
    return {"ok": True, "event_id": event.event_id, "duplicate": duplicate}


class Synapse(Standard):
    name = "synapse"
    label = "Synapse hub"
    hint = (
        "Create a target with this URL in the hub's admin panel. "
        "Its token_ref and shared secret must be the same there and here."
    )
    answered_through = "telegram"
    keeps_senders_apart = True

    def parse(self, request: Request, options: Options) -> list[Event]:
        body = read_object(request.body)
        if not (event_id := text_at(body, "event_id")):
            raise Malformed("The body has no event_id that is an integer or a non-empty string.")
        event_type = storable(text_at(body, "event_type") or DEFAULT_TYPE)
        envelope = to_storable(body) | {"event_type": event_type}
        envelope.setdefault("payload", {})
        return [Event(storable(event_id), event_type, envelope, dedupe_id=raw(event_id))]

    def origin(self, envelope: dict[str, Any]) -> Origin:
        """The hub passes on what any service has sent it, in that service's own shape."""
        return Origin(is_relayed=True, chats_named=frozenset(_chat_ids(envelope)))

    def sample_payload(self, options: Options) -> dict[str, Any]:
        return {"event_id": new_id(), "event_type": TEST_TYPE, "payload": {"text": TEST_TEXT}}


def _chat_ids(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _chat_ids(member, f"{path}.{name}"[-_PATH_END:])
    elif isinstance(value, list):
        for member in value:
            yield from _chat_ids(member, path)
    elif type(value) in (str, int) and _CHAT_ID.search(path) and (text := str(value).strip()):
        yield text
