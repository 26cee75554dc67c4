import json
import re

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.calls.arguments import with_legal_names
from agents.calls.schemas import MAX_PARTS, UnusableSchema, portable
from agents.tools import Tool, ToolError

TEXT = {"type": "string"}
KEYWORDS = {"type", "description", "properties", "required", "items", "enum", "anyOf"}
KEYWORDS |= {"additionalProperties", "minimum", "maximum"}
KEYWORDS |= {"minLength", "maxLength", "minItems", "maxItems"}


def assert_portable(shown):
    """The rules by which OpenAI, Anthropic or Gemini refuse a whole request."""
    jsonschema.Draft202012Validator.check_schema(shown)
    assert shown["type"] == "object"
    assert not {"anyOf", "enum"} & shown.keys()
    parts = [shown]
    for part in parts:
        assert part.keys() <= KEYWORDS
        assert "items" in part or "array" not in part.get("type", "")
        assert all(choice and isinstance(choice, str) for choice in part.get("enum", ()))
        properties = part.get("properties", {})
        assert all(re.fullmatch(r"[a-zA-Z_]\w{0,63}", name, re.ASCII) for name in properties)
        assert {*part.get("required", ())} <= properties.keys()
        parts += [*properties.values(), *part.get("anyOf", ())]
        parts += [part[k] for k in ("items", "additionalProperties") if part.get(k)]


def taking(**properties):
    return {"type": "object", "properties": properties}


def tool_of(schema):
    return Tool("t", "", portable(schema), run=str)


EITHER = {
    "anyOf": [
        taking(id={"type": "integer"}) | {"required": ["id"], "additionalProperties": False},
        taking(title=TEXT, id=TEXT) | {"required": ["title"]},
    ]
}
TREE = taking(name=TEXT, children={"type": "array", "items": {"$ref": "#"}})


@pytest.mark.parametrize(
    ("schema", "arguments"),
    [
        (True, {"any": 1}),
        (taking(tags={"type": "array"}), {"tags": [1, "a"]}),
        (taking(anything=True, nothing=False), {"anything": [None]}),
        (EITHER, {"id": 7}),
        (EITHER, {"title": "Hi", "id": "x"}),
        ({"allOf": [taking(a=TEXT), taking(b=TEXT) | {"required": ["b"]}]}, {"a": "", "b": ""}),
        (taking(**{"$filter": TEXT, "имя": TEXT, "a" * 70: TEXT}), {"$filter": "x", "имя": "y"}),
        (TREE, {"children": [{"children": [{"children": [{"name": "leaf"}]}]}]}),
        (taking(a={"$ref": "https://schemas.test/a"}, b={"$ref": "#/$defs/gone"}), {"a": 1}),
        (taking(day={"type": "date", "required": True, "minimum": "1"}), {"day": "Friday"}),
        (taking(level={"enum": [1, 2]}, kind={"const": "bug"}), {"level": 1, "kind": "bug"}),
        (taking(at={"type": "array", "items": [TEXT, {"type": "number"}]}), {"at": ["x", 1]}),
        ({"patternProperties": {"^x-": TEXT}, "additionalProperties": False}, {"x-a": "b"}),
        (taking() | {"required": ["unlisted"]}, {"unlisted": 1}),
    ],
)
def test_a_foreign_schema_suits_every_provider_and_still_takes_its_arguments(schema, arguments):
    tool = tool_of(schema)
    assert_portable(with_legal_names(tool.parameters))
    assert tool.parse(json.dumps(arguments)) == arguments


def test_what_a_provider_would_refuse_is_told_in_words():
    assert portable(EITHER)["description"] == "Give id; or title."
    day = portable(taking(day=TEXT | {"format": "date", "description": "When."}))
    assert day["properties"]["day"] == TEXT | {"description": 'When. (format: "date")'}


def test_a_foreign_pattern_is_shown_and_not_run():
    tool = tool_of(taking(name=TEXT | {"pattern": r"^(\w+\s?)*$"}))
    assert "pattern" in tool.parameters["properties"]["name"]["description"]
    assert tool.parse(json.dumps({"name": "a" * 100 + "!"}))


def test_references_are_written_out_and_unused_ones_dropped():
    schema = taking(to={"$ref": "#/$defs/a~1b"}) | {"$defs": {"a/b": TEXT, "unused": TREE}}
    assert portable(schema) == taking(to=TEXT)
    with pytest.raises(ToolError, match="not of type 'string'"):
        tool_of(schema).parse('{"to": {}}')


def test_references_that_multiply_give_a_shallow_schema():
    levels = {
        str(n): taking(**{f"p{i}": {"$ref": f"#/$defs/{n + 1}"} for i in range(10)})
        for n in range(30)
    }
    rewritten = portable({"$ref": "#/$defs/0", "$defs": levels})
    assert 10 < json.dumps(rewritten).count('"type"') <= MAX_PARTS


def test_arguments_that_are_no_object_make_a_tool_unusable():
    with pytest.raises(UnusableSchema, match="not a JSON object"):
        portable(TEXT)


WORDS = [*sorted(KEYWORDS), "oneOf", "allOf", "$ref", "const", "#", "object", "array", "string"]
GARBAGE = st.recursive(
    st.sampled_from([*WORDS, "", "$x", None, True, False, -1, 2.5]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=12,
)


@settings(max_examples=150)
@given(GARBAGE, GARBAGE)
def test_any_json_is_rewritten_and_any_call_of_it_is_taken_or_explained(schema, value):
    tool = tool_of(taking(x=schema))
    assert_portable(with_legal_names(tool.parameters))
    try:
        assert tool.parse(json.dumps({"x": value})).keys() <= {"x"}
    except ToolError as error:
        assert "Bad arguments at $.x" in str(error)
