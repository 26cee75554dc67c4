"""Makes text and JSON from strangers safe to store in either database."""

import json
import math
import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

MAX_JSON_DEPTH = 100

# PostgreSQL refuses NUL, and UTF-8 has no encoding for half of a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_LONGEST_INTEGER = 300


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def unix_newlines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


class TooDeep(ValueError):
    def __init__(self) -> None:
        super().__init__(f"JSON is nested more than {MAX_JSON_DEPTH} levels deep")


def storable_json(value: Any, depth: int = 1) -> Any:
    if isinstance(value, str):
        return storable(value)
    if not isinstance(value, dict | list):
        return value
    if depth > MAX_JSON_DEPTH:
        raise TooDeep
    if isinstance(value, list):
        return [storable_json(item, depth + 1) for item in value]
    return {storable(key): storable_json(item, depth + 1) for key, item in value.items()}


def decode_json(source: str | bytes, *, strict: bool = True) -> Any:
    """Parse JSON, keeping a number that fits no number type as its digits. Raises ValueError."""
    try:
        return json.loads(
            source, parse_int=_integer, parse_float=_float, parse_constant=str, strict=strict
        )
    except RecursionError:
        raise TooDeep from None


def parse_json(source: str | bytes) -> Any:
    """Parse JSON into a value that can be stored. Raises ValueError."""
    return storable_json(decode_json(source))


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= _LONGEST_INTEGER else digits


def _float(digits: str) -> float | str:
    number = float(digits)
    return number if math.isfinite(number) else digits


def tidy(typed: str) -> str:
    """Text as a person typed or pasted it, without what they did not mean."""
    return unix_newlines(storable(typed)).removeprefix("\ufeff").strip()


def name_the_nearest(unknown: str, names: Collection[str]) -> str:
    """A sentence for whoever has misspelt one of these names."""
    if nearest := get_close_matches(unknown[:100].strip().lower(), names, n=1):
        return f"Did you mean {nearest[0]}?"
    return f"Choose from: {', '.join(names)}." if names else "None is taken here."
