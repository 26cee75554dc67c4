"""Stripe's webhooks."""

from typing import Any

from synapse_app.wire import auth
from synapse_app.wire.body import raw, read_object, text_at, value_at
from synapse_app.wire.scheme import TEST_TEXT, TEST_TYPE, Scheme, new_id
from synapse_app.wire.titles import labelled
from synapse_app.wire.types import AuthenticationFailed, Event, Malformed, Options, Request


class Stripe(Scheme):
    name = "stripe"
    label = "Stripe"
    hint = (
        "Add this URL as a webhook endpoint in Stripe's dashboard. "
        "Then set the endpoint's signing secret (whsec_…) as this target's secret."
    )

    def verify(self, request: Request, secret: str, options: Options) -> None:
        header = auth.require_header(request, "Stripe-Signature")
        times, offered = auth.values_after("t=", header), auth.values_after("v1=", header)
        if not (times and offered):
            raise AuthenticationFailed(
                "wrong_format", "The Stripe-Signature header does not have both t= and v1=."
            )
        auth.require_signature(_signature(secret, times[0], request.body), map(str.lower, offered))
        auth.require_fresh(times[0])

    def parse(self, request: Request, options: Options) -> list[Event]:
        payload = read_object(request.body)
        if not (event_id := text_at(payload, "id")):
            raise Malformed("The body has no id.")
        # A snapshot event holds its object, and a thin event points to it.
        subject = text_at(payload, "data.object.id", "related_object.id")
        event = self.event(
            payload,
            event_id=event_id,
            event_type=text_at(payload, "type"),
            natural_key=subject and f"stripe:{subject}",
        )
        return [event]

    def describe(self, payload: Any) -> str:
        subject = value_at(payload, "data.object")
        words = text_at(subject, "description", "customer_email", "email", "name", "id")
        return labelled(text_at(payload, "type"), words)

    def sender_headers(self, body: bytes, secret: str, options: Options) -> dict[str, str]:
        timestamp = auth.unix_now()
        return {"Stripe-Signature": f"t={timestamp},v1={_signature(secret, timestamp, body)}"}

    def sample_payload(self, options: Options) -> dict[str, Any]:
        data = {"object": {"id": "navi_test", "description": TEST_TEXT}}
        return {"id": f"evt_{new_id()}", "object": "event", "type": TEST_TYPE, "data": data}


def _signature(secret: str, timestamp: str, body: bytes) -> str:
    # Unlike in Standard Webhooks, the key is the whole secret, whsec_ included.
    return auth.mac(raw(secret), raw(f"{timestamp}."), body).hex()
