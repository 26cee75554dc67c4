"""The Synapse hub's envelope, signed as Standard Webhooks, and navi's answer to it."""

from typing import Any

from agents.text import storable
from synapse_app.wire.body import raw, read_object, text_at, to_storable
from synapse_app.wire.scheme import DEFAULT_TYPE, TEST_TEXT, TEST_TYPE, new_id
from synapse_app.wire.standard import Standard
from synapse_app.wire.types import Event, Malformed, Options, Request


def ack(event: Event, *, duplicate: bool) -> dict[str, Any]:
    return {"ok": True, "event_id": event.event_id, "duplicate": duplicate}


class Synapse(Standard):
    name = "synapse"
    label = "Synapse hub"
    hint = (
        "Create a target with this URL in the hub's admin panel. "
        "Its token_ref and shared secret must be the same there and here."
    )

    def parse(self, request: Request, options: Options) -> list[Event]:
        body = read_object(request.body)
        if not (event_id := text_at(body, "event_id")):
            raise Malformed("The body has no event_id that is an integer or a non-empty string.")
        event_type = storable(text_at(body, "event_type") or DEFAULT_TYPE)
        envelope = to_storable(body) | {"event_type": event_type}
        envelope.setdefault("payload", {})
        return [Event(storable(event_id), event_type, envelope, dedupe_id=raw(event_id))]

    def sample_payload(self, options: Options) -> dict[str, Any]:
        return {"event_id": new_id(), "event_type": TEST_TYPE, "payload": {"text": TEST_TEXT}}
