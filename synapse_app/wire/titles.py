"""What the schemes share to say in one line what an event is."""

import re
from collections import deque
from itertools import islice
from typing import Any

from agents.text import clip

LONGEST_TITLE = 120
# In order of preference. They match in any letter case.
_FIELDS = (
    *("title", "subject", "summary", "headline", "alertname"),
    *("message", "msg", "text", "description", "content", "body", "name"),
)
_HOST_FIELDS = ("host", "hostname", "instance", "server", "node", "device", "service", "sensor")
# A title is made before the ack, so the work on it must not grow with the event.
_OBJECTS_READ = 10
_FIELDS_READ = 50
_CHARACTERS_READ = 1000
# Control characters, and those that would reorder the text around a title.
_UNSHOWN = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\u200b\ufeff]")


def one_line(text: str, limit: int = LONGEST_TITLE) -> str:
    return clip(" ".join(_UNSHOWN.sub(" ", text[:_CHARACTERS_READ]).split()), limit)


def labelled(label: str, words: str) -> str:
    """Such as "Ada: Lunch?". Either may be missing, and a long label leaves room for the words."""
    return ": ".join(filter(None, [one_line(label, LONGEST_TITLE // 2), one_line(words)]))


def usual_title(payload: Any) -> str:
    """The text of a field that has one of the names which senders usually give a title."""
    if isinstance(payload, str):
        return payload
    title = _shallowest(payload, _FIELDS)
    is_bare_name = title and title == _shallowest(payload, ("alertname", "name"))
    return with_host(title, payload) if is_bare_name else title


def with_host(name: str, payload: Any) -> str:
    """Such as "DiskFull on db-1", if the payload names a host."""
    host = _shallowest(payload, _HOST_FIELDS)
    return one_line(f"{name} on {host}") if host and host not in name else name


def _shallowest(payload: Any, names: tuple[str, ...]) -> str:
    pending = deque([payload])
    for _ in range(_OBJECTS_READ):
        if not pending:
            break
        value = pending.popleft()
        if isinstance(value, list):
            pending += value[:1]
        elif isinstance(value, dict):
            fields = {name[:20].lower(): item for name, item in islice(value.items(), _FIELDS_READ)}
            for name in names:
                if isinstance(text := fields.get(name), str) and (line := one_line(text)):
                    return line
            pending += [item for item in fields.values() if isinstance(item, dict | list)]
    return ""
