"""Slack's Events API."""

import hashlib
from typing import Any

from agents.text import storable
from synapse_app.wire import auth
from synapse_app.wire.body import raw, read_object, text_at
from synapse_app.wire.scheme import TEST_TEXT, Scheme, new_id
from synapse_app.wire.types import Event, Handshake, Malformed, Options, Request

# An edit, a deletion and a reaction each name their message in a place of their own.
_THREAD_PATHS = (
    "event.thread_ts",
    "event.message.thread_ts",
    "event.message.ts",
    "event.previous_message.thread_ts",
    "event.previous_message.ts",
    "event.item.ts",
    "event.ts",
)


class Slack(Scheme):
    name = "slack"
    label = "Slack"
    hint = (
        "Set this target's secret to the Slack app's Signing Secret (Basic Information). "
        "Then paste the URL as the Request URL under Event Subscriptions."
    )
    is_chat = True

    def verify(self, request: Request, secret: str, options: Options) -> None:
        offered = auth.require_header(request, "X-Slack-Signature")
        timestamp = auth.require_header(request, "X-Slack-Request-Timestamp")
        auth.require_signature(_signature(secret, timestamp, request.body), [offered.lower()])
        auth.require_fresh(timestamp)

    def parse(self, request: Request, options: Options) -> list[Event] | Handshake:
        payload = read_object(request.body)
        if payload.get("type") == "url_verification":
            if not (challenge := text_at(payload, "challenge")):
                raise Malformed("The url_verification has no challenge.")
            return Handshake({"challenge": storable(challenge)})
        # The deprecated verification token is a credential.
        payload.pop("token", None)
        event = self.event(
            payload,
            # A notice such as app_rate_limited has no id, but says when it happened.
            event_id=text_at(payload, "event_id") or hashlib.sha256(request.body).hexdigest(),
            event_type=text_at(payload, "event.type", "type"),
            natural_key=_key(payload),
        )
        return [event]

    def sender_headers(self, body: bytes, secret: str, options: Options) -> dict[str, str]:
        timestamp = auth.unix_now()
        return {
            "X-Slack-Request-Timestamp": timestamp,
            "X-Slack-Signature": _signature(secret, timestamp, body),
        }

    def sample_payload(self, options: Options) -> dict[str, Any]:
        message = {"channel": "C0", "ts": f"{auth.unix_now()}.000000", "text": TEST_TEXT}
        return {
            "type": "event_callback",
            "event_id": new_id(),
            "team_id": "T0",
            "event": {"type": "message", **message},
        }


def _signature(secret: str, timestamp: str, body: bytes) -> str:
    return "v0=" + auth.mac(raw(secret), raw(f"v0:{timestamp}:"), body).hex()


def _key(payload: dict[str, Any]) -> str:
    channel = text_at(payload, "event.channel", "event.item.channel")
    thread = text_at(payload, *_THREAD_PATHS)
    return f"slack:{text_at(payload, 'team_id')}:{channel}:{thread}" if channel and thread else ""
