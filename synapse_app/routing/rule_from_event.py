"""The start of a rule, made from one event."""

import glob
import json
import re
from collections import deque
from itertools import islice
from typing import Any

from agents.text import clip
from sessions_app.conversations import conversations
from synapse_app.models import Delivery, Rule
from synapse_app.routing import expressions

MOST_FIELDS = 200

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_KEY_SEPARATOR = re.compile(r"([:#!])")
_NAMES_A_THREAD = re.compile(r"(thread|chat|channel|conversation)([._]?id)?$", re.IGNORECASE)
_LONGEST_VALUE = 200


def fields_of(delivery: Delivery) -> dict[str, str]:
    """The event's plain values by their JMESPath, the shallowest first."""
    fields: dict[str, str] = {}
    pending: deque[tuple[str, Any]] = deque([("", delivery.envelope)])
    while pending and len(fields) < MOST_FIELDS and len(pending) < 10 * MOST_FIELDS:
        path, value = pending.popleft()
        if isinstance(value, dict):
            members = islice(value.items(), MOST_FIELDS)
            pending += [(_step(path, name), member) for name, member in members]
        elif isinstance(value, list):
            pending += [(f"{path}[0]", first) for first in value[:1]]
        elif len(path) <= _LONGEST_VALUE:
            text = value if isinstance(value, str) else json.dumps(value)
            fields[path] = clip(text, _LONGEST_VALUE)
    return fields


def rule_for(delivery: Delivery) -> dict[str, str]:
    """Fields that would do for events like this one what was done for it."""
    return {
        "event_type": glob.escape(delivery.event_type.strip()),
        "action": Rule.Action.ROUTE if delivery.profile_id else Rule.Action.IGNORE,
        "profile_id": delivery.profile_id,
        "session_key": key_template(delivery),
    }


def key_template(delivery: Delivery) -> str:
    """Its key, with each piece that a field holds replaced by that field."""
    paths: dict[str, str] = {}
    for path, value in _key_candidates(delivery):
        if path.startswith("payload") and value.strip() and not set(path) & set("{}"):
            paths.setdefault(conversations.fold(value), f"{{{path}}}")
    key = conversations.fold(delivery.session_key or delivery.natural_key)
    if key in paths:
        return paths[key]
    prefix, colon, rest = key.partition(":")
    # What follows the prefix may be one value that has separators of its own.
    pieces = [prefix, colon, rest] if rest in paths else _KEY_SEPARATOR.split(key)
    if not any(piece in paths for piece in pieces):
        return ""  # A constant would gather every matching event in one conversation.
    return "".join(paths.get(piece) or literal(piece) for piece in pieces)


def _key_candidates(delivery: Delivery) -> list[tuple[str, str]]:
    """The likeliest first, since fields can agree by chance: a first mail's id is its thread's."""
    own = delivery.target.sender.key_fields if delivery.target_id else ()
    return [
        *((each, expressions.render(f"{{{each}}}", delivery.envelope)) for each in own),
        *sorted(
            fields_of(delivery).items(), key=lambda field: not _NAMES_A_THREAD.search(field[0])
        ),
    ]


def literal(text: str) -> str:
    """A template that renders as this text."""
    return re.sub(r"[{}]", r"\g<0>\g<0>", text)


def _step(path: str, name: str) -> str:
    name = name if _PLAIN_NAME.fullmatch(name) else json.dumps(name, ensure_ascii=False)
    return f"{path}.{name}" if path else name
