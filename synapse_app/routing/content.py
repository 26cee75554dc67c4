"""What an event says, apart from the links and ids that only a program needs."""

import json
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from agents.prompt.excerpt import excerpt
from agents.text import clip

SHORT_EVENT = 1000
"""Characters up to which an event is shown as it is."""
MOST_VALUES = 1000

Path = tuple[str | int, ...]

_LINK = re.compile(r"(?:https?|git|ssh)://\S+|git@\S+")
_LINK_FIELD = re.compile(r"(?:url|href|self|link)s?$|^image_\d+$", re.IGNORECASE)
_PAGE_FIELDS = ("html_url", "web_url", "permalink")
_API_LINK = re.compile(r"//api\.|/api/|/rest/|\{")
_OPAQUE_FIELDS = ("node_id", "gravatar_id", "_links")
_TELLING_FIELD = re.compile(
    r"type|title|subject|summary|text|body|message|description|reason|error|status|state"
    r"|conclusion|severity|alertname|env|environment|branch|ref|login|from|number|full_name"
)
_ID_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ].*|[0-9a-f-]{20,}")
_ITEMS_READ = 3
_LONGEST_VALUE = 120


def content_excerpt(envelope: dict[str, Any], limit: int) -> str:
    """JSON of at most `limit` characters. A long event loses its API links before any text."""
    whole = excerpt(envelope, SHORT_EVENT)
    if json.loads(whole) == envelope:
        return whole
    note = {"…": "[API links and empty fields cut]"}
    content = _without_plumbing(envelope)
    return excerpt(content if content == envelope else content | note, limit)


def gist(envelope: dict[str, Any], limit: int) -> dict[str, Any]:
    """The most telling values of an event, in their places, in about `limit` characters."""
    found = [(path, value) for path, value in values_of(envelope) if path != ("event_id",)]
    kept: dict[Path, Any] = {}
    named: set[Path] = set()
    for path, value in sorted(found, key=lambda entry: _rank(*entry)):
        value = clip(value, _LONGEST_VALUE) if isinstance(value, str) else value
        steps = {path[: depth + 1] for depth in range(len(path))} - named
        size = len(str(value)) + sum(len(str(step[-1])) + 6 for step in steps)
        if size <= limit:
            limit -= size
            kept[path] = value
            named |= steps
    return dict(_nest({path: kept[path] for path, _ in found if path in kept}))


def values_of(envelope: dict[str, Any]) -> Iterator[tuple[Path, Any]]:
    """The event's plain values and their paths, the shallowest first. A huge event is sampled."""
    pending: deque[tuple[Path, Any]] = deque([((), envelope)])
    for _ in range(MOST_VALUES):
        if not pending:
            return
        path, value = pending.popleft()
        if isinstance(value, dict):
            fields = islice(value.items(), MOST_VALUES)
            pending += [((*path, k), v) for k, v in fields if not _is_plumbing(k, v)]
        elif isinstance(value, list):
            pending += [((*path, i), item) for i, item in enumerate(value[:_ITEMS_READ])]
        else:
            yield path, value


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def _without_plumbing(value: Any) -> Any:
    if isinstance(value, dict):
        kept = {k: _without_plumbing(v) for k, v in value.items() if not _is_plumbing(k, v)}
        # A model cannot read a file from its base64, and would pay thousands of tokens for it.
        if len(str(kept.get("data_base64", ""))) > SHORT_EVENT:
            kept["data_base64"] = "[cut]"
        return kept
    return [_without_plumbing(item) for item in value] if isinstance(value, list) else value


def _is_plumbing(name: str, value: Any) -> bool:
    if value in (None, "", [], {}) or name in _OPAQUE_FIELDS:
        return True
    if not (isinstance(value, str) and _LINK_FIELD.search(name) and _LINK.fullmatch(value)):
        return False
    # A plain `url` may be the very thing that the event is about, such as a site that is down.
    return bool(_API_LINK.search(value)) if name in ("url", "link") else name not in _PAGE_FIELDS


def _rank(path: Path, value: Any) -> tuple[int, int]:
    name = str(path[-1]).lower()
    if _TELLING_FIELD.fullmatch(name) or _TELLING_FIELD.fullmatch(name.rpartition("_")[2]):
        return 0, len(path)
    is_noise = isinstance(value, str) and (_ID_OR_TIME.fullmatch(value) or _LINK.fullmatch(value))
    return (2 if is_noise else 1), len(path)


def _nest(values: dict[Path, Any]) -> Any:
    if () in values:
        return values[()]
    members: dict[str | int, dict[Path, Any]] = {}
    for path, value in values.items():
        members.setdefault(path[0], {})[path[1:]] = value
    nested = {step: _nest(inner) for step, inner in members.items()}
    return [*nested.values()] if any(isinstance(step, int) for step in nested) else nested
