"""Which conversation keys the dispatcher is offered, and which of its own are accepted."""

import re
from collections.abc import Collection, Iterable, Sequence

from sessions_app.conversations import conversations
from sessions_app.models import Conversation
from synapse_app import wire
from synapse_app.models import Delivery, Pin
from synapse_app.routing import content, examples

MOST_OFFERED = 20
LONGEST_OFFERED = 200

_READ_OF_A_VALUE = 1000
_CHAT_PREFIXES = ("tg:", "slack:")
# Such as "...", "n/a", "session_key", "tg:chat_id", "ticket:<id>" and "mail:".
_PLACEHOLDER = re.compile(
    r"[\W_]*|n/a|string|unknown|undefined|default|new|skip|true"
    r"|((session|conversation|sender's|no)[ _-]?)*(key|id)"
    r"|.*(:|[:_]id|:null|:none|:unknown|:\.\.\.|<[\w. -]+>.*|\{[\w. -]+\}.*)"
)


def offered(event: Delivery, recent: Iterable[str]) -> list[str]:
    """The recent keys that share a value with the event. A weak model would copy any other."""
    held = _words_of(event)
    keys = (key for key in dict.fromkeys(recent) if key and len(key) <= LONGEST_OFFERED)
    return [key for key in keys if _is_made_of(key, held)][:MOST_OFFERED]


def accepted(
    key: str, event: Delivery, *, profile_ids: Collection[str], shown: Sequence[Pin]
) -> str:
    """The dispatcher's folded key, or the sender's where that one would mix unrelated events."""
    senders = conversations.fold(event.natural_key)
    if not key:
        return ""
    if key in profile_ids or _PLACEHOLDER.fullmatch(key[:LONGEST_OFFERED]):
        return senders
    if key != senders and _is_chat(event) and _is_another_chats(key, event):
        return senders
    return senders if any(_is_copied(key, pin, event) for pin in shown) else key


def reserved(key: str, event: Delivery) -> str:
    """Make an accepted key that of the event's chat. Of two chats that race for it, one wins."""
    chat = conversations.fold(event.natural_key)
    if key in ("", chat) or not _is_chat(event):
        return key
    with conversations.enter(workspace_id=event.workspace_id, key=key) as conversation:
        assert conversation
        if not conversation.chat:
            conversation.chat = chat
            conversation.save(update_fields=["chat"])
    return key if conversation.chat == chat else chat


def _is_chat(event: Delivery) -> bool:
    # Only a direct sender's event has a natural key, and navi itself sets the source of those.
    scheme = wire.SCHEMES.get(event.envelope.get("source", "")) if event.natural_key else None
    return bool(scheme and scheme.is_chat)


def _is_another_chats(key: str, event: Delivery) -> bool:
    """Could a sender give this key to another chat, or has the dispatcher done so?"""
    chat = conversations.fold(event.natural_key)
    if key.startswith(_CHAT_PREFIXES) and not re.fullmatch(rf"{re.escape(chat)}[^\w:]\D*", key):
        return True
    # `evaluate` has an account that is not saved.
    return bool(event.workspace_id) and (
        Conversation.objects.filter(
            workspace=event.workspace_id, key_digest=Conversation.digest_of(key)
        )
        .exclude(chat__in=["", chat])
        .exists()
    )


def _is_copied(key: str, pin: Pin, event: Delivery) -> bool:
    """Is it an example's key, made of values that the example has and this event lacks?"""
    if key != conversations.fold(examples.key_of(pin)):
        return False
    of_example = {*content.words(pin.gist), *content.words(pin.natural_key)}
    return _is_made_of(key, of_example) and not _is_made_of(key, _words_of(event))


def _is_made_of(key: str, held: set[str]) -> bool:
    """Are the key's numbers all among these words? If it has none, its words after the prefix."""
    parts = content.words(key.partition(":")[2] or key)
    numbers = [part for part in parts if any(map(str.isdigit, part))]
    return bool(parts) and held.issuperset(numbers or parts)


def _words_of(event: Delivery) -> set[str]:
    values = (str(value)[:_READ_OF_A_VALUE] for _, value in content.values_of(event.envelope))
    return set(content.words(" ".join([event.natural_key, *values])))
