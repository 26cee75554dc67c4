"""JMESPath over an envelope: alone as a condition, or in braces inside a template."""

import json
import re
from collections.abc import Iterator
from typing import Any

from agents.text import storable
from synapse_app.routing.metering import Meter

# A doubled brace, an expression in braces, plain text, or a brace with no partner.
TEMPLATE_PART = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[^{}]+|.", re.DOTALL)


def holds(condition: str, envelope: dict[str, Any]) -> bool:
    try:
        value = Meter().search(condition, envelope)
    except Exception:  # On an event of an unexpected shape, jmespath lets any error through.
        return False
    # JMESPath's idea of truth, in which 0 is true.
    return not (value is None or value is False or value in ("", [], {}))


def render(template: str, envelope: dict[str, Any]) -> str:
    """A missing field is left empty."""
    return "".join(text for text, _ in _parts(template, envelope))


def render_whole(template: str, envelope: dict[str, Any]) -> str:
    """Nothing at all if a field is missing, since events would share what remains."""
    parts = list(_parts(template, envelope))
    return "".join(text for text, _ in parts) if all(whole for _, whole in parts) else ""


def _parts(template: str, envelope: dict[str, Any]) -> Iterator[tuple[str, bool]]:
    """Each part's text, and whether it is whole."""
    meter = Meter()
    for part in TEMPLATE_PART.finditer(template):
        if part[1] is None:
            yield part[0][0] if part[0] in ("{{", "}}") else part[0], True
        else:
            yield _field(meter, part[1], envelope)


def _field(meter: Meter, expression: str, envelope: dict[str, Any]) -> tuple[str, bool]:
    try:
        value = meter.search(expression, envelope)
        text = meter.weigh(
            value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        )
    except Exception:  # As for a condition.
        return "", False
    if value in (None, [], {}):
        return "", False
    # to_string(missing) and [missing, missing] would hide what is missing.
    has_gap = text == "null" or (isinstance(value, list) and None in value)
    return storable(text), bool(text.strip()) and not has_gap
