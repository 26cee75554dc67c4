"""Updates from Telegram's Bot API."""

import re
import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from synapse_app.wire import auth
from synapse_app.wire.body import read_object, text_at, value_at
from synapse_app.wire.scheme import TEST_TEXT, Scheme
from synapse_app.wire.types import Event, Malformed, Options, Request

# Longer than Telegram retries (a day), shorter than the idle week after which ids may recur.
DEDUPE_WINDOW = timedelta(days=6)

_TOKEN_HEADER = "X-Telegram-Bot-Api-Secret-Token"


@dataclass(frozen=True)
class Chat:
    id: int
    thread_id: int | None = None


def chat_of(update: Any) -> Chat | None:
    """Where an update came from. Inline queries and polls come from no chat."""
    if not isinstance(update, dict):
        return None
    content = update.get(_kind(update), {})
    # A callback query holds the message whose button was pressed.
    for message in (content, value_at(content, "message")):
        chat_id = value_at(message, "chat.id")
        if type(chat_id) is int:
            # An ordinary reply in a supergroup has a message_thread_id too.
            thread_id = message.get("is_topic_message") and message.get("message_thread_id")
            return Chat(chat_id, thread_id if type(thread_id) is int else None)
    return None


class Telegram(Scheme):
    name = "telegram"
    label = "Telegram bot"
    hint = (
        "Call the bot's setWebhook method with this URL as url and the secret as secret_token. "
        "Telegram delivers only to HTTPS."
    )
    is_chat = True
    sends_secret = True

    def verify(self, request: Request, secret: str, options: Options) -> None:
        auth.require_token(secret, auth.require_header(request, _TOKEN_HEADER))

    def parse(self, request: Request, options: Options) -> list[Event]:
        update = read_object(request.body)
        if not (event_id := text_at(update, "update_id")):
            raise Malformed("The body has no update_id.")
        event = self.event(
            update,
            event_id=event_id,
            event_type=_kind(update),
            natural_key=_key(chat_of(update)),
            dedupe_window=DEDUPE_WINDOW,
        )
        return [event]

    def sender_headers(self, body: bytes, secret: str, options: Options) -> dict[str, str]:
        return {_TOKEN_HEADER: secret}

    def sample_payload(self, options: Options) -> dict[str, Any]:
        return {
            "update_id": secrets.randbits(52),
            "message": {"message_id": 1, "chat": {"id": 0, "type": "private"}, "text": TEST_TEXT},
        }

    def check_secret(self, secret: str) -> None:
        super().check_secret(secret)
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,256}", secret):
            raise ValueError("Telegram takes a secret of up to 256 letters, digits, _ and -.")


def _kind(update: dict[str, Any]) -> str:
    return next((key for key, value in update.items() if isinstance(value, dict)), "")


def _key(chat: Chat | None) -> str:
    if chat is None:
        return ""
    return f"tg:{chat.id}" if chat.thread_id is None else f"tg:{chat.id}:{chat.thread_id}"
