"""Any JSON, CloudEvents included, from a sender that can set an Authorization header."""

import json
from typing import Any

from synapse_app.wire import auth
from synapse_app.wire.body import read_json, text_at
from synapse_app.wire.cloudevents import has_identity, read_cloudevents
from synapse_app.wire.scheme import TEST_TEXT, TEST_TYPE, Scheme, new_id
from synapse_app.wire.types import Event, Options, Request


class Bearer(Scheme):
    name = "bearer"
    label = "Any JSON with a bearer token"
    hint = (
        "POST JSON or CloudEvents to this URL with the header Authorization: Bearer SECRET. "
        "Send an Idempotency-Key header too, so that a retry is not taken for a new event."
    )
    sends_secret = True

    def verify(self, request: Request, secret: str, options: Options) -> None:
        auth.require_authorization(request, secret)

    def parse(self, request: Request, options: Options) -> list[Event]:
        if cloudevents := read_cloudevents(request):
            return [self._cloudevent(event) for event in cloudevents]
        payload = read_json(request.body)
        if text_at(payload, "specversion") and has_identity(payload):
            return [self._cloudevent(payload)]
        # Neither a plain `id` nor the body's hash will do: the first often names the thing that
        # changed, and a doorbell sends the same bytes each time. Both would drop real events.
        event_id = request.header("Idempotency-Key") or text_at(payload, "event_id") or new_id()
        event_type = text_at(payload, "event_type", "type", "event")
        return [self.event(payload, event_id=event_id, event_type=event_type)]

    def sender_headers(self, body: bytes, secret: str, options: Options) -> dict[str, str]:
        return {"Authorization": f"Bearer {secret}", "Idempotency-Key": new_id()}

    def sample_payload(self, options: Options) -> dict[str, Any]:
        return {"event_id": new_id(), "event_type": TEST_TYPE, "text": TEST_TEXT}

    def _cloudevent(self, event: dict[str, Any]) -> Event:
        event_id, source, subject = (text_at(event, name) for name in ("id", "source", "subject"))
        return self.event(
            event,
            event_id=event_id,
            event_type=text_at(event, "type"),
            natural_key=f"ce:{source}:{subject}" if subject else "",
            dedupe_id=json.dumps([source, event_id]),
        )
