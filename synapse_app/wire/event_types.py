"""Finds an event's type under the names that senders usually give it."""

import re
from typing import Any

from synapse_app.wire.body import text_at, value_at
from synapse_app.wire.types import Request

# In order of preference. They match in any letter case, with or without `_` and `-`.
_FIELDS = (
    "eventtype",
    "eventname",
    "type",
    "event",
    "notificationtype",
    "webhookevent",
    "detailtype",
    "objectkind",
    "topic",
)
# These say less than a header does: `action` is often just "created".
_VAGUE_FIELDS = ("kind", "action", "trigger")
_HEADER = re.compile(r"x-([a-z0-9]+-)?(event(-type|-name|-key)?|topic)")


def usual_type(request: Request, payload: Any) -> str:
    in_headers = (request.header(name) for name in request.headers if _HEADER.fullmatch(name))
    return (
        text_at(payload, "event_type", "type", "event")
        or _field(payload, _FIELDS)
        or text_at(payload, "event.type", "event.name")
        or _field(value_at(payload, "payload"), _FIELDS)
        or next(filter(None, in_headers), "")
        or _field(payload, _VAGUE_FIELDS)
    )


def _field(value: Any, names: tuple[str, ...]) -> str:
    if not isinstance(value, dict):
        return ""
    folded = {key.lower().replace("_", "").replace("-", ""): item for key, item in value.items()}
    return text_at(folded, *names)
