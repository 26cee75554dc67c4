"""Which conversation keys the dispatcher is offered, and which of its own are accepted."""

import re
from collections.abc import Collection, Iterable, Sequence

from sessions_app.conversations import conversations
from synapse_app import wire
from synapse_app.models import Delivery, Pin
from synapse_app.routing import content, examples

MOST_OFFERED = 20
LONGEST_OFFERED = 200

_READ_OF_A_VALUE = 1000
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
    if senders and _is_chat(event):
        return key if _names_only(key, senders) else senders
    return senders if any(_is_copied(key, pin, event) for pin in shown) else key


def _is_chat(event: Delivery) -> bool:
    # Only a direct sender's event has a natural key, and navi itself sets the source of those.
    scheme = wire.SCHEMES.get(event.envelope.get("source", ""))
    return bool(scheme and scheme.is_chat)


def _names_only(key: str, chat: str) -> bool:
    """Does the key hold this chat's id and no other number, as "support:42" does for "tg:42"?

    No other chat can be given such a key, so two stay apart even if they are routed at once.
    """
    chat_id = re.escape(chat.partition(":")[2])
    return bool(re.fullmatch(rf"([^\d:]*:)*{chat_id}(\W\D*)?", key))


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
