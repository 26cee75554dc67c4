"""Slack's Events API."""

import hashlib
import html
import re
import time
from dataclasses import dataclass
from typing import Any

from agents.readers.files.attached import Attached
from agents.text import storable
from synapse_app.wire import auth
from synapse_app.wire.body import raw, read_object, text_at, value_at
from synapse_app.wire.scheme import TEST_TEXT, Scheme, new_id
from synapse_app.wire.titles import one_line
from synapse_app.wire.types import Event, Handshake, Malformed, Options, Origin, Request

# An edit, a deletion and a reaction each name their message in a place of their own.
_THREAD_PATHS = ("event.thread_ts", "event.message.thread_ts", "event.previous_message.thread_ts")
_MESSAGE_PATHS = ("event.message.ts", "event.previous_message.ts", "event.item.ts", "event.ts")
_MARKUP = re.compile(r"<(?:@\w+|([^<>|]*))(?:\|([^<>]*))?>")
_APP_PATHS = ("event.app_id", "event.bot_profile.app_id", "event.message.app_id")


@dataclass(frozen=True)
class Thread:
    team: str
    channel: str
    ts: str
    """Empty in a direct chat, where people write one message after another."""

    @property
    def origin(self) -> Origin:
        """All who read a channel can read its threads."""
        return Origin(f"slack:{self.team}:{self.channel}")

    @property
    def is_direct(self) -> bool:
        return self.channel.startswith("D")


def thread_of(payload: Any) -> Thread | None:
    """Where an answer to this event belongs."""
    if not (channel := _channel(payload)):
        return None
    ts = text_at(payload, *_THREAD_PATHS)
    if not (ts or _is_direct(payload) or (ts := text_at(payload, *_MESSAGE_PATHS))):
        return None
    return Thread(text_at(payload, "team_id"), channel, ts)


class Slack(Scheme):
    name = "slack"
    label = "Slack"
    hint = (
        "Set this target's secret to the Slack app's Signing Secret (Basic Information). "
        "Then paste the URL as the Request URL under Event Subscriptions."
    )
    is_chat = True
    answered_through = "slack"
    keeps_senders_apart = True
    key_fields = ("payload.event.thread_ts || payload.event.ts",)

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
            second_dedupe_id=_message_id(payload),
            event_type=_type(payload),
            natural_key=_key(payload),
            files=_files(payload),
        )
        return [event]

    def origin(self, envelope: dict[str, Any]) -> Origin:
        thread = thread_of(envelope.get("payload"))
        return thread.origin if thread else Origin(is_relayed=True)

    def describe(self, payload: Any) -> str:
        text = one_line(text_at(payload, "event.text", "event.message.text"), 500)
        # Slack writes a mention as <@U123>, and a link as <address|label>.
        return html.unescape(_MARKUP.sub(lambda found: found[2] or found[1] or "", text))

    def is_echo(self, envelope: dict[str, Any]) -> bool:
        """Did the app that this event was sent to write the message?"""
        payload = envelope.get("payload")
        app, bot = text_at(payload, "api_app_id"), text_at(payload, "authorizations.0.user_id")
        by_app = text_at(payload, *_APP_PATHS)
        is_bot = value_at(payload, "authorizations.0.is_bot") is True
        by_user = text_at(payload, "event.user", "event.message.user")
        return bool(app and app == by_app) or bool(is_bot and bot and bot == by_user)

    def sender_headers(self, body: bytes, secret: str, options: Options) -> dict[str, str]:
        timestamp = auth.unix_now()
        return {
            "X-Slack-Request-Timestamp": timestamp,
            "X-Slack-Signature": _signature(secret, timestamp, body),
        }

    def sample_payload(self, options: Options) -> dict[str, Any]:
        message = {"channel": "C0", "ts": f"{time.time():.6f}", "text": TEST_TEXT}
        return {
            "type": "event_callback",
            "event_id": new_id(),
            "team_id": "T0",
            "event": {"type": "message", **message},
        }


def _files(payload: dict[str, Any]) -> list[Attached]:
    listed = value_at(payload, "event.files")
    return [
        Attached(
            text_at(file, "name", "title", "id"),
            size=size if type(size := file.get("size")) is int else 0,
            address=address,
            is_voice=file.get("subtype") == "slack_audio",
        )
        for file in (listed if isinstance(listed, list) else ())
        if (address := text_at(file, "url_private_download", "url_private", "id"))
    ]


def _signature(secret: str, timestamp: str, body: bytes) -> str:
    return "v0=" + auth.mac(raw(secret), raw(f"v0:{timestamp}:"), body).hex()


def _type(payload: dict[str, Any]) -> str:
    """A mention comes as `message` too, in either order, and rules must see one type for it."""
    kind = text_at(payload, "event.type", "type")
    bot = text_at(payload, "authorizations.0.user_id")
    mentions_bot = value_at(
        payload, "authorizations.0.is_bot"
    ) is not False and f"<@{bot}>" in text_at(payload, "event.text")
    return "app_mention" if kind == "message" and mentions_bot and not _is_direct(payload) else kind


def _message_id(payload: dict[str, Any]) -> str:
    """What the `message` and the `app_mention` of one message have in common."""
    channel, sent = _channel(payload), text_at(payload, "event.ts")
    if text_at(payload, "event.type") not in ("message", "app_mention") or not (channel and sent):
        return ""
    # An edit that adds a mention is news, although its message is known.
    return f"message:{channel}:{sent}:{text_at(payload, 'event.edited.ts')}"


def _channel(payload: dict[str, Any]) -> str:
    return text_at(payload, "event.channel", "event.item.channel")


def _is_direct(payload: dict[str, Any]) -> bool:
    # A reaction has no channel_type, but a direct channel's id begins with D.
    kind = text_at(payload, "event.channel_type")
    return kind in ("im", "app_home") or _channel(payload).startswith("D")


def _key(payload: dict[str, Any]) -> str:
    thread = thread_of(payload)
    return f"slack:{thread.team}:{thread.channel}:{thread.ts}".removesuffix(":") if thread else ""
