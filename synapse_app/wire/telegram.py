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
    # A business account's chat has the id of the bot's own chat with the same person.
    business_connection_id: str | None = None
    # All direct messages to a channel share one chat, with a topic for each person.
    direct_messages_topic_id: int | None = None

    @property
    def address(self) -> dict[str, Any]:
        """The parameters of sendMessage, besides chat_id, that lead to this chat."""
        parameters = {
            "message_thread_id": self.thread_id,
            "business_connection_id": self.business_connection_id,
            "direct_messages_topic_id": self.direct_messages_topic_id,
        }
        return {name: value for name, value in parameters.items() if value is not None}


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
            direct_id = value_at(message, "direct_messages_topic.topic_id")
            if type(direct_id) is int:
                return Chat(chat_id, direct_messages_topic_id=direct_id)
            business = text_at(message, "business_connection_id") or None
            return Chat(chat_id, thread_id if type(thread_id) is int else None, business)
    return None


def words_of(update: Any, *, author: int | None) -> str:
    """The text of a new message that this account wrote itself, and did not pass on."""
    message = value_at(update, "message")
    if author is None or value_at(message, "from.id") != author:
        return ""
    passed_on = ("forward_origin", "forward_date", "via_bot", "sender_chat")
    return "" if any(name in message for name in passed_on) else text_at(message, "text")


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
        return [self.read(read_object(request.body))]

    def read(self, update: dict[str, Any]) -> Event:
        if not (event_id := text_at(update, "update_id")):
            raise Malformed("The body has no update_id.")
        return self.event(
            update,
            event_id=event_id,
            event_type=_kind(update),
            natural_key=_key(chat_of(update)),
            dedupe_window=DEDUPE_WINDOW,
        )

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
    if chat.direct_messages_topic_id is not None:
        return f"tg:{chat.id}:direct:{chat.direct_messages_topic_id}"
    key = f"tg:{chat.id}" if chat.thread_id is None else f"tg:{chat.id}:{chat.thread_id}"
    return f"{key}:business:{chat.business_connection_id}" if chat.business_connection_id else key
