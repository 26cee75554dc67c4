"""Which conversation keys the dispatcher is offered, and which of its own are accepted."""

import re
from collections.abc import Collection, Iterable, Sequence

from sessions_app.conversations import conversations
from sessions_app.trust.parties import Party, Place
from synapse_app import wire
from synapse_app.models import Delivery, Pin
from synapse_app.routing import content, examples, origins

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
    senders = own_key(event)
    if not key:
        return ""
    if key in profile_ids or _PLACEHOLDER.fullmatch(key[:LONGEST_OFFERED]):
        return senders
    if is_another_chats(key, event):
        return senders
    return senders if any(_is_copied(key, pin, event) for pin in shown) else key


def own_key(event: Delivery) -> str:
    """The key that its sender has for it. A chat that comes through the hub has that chat's."""
    return conversations.fold(event.natural_key or _relayed_chat(event))


def is_chat(event: Delivery) -> bool:
    # Only a direct sender's event has a natural key, and navi itself sets the source of those.
    scheme = wire.SCHEMES.get(event.envelope.get("source", "")) if event.natural_key else None
    return bool((scheme and scheme.is_chat) or _relayed_chat(event))


def is_another_chats(key: str, event: Delivery) -> bool:
    """Could a sender give this key to a chat that is not the event's?

    The hub's events have no key of their own, so for those the dispatcher may make up such a one.
    """
    if not (key.startswith(_CHAT_PREFIXES) and event.target_id) or event.target.is_hub:
        return False
    return not (is_chat(event) and re.fullmatch(rf"{re.escape(own_key(event))}([^\w:]\D*)?", key))


def telling(offered: Sequence[str], event: Delivery, instructions: str) -> list[str]:
    """Those with a word that is neither in the event nor in the instructions."""
    known = _words_of(event) | {*content.words(instructions)} if offered else set()
    return [key for key in offered if not known.issuperset(content.words(key))]


def _relayed_chat(event: Delivery) -> str:
    if not (event.target_id and event.target.is_hub):
        return ""
    [source] = map(Party, origins.known(event).sources)
    return source.place_name if source.place_kind == Place.CHAT else ""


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
    return set(content.words(" ".join([own_key(event), *values])))
