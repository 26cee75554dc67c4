"""Updates from Telegram's Bot API."""

import re
import secrets
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from agents.readers.files.attached import Attached
from synapse_app.wire import auth
from synapse_app.wire.body import read_object, text_at, value_at
from synapse_app.wire.scheme import TEST_TEXT, Scheme
from synapse_app.wire.titles import labelled, one_line
from synapse_app.wire.types import Event, Malformed, Options, Origin, Piece, Request, Writing

# Longer than Telegram retries (a day), shorter than the idle week after which ids may recur.
DEDUPE_WINDOW = timedelta(days=6)

# An app splits a text of over 4,096 UTF-16 units, at a break that may come as early as half way.
_SHORTEST_CUT_PIECE = 2000
_TOKEN_HEADER = "X-Telegram-Bot-Api-Secret-Token"
_PASSED_ON = ("forward_origin", "forward_date", "via_bot", "sender_chat")
_ATTACHMENTS = (
    "photo",
    "video",
    "animation",
    "voice",
    "video_note",
    "audio",
    "sticker",
    "document",
)
# The kinds that are kept as a file, and the name of one that has none of its own.
_FILE_NAMES = {
    "document": "document",
    "photo": "photo.jpg",
    "voice": "voice.ogg",
    "video_note": "video message.mp4",
    "audio": "audio",
    "video": "video.mp4",
}
_SPOKEN = ("voice", "video_note")


@dataclass(frozen=True)
class Chat:
    id: int
    thread_id: int | None = None
    # A business account's chat has the id of the bot's own chat with the same person.
    business_connection_id: str | None = None
    # All direct messages to a channel share one chat, with a topic for each person.
    direct_messages_topic_id: int | None = None

    @property
    def origin(self) -> Origin:
        """A group's members read all of its topics. A private chat has the id of its one person."""
        is_private = self.id > 0 and not self.business_connection_id
        return Origin(_key(replace(self, thread_id=None)), self.id if is_private else None)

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
    content = _content(update)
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


@dataclass(frozen=True)
class Press:
    """Somebody pressed a button under one of the bot's messages."""

    id: str
    account: int | None
    data: str


def press_of(update: Any) -> Press | None:
    query = value_at(update, "callback_query")
    account = value_at(query, "from.id")
    if not (data := text_at(query, "data")):
        return None
    return Press(text_at(query, "id"), account if type(account) is int else None, data)


def title_of(update: Any) -> str:
    """What the update's chat calls itself."""
    chat = value_at(_content(update), "chat")
    names = (text_at(chat, name) for name in ("title", "first_name", "last_name", "username"))
    return " ".join(filter(None, names))


def _files(update: Any) -> list[Attached]:
    """A message has one. A photo is given in several sizes, and the last is the largest."""
    for kind, name in _FILE_NAMES.items():
        file = value_at(_content(update), kind)
        file = file[-1] if file and isinstance(file, list) else file
        if file_id := text_at(file, "file_id"):
            size = file.get("file_size")
            return [
                Attached(
                    text_at(file, "file_name") or name,
                    size=size if type(size) is int else 0,
                    address=file_id,
                    is_voice=kind in _SPOKEN,
                )
            ]
    return []


def _writing(update: Any, transcript: str) -> Writing | None:
    """A contact, a place or a poll is not read as words, and so is shown as any other event."""
    message = value_at(update, "message") or value_at(update, "edited_message")
    account = value_at(message, "from.id")
    if type(account) is not int or any(name in message for name in _PASSED_ON):
        return None
    # Any other recording may be somebody else's speech.
    spoken = transcript if any(kind in message for kind in _SPOKEN) else ""
    words = f"{spoken}\n{text_at(message, 'text', 'caption')}".strip("\n")
    attachment = next((name for name in _ATTACHMENTS if name in message), "")
    if not (words or attachment):
        return None
    return Writing(
        account,
        words,
        attachment=attachment.replace("_", " "),
        is_edit="message" not in update,
        quoted=text_at(message, "reply_to_message.text", "reply_to_message.caption", "quote.text"),
        quoted_id=text_at(message, "reply_to_message.message_id"),
    )


class Telegram(Scheme):
    name = "telegram"
    label = "Telegram bot"
    hint = (
        "Call the bot's setWebhook method with this URL as url and the secret as secret_token. "
        "Telegram delivers only to HTTPS."
    )
    is_chat = True
    answered_through = "telegram"
    keeps_senders_apart = True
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
            files=_files(update),
        )

    def origin(self, envelope: dict[str, Any]) -> Origin:
        update = envelope.get("payload")
        if (chat := chat_of(update)) is None:
            return Origin(is_relayed=True)
        return replace(chat.origin, writing=_writing(update, text_at(envelope, "transcript")))

    def title(self, envelope: dict[str, Any]) -> str:
        if transcript := text_at(envelope, "transcript"):
            return one_line(_said_by(_content(envelope.get("payload")), transcript))
        return super().title(envelope)

    def describe(self, payload: Any) -> str:
        content = _content(payload)
        attachment = next((f"({name})" for name in _ATTACHMENTS if value_at(content, name)), "")
        words = text_at(content, "text", "caption", "query") or attachment.replace("_", " ")
        # A button's data is a credential, so it is left out.
        words = words or ("(pressed a button)" if press_of(payload) else "")
        return _said_by(content, words)

    def album(self, envelope: dict[str, Any]) -> str:
        """Each photo of an album is an update of its own."""
        return text_at(_content(envelope.get("payload")), "media_group_id")

    def piece(self, envelope: dict[str, Any]) -> Piece | None:
        update: Any = envelope.get("payload")
        message = _content(update)
        if not (text := text_at(message, "text")) or _kind(update).startswith("edited_"):
            return None
        date = message.get("date")
        return Piece(
            author=text_at(message, "from.id"),
            is_long=len(text.encode("utf-16-le")) // 2 >= _SHORTEST_CUT_PIECE,
            sent_at=date if type(date) is int else None,
        )

    def joined(self, envelopes: list[dict[str, Any]]) -> dict[str, Any]:
        first = envelopes[0]["payload"]
        parts = [_content(envelope["payload"]) for envelope in envelopes]
        words = {
            name: "\n".join(texts)
            for name in ("text", "caption")
            if (texts := [text for part in parts if (text := text_at(part, name))])
        }
        return envelopes[0] | {"payload": first | {_kind(first): parts[0] | words}}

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


def _said_by(message: Any, words: str) -> str:
    return labelled(text_at(message, "from.first_name", "chat.title"), words)


def _kind(update: dict[str, Any]) -> str:
    return next((key for key, value in update.items() if isinstance(value, dict)), "")


def _content(update: Any) -> Any:
    return update.get(_kind(update)) if isinstance(update, dict) else None


def _key(chat: Chat | None) -> str:
    if chat is None:
        return ""
    if chat.direct_messages_topic_id is not None:
        return f"tg:{chat.id}:direct:{chat.direct_messages_topic_id}"
    key = f"tg:{chat.id}" if chat.thread_id is None else f"tg:{chat.id}:{chat.thread_id}"
    return f"{key}:business:{chat.business_connection_id}" if chat.business_connection_id else key
