"""Reads JSON whose shape is up to a stranger."""

from typing import Any

from agents.text import TooDeep, decode_json, storable_json
from synapse_app.wire.types import Malformed, NotJson


def read_json(body: bytes | str) -> Any:
    try:
        # A sender that fills a template leaves line breaks in its strings unescaped.
        return decode_json(body, strict=False)
    except TooDeep as error:
        raise Malformed(f"The {error}.") from None
    except ValueError as error:
        raise NotJson(f"The body is not JSON: {error}.") from None


def read_object(body: bytes) -> dict[str, Any]:
    value = read_json(body)
    if not isinstance(value, dict):
        raise Malformed("The body is not a JSON object.")
    return value


def to_storable(value: Any) -> Any:
    try:
        return storable_json(value)
    except TooDeep as error:
        raise Malformed(f"The {error}.") from None


def value_at(value: Any, path: str) -> Any:
    """Follow a dotted path such as `alerts.0.status`; None where it leads nowhere."""
    for step in path.split("."):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def text_at(value: Any, *paths: str) -> str:
    """The first integer or non-blank string at these paths, as text; else an empty string."""
    for path in paths:
        found = value_at(value, path)
        if type(found) in (str, int) and str(found).strip():
            return str(found)
    return ""


def raw(text: str) -> bytes:
    """Bytes that differ whenever the texts do, even in half of a surrogate pair."""
    return text.encode(errors="surrogatepass")
