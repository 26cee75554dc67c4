"""Reads a model's arguments as it meant them, going by the tool's JSON Schema."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from agents.text import parse_json

_LONGEST_NAME = 64
# The narrowest of the providers' rules, which is Gemini's.
_LEGAL_NAME = re.compile(rf"[a-zA-Z_][a-zA-Z0-9_]{{0,{_LONGEST_NAME - 1}}}")
_TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def with_legal_names(schema: Any) -> Any:
    """The schema as a model is shown it: a property such as `$filter` goes by `filter`."""
    if not isinstance(schema, dict):
        return schema
    shown = dict(schema)
    if properties := schema.get("properties"):
        names = _legal_names(properties)
        shown["properties"] = {names[n]: with_legal_names(each) for n, each in properties.items()}
        if "required" in schema:
            shown["required"] = [names.get(name, name) for name in schema["required"]]
    for keyword in {"items", "additionalProperties"} & schema.keys():
        shown[keyword] = with_legal_names(schema[keyword])
    if "anyOf" in schema:
        shown["anyOf"] = [with_legal_names(branch) for branch in schema["anyOf"]]
    return shown


def coerce(value: Any, schema: Any) -> Any:
    """Mend what has one clear meaning, such as "5" for 5. The rest is left for validation."""
    if not isinstance(schema, dict):
        return value
    branches = _branches(schema)
    if not _suiting(value, branches):
        value = next((other for other in _readings(value) if _suiting(other, branches)), value)
    if not (suiting := _suiting(value, branches)):
        return value
    if isinstance(value, dict):
        return _coerce_object(value, max(suiting, key=lambda each: _likeness(value, each)))
    if isinstance(value, list):
        items = {"anyOf": [branch.get("items", {}) for branch in suiting]}
        return [coerce(item, items) for item in value]
    if isinstance(value, str) and all("enum" in branch for branch in suiting):
        return _choice(value, [choice for branch in suiting for choice in branch["enum"]])
    return value


def _legal_names(names: Iterable[str]) -> dict[str, str]:
    legal = {name: name for name in names if _LEGAL_NAME.fullmatch(name)}
    taken = set(legal)
    for name in [name for name in names if name not in taken]:
        stem = re.sub(r"[^a-zA-Z0-9_]+", "_", name).strip("_")[: _LONGEST_NAME - 8]
        alias = stem = stem if _LEGAL_NAME.fullmatch(stem) else f"arg{stem}"
        if alias in taken:
            alias = next(a for n in range(2, len(taken) + 2) if (a := f"{stem}_{n}") not in taken)
        legal[name] = alias
        taken.add(alias)
    return legal


def _true_names(schema: dict[str, Any]) -> dict[str, str]:
    return {alias: name for name, alias in _legal_names(schema.get("properties", {})).items()}


def _branches(schema: dict[str, Any]) -> list[dict[str, Any]]:
    if "anyOf" not in schema:
        return [schema]
    rest = {keyword: value for keyword, value in schema.items() if keyword != "anyOf"}
    listed = [each if isinstance(each, dict) else {} for each in schema["anyOf"]]
    return [branch for each in listed for branch in _branches(rest | each)]


def _suiting(value: Any, branches: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The branches that take a value of this type."""
    own = {_TYPE_NAMES[type(value)]}
    if "integer" in own:
        own.add("number")

    def suits(types: Any) -> bool:
        return types is None or bool(own & ({types} if isinstance(types, str) else {*types}))

    return [branch for branch in branches if suits(branch.get("type"))]


def _readings(value: Any) -> list[Any]:
    """What else a value of the wrong type may stand for, the likeliest first."""
    readings = []
    if isinstance(value, str):
        text = value.strip()
        with suppress(ValueError):
            parsed = parse_json(text.lower() if text.lower() in ("true", "false") else text)
            readings += [] if isinstance(parsed, str) else [parsed]
    readings += [int(n) for n in [value, *readings] if isinstance(n, float) and n.is_integer()]
    if isinstance(value, int | float) and not isinstance(value, bool):
        readings.append(str(value))
    return readings if value is None else [*readings, [value]]


def _likeness(value: dict[str, Any], schema: dict[str, Any]) -> int:
    """How well an object matches one of several shapes that it may have."""
    properties, true_names = schema.get("properties", {}), _true_names(schema)
    given = {true_names.get(name, name): item for name, item in value.items()}
    known = given.keys() & properties.keys()
    choices = {n: properties[n].get("enum") for n in known if isinstance(properties[n], dict)}
    wrong = [name for name, among in choices.items() if among and given[name] not in among]
    return len(known) - len(wrong) - len({*schema.get("required", ())} - given.keys())


def _coerce_object(value: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    properties, true_names = schema.get("properties", {}), _true_names(schema)
    mended = {}
    for given, item in value.items():
        name = true_names.get(given, given)
        described = properties.get(name, schema.get("additionalProperties"))
        # Models often send null for a parameter that they mean to leave out.
        if item is not None or name in schema.get("required", ()) or _takes_null(described):
            mended[name] = coerce(item, described)
    return mended


def _takes_null(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return schema is not False
    return any(None in each.get("enum", [None]) for each in _suiting(None, _branches(schema)))


def _choice(text: str, choices: list[Any]) -> str:
    """The one choice that differs from the text only by letter case or spaces around it."""
    folded = text.strip().casefold()
    alike = {each for each in choices if isinstance(each, str) and each.casefold() == folded}
    return alike.pop() if len(alike) == 1 and text not in choices else text
