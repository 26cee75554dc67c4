"""Shortens a JSON value for a model to read."""

import json
from collections.abc import Callable
from itertools import islice
from typing import Any

# The least room in which a member of a list or an object still says something.
_ITEM_ROOM = 200
_FIELD_ROOM = 60
_NOTE_ROOM = 36
_LONGEST_KEY = 100

_dump: Callable[[Any], str] = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def excerpt(value: Any, limit: int) -> str:
    """Valid JSON of at most `limit` characters (given 50 or more) that says what was cut."""
    return _dump(_shrink(value, limit))


def _size(value: Any, most: int) -> int:
    """The length as JSON. Counting stops past `most`, so a huge value costs no more."""
    if isinstance(value, str):
        return len(_dump(value[: max(most, 0)]))
    if not value or not isinstance(value, dict | list):
        return len(_dump(value))
    size = 1
    for member in value:
        if size > most:
            break
        size += _size(member, most - size) + 1
        if isinstance(value, dict):
            size += _size(value[member], most - size) + 1
    return size


def _shrink(value: Any, room: int) -> Any:
    if _size(value, room) <= room:
        return value
    if isinstance(value, dict):
        return _shrink_object(value, room)
    if isinstance(value, list):
        return _shrink_list(value, room)
    return _shrink_string(value if isinstance(value, str) else _dump(value), room)


def _shrink_string(text: str, room: int) -> str:
    room -= len(f"… [{len(text)} characters cut]")
    kept = text[: max(room, 0)]
    while kept and (size := len(_dump(kept))) > room:
        kept = kept[: len(kept) * room // size]
    return f"{kept}… [{len(text) - len(kept)} characters cut]"


def _shrink_list(items: list[Any], room: int) -> list[Any]:
    room -= _NOTE_ROOM
    sizes: list[int] = []
    needed = 0
    for item in items:
        size = _size(item, room)
        needed += min(size, _ITEM_ROOM) + 1
        if needed > room:
            break
        sizes.append(size)
    shares = _share(sizes, room - len(sizes))
    kept = [_shrink(item, share) for item, share in zip(items, shares, strict=False)]
    cut = len(items) - len(kept)
    return [*kept, f"… [{cut} items cut]"] if cut else kept


def _shrink_object(fields: dict[str, Any], room: int) -> dict[str, Any]:
    room -= _NOTE_ROOM
    sizes: dict[str, int] = {}
    needed = 0
    for key in islice(sorted(fields, key=lambda key: _rank(key, fields[key])), max(room, 0)):
        label = _size(key, room) + 2
        if len(key) <= _LONGEST_KEY and label + needed < room:
            size = _size(fields[key], room)
            if label + needed + min(size, _FIELD_ROOM) <= room:
                sizes[key] = size
                needed += min(size, _FIELD_ROOM)
                room -= label
    shares = dict(zip(sizes, _share([*sizes.values()], room), strict=True))
    kept = {key: _shrink(item, shares[key]) for key, item in fields.items() if key in shares}
    cut = len(fields) - len(kept)
    return kept | {"…": f"[{cut} fields cut]"} if cut else kept


def _rank(key: str, value: Any) -> int:
    """Which fields an object that is too wide keeps first."""
    if key.lower() in ("id", "type") or key.endswith(("_id", "Id", "_type")):
        return 0
    short = len(value) <= _FIELD_ROOM if isinstance(value, str) else True
    return 1 if short and not isinstance(value, dict | list) else 2


def _share(sizes: list[int], room: int) -> list[int]:
    """Small members stay whole, and the large ones split what remains evenly."""
    shares = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], room // (len(sizes) - done))
        room -= shares[index]
    return shares
