"""Rewrites a foreign JSON Schema in the subset that every provider takes.

Calls are checked against the rewritten schema too. It accepts at least what the original does, and
the tool's own server judges the rest. It holds no reference and no pattern, so checking a call can
neither fetch anything nor take long.
"""

import json
from functools import reduce
from typing import Any
from urllib.parse import unquote

from agents.text import clip

MAX_DEPTH = 8
MAX_PARTS = 500

Schema = dict[str, Any]

_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")
# Some provider refuses each of these, so the model reads them in the description.
_AS_PROSE = ("format", "pattern", "default", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_LONGEST_DESCRIPTION = 1000
_IMPLIED_TYPES = {
    "object": ("properties", "required", "additionalProperties"),
    "array": ("items", "minItems", "maxItems"),
    "number": ("minimum", "maximum"),
    "string": ("enum", "minLength", "maxLength"),
}


class UnusableSchema(ValueError):
    pass


class _TooLarge(Exception):
    pass


def portable(schema: Any, *, depth: int = MAX_DEPTH) -> Schema:
    """The schema of a tool's arguments, described to this depth at most. Raises UnusableSchema."""
    # References can multiply a small schema into a huge one. A shallower one is then made.
    for levels in range(depth, 0, -1):
        try:
            return _as_one_object(_Rewriter(schema).rewrite(schema, levels))
        except _TooLarge:
            continue
    raise UnusableSchema(f"Its schema has more than {MAX_PARTS} parts.")


def with_types(schema: Schema) -> Schema:
    """A copy for the model, with a type on each node, since Gemini refuses a node without one.

    It takes less than the original does, so calls are not checked against it.
    """
    typed = dict(schema)
    if "type" not in typed and "anyOf" not in typed:
        implied = (name for name, keywords in _IMPLIED_TYPES.items() if typed.keys() & keywords)
        if not (name := next(implied, "")):
            return typed | _any_value()
        typed = _completed(typed | {"type": name})
    if "properties" in typed:
        typed["properties"] = {name: with_types(each) for name, each in typed["properties"].items()}
    if "anyOf" in typed:
        typed["anyOf"] = [*map(with_types, typed["anyOf"])]
    for keyword in ("items", "additionalProperties"):
        if isinstance(typed.get(keyword), dict):
            typed[keyword] = with_types(typed[keyword])
    return typed


def _any_value() -> Schema:
    def single() -> list[Schema]:
        return [{"type": name} for name in ("string", "number", "boolean", "object")]

    return {"anyOf": [*single(), {"type": "array", "items": {"anyOf": single()}}]}


class _Rewriter:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._parts = 0

    def rewrite(self, schema: Any, levels: int, within: tuple[str, ...] = ()) -> Schema:
        """`within` lists the references that are being followed."""
        self._parts += 1
        if self._parts > MAX_PARTS or len(within) > MAX_DEPTH * 4:
            raise _TooLarge
        if not isinstance(schema, dict):
            return {}
        parts = [_plain_keywords(schema)]
        if levels > 0:
            parts[0] |= self._members(schema, levels - 1, within)
        # A schema that contains itself is described once, and inside that only by its type.
        if isinstance(reference := schema.get("$ref"), str) and within.count(reference) < 2:
            inner = 0 if reference in within else levels
            parts.append(self.rewrite(self._find(reference), inner, (*within, reference)))
        parts += [self.rewrite(each, levels, within) for each in _listed(schema.get("allOf"))]
        if branches := _listed(schema.get("anyOf")) or _listed(schema.get("oneOf")):
            parts.append(_either([self.rewrite(each, levels, within) for each in branches]))
        return _completed(reduce(_both, parts))

    def _members(self, schema: Schema, levels: int, within: tuple[str, ...]) -> Schema:
        members: Schema = {}
        if isinstance(properties := schema.get("properties"), dict):
            members["properties"] = {
                name: self.rewrite(each, levels, within)
                for name, each in properties.items()
                if each is not False
            }
        if required := [name for name in _listed(schema.get("required")) if isinstance(name, str)]:
            members["required"] = [*dict.fromkeys(required)]
        others = None if "patternProperties" in schema else schema.get("additionalProperties")
        if others is False:
            members["additionalProperties"] = False
        elif isinstance(others, dict) and (rewritten := self.rewrite(others, levels, within)):
            members["additionalProperties"] = rewritten
        items = schema.get("items")
        if positions := _listed(schema.get("prefixItems")) or _listed(items):
            shapes = [self.rewrite(each, levels, within) for each in positions]
            members["description"] = _with_note(schema, f"Items in order: {json.dumps(shapes)}")
        elif items is not None:
            members["items"] = self.rewrite(items, levels, within)
        return members

    def _find(self, reference: str) -> Any:
        """What a reference inside the schema points at. Any other stands for any value."""
        if reference != "#" and not reference.startswith("#/"):
            return None
        found = self._root
        for step in reference.split("/")[1:]:
            if isinstance(found, list):
                found = {str(index): each for index, each in enumerate(found)}
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            found = found.get(key) if isinstance(found, dict) else None
        return found


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _plain_keywords(schema: Schema) -> Schema:
    kept: Schema = {}
    notes = {keyword: schema[keyword] for keyword in _AS_PROSE if schema.get(keyword) is not None}
    types = _listed(schema.get("type")) or [schema.get("type")]
    if all(each in _TYPES for each in types):
        types = [*dict.fromkeys([*types, *(["null"] if schema.get("nullable") is True else [])])]
        kept["type"] = types[0] if len(types) == 1 else types
    elif "type" in schema:
        notes["type"] = schema["type"]
    choices = [schema["const"]] if "const" in schema else _listed(schema.get("enum"))
    # Gemini takes only choices that are text, and no empty one.
    if choices and all(choice and isinstance(choice, str) for choice in choices):
        kept |= {"type": "string", "enum": [*dict.fromkeys(choices)]}
    elif choices:
        notes["one of"] = choices
    for keyword in ("minimum", "maximum"):
        bound: Any = schema.get(keyword)
        if type(bound) in (int, float) and abs(bound) < 2**53:
            kept[keyword] = bound
    kept |= {k: schema[k] for k in _COUNTS if type(schema.get(k)) is int and 0 <= schema[k] < 2**31}
    note = "; ".join(f"{k}: {json.dumps(value, ensure_ascii=False)}" for k, value in notes.items())
    if description := _with_note(schema, note):
        kept["description"] = description
    return kept


def _with_note(schema: Schema, note: str) -> str:
    description = schema.get("description")
    texts = [description if isinstance(description, str) else "", note and f"({note})"]
    return " ".join(clip(text, _LONGEST_DESCRIPTION) for text in texts if text)


def _both(first: Schema, second: Schema) -> Schema:
    """A schema that takes whatever the two take together."""
    merged = second | first
    if "properties" in first and "properties" in second:
        ours, theirs = first["properties"], second["properties"]
        merged["properties"] = {
            name: _both(ours.get(name, {}), theirs.get(name, {})) for name in ours | theirs
        }
    if "required" in first and "required" in second:
        merged["required"] = [*dict.fromkeys(first["required"] + second["required"])]
    if second.get("items") and not first.get("items"):
        merged["items"] = second["items"]
    return merged


def _either(branches: list[Schema]) -> Schema:
    distinct = [branch for index, branch in enumerate(branches) if branch not in branches[:index]]
    if {} in distinct:
        return {}
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _completed(schema: Schema) -> Schema:
    """OpenAI wants an array's items, and Gemini a property for each required name."""
    if "array" in (_listed(schema.get("type")) or [schema.get("type")]):
        schema = {"items": {}} | schema
    if missing := [n for n in schema.get("required", ()) if n not in schema.get("properties", {})]:
        schema["properties"] = schema.get("properties", {}) | {name: {} for name in missing}
    return schema


def _as_one_object(schema: Schema) -> Schema:
    """No provider takes a choice between shapes at the root, so their properties are joined."""
    shapes = _object_shapes(schema)
    if not shapes:
        raise UnusableSchema("Its arguments are not a JSON object.")
    names = dict.fromkeys(name for shape in shapes for name in shape.get("properties", {}))
    joined: Schema = {"type": "object", "properties": {}}
    for name in names:
        described = [s["properties"][name] for s in shapes if name in s.get("properties", {})]
        joined["properties"][name] = _either(described)
    needs = [shape.get("required", []) for shape in shapes]
    if "required" in shapes[0]:
        joined["required"] = [name for name in needs[0] if all(name in need for need in needs)]
    if len(shapes) == 1 and "additionalProperties" in shapes[0]:
        joined["additionalProperties"] = shapes[0]["additionalProperties"]
    if all(need != joined.get("required", []) for need in needs):
        sets = dict.fromkeys(" and ".join(need) for need in needs if need)
        joined["description"] = clip(f"Give {'; or '.join(sets)}.", _LONGEST_DESCRIPTION)
    return joined


def _object_shapes(schema: Schema) -> list[Schema]:
    if "anyOf" in schema:
        rest = {keyword: value for keyword, value in schema.items() if keyword != "anyOf"}
        return [shape for each in schema["anyOf"] for shape in _object_shapes(_both(each, rest))]
    types = _listed(schema.get("type")) or [schema.get("type", "object")]
    return [schema] if "object" in types else []
