"""JMESPath over an envelope: alone as a condition, or in braces inside a template."""

import json
import re
from collections.abc import Iterator
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from agents.text import storable

_PART = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[^{}]+|.", re.DOTALL)


def search(expression: str, envelope: dict[str, Any]) -> Any:
    """An event of an unexpected shape gives None, as a missing field does."""
    try:
        return jmespath.search(expression, envelope)
    except (JMESPathError, TypeError, ValueError, OverflowError):
        return None


def holds(condition: str, envelope: dict[str, Any]) -> bool:
    if not condition:
        return True
    value = search(condition, envelope)
    # JMESPath's idea of truth, in which 0 is true.
    return not (value is None or value is False or value in ("", [], {}))


def render(template: str, envelope: dict[str, Any]) -> str:
    """A missing field is left empty."""
    return "".join(part or "" for part in _parts(template, envelope))


def render_whole(template: str, envelope: dict[str, Any]) -> str:
    """Nothing at all if a field is missing, since events would share what remains."""
    parts = list(_parts(template, envelope))
    return "" if None in parts else "".join(filter(None, parts))


def _parts(template: str, envelope: dict[str, Any]) -> Iterator[str | None]:
    for part in _PART.finditer(template):
        if part[1] is None:
            yield part[0][0] if part[0] in ("{{", "}}") else part[0]
        elif (value := search(part[1], envelope)) in (None, [], {}):
            yield None
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield storable(text) if text.strip() else None
