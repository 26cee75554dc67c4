import json

import pytest

from agents.calls.arguments import with_legal_names
from agents.tools import Tool, ToolError, parameters

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def parse(schema, value):
    return Tool("t", "", parameters({"x": schema}), run=str).parse(json.dumps({"x": value}))["x"]


@pytest.mark.parametrize(
    ("schema", "sent", "meant"),
    [
        (NUMBER, "5", 5),
        (NUMBER, " 5.0 ", 5),
        (NUMBER, 5.0, 5),
        ({"type": "number"}, "2.5", 2.5),
        ({"type": "boolean"}, "False", False),
        (TEXT, 42, "42"),
        (TEXT, "5", "5"),
        ({"type": ["string", "integer"]}, "5", "5"),
        ({"anyOf": [NUMBER, {"type": "null"}]}, "5", 5),
        ({"type": "array", "items": NUMBER}, '["1", 2]', [1, 2]),
        ({"type": "array", "items": TEXT}, "bug", ["bug"]),
        (parameters({"n": NUMBER}, {"m": NUMBER}), '{"n": "1", "m": null}', {"n": 1}),
        (parameters({}, {"due": {"type": ["string", "null"]}}), {"due": None}, {"due": None}),
        ({"enum": ["info", "warning"]}, " Warning", "warning"),
    ],
)
def test_a_value_with_one_clear_meaning_is_mended(schema, sent, meant):
    assert repr(parse(schema, sent)) == repr(meant)


@pytest.mark.parametrize(
    ("schema", "sent"),
    [(NUMBER, "five"), (NUMBER, "5.5"), (NUMBER, True), ({"type": "boolean"}, "yes"), (TEXT, {})],
)
def test_nothing_is_guessed(schema, sent):
    with pytest.raises(ToolError, match=r"Bad arguments at \$\.x"):
        parse(schema, sent)


def test_arguments_may_come_as_a_json_string():
    tool = Tool("t", "", parameters({"limit": NUMBER}), run=str)
    assert tool.parse(json.dumps('{"limit": "5"}')) == {"limit": 5}


def test_a_renamed_property_gets_its_own_name_back():
    schema = parameters({"$filter": TEXT, "filter": TEXT}, {"page": parameters({"$top": NUMBER})})
    shown = with_legal_names(schema)
    assert shown["required"] == ["filter_2", "filter"]
    assert shown["properties"]["page"]["required"] == ["top"]
    sent = json.dumps({"filter_2": "a", "filter": "b", "page": {"top": "1"}})
    meant = {"$filter": "a", "filter": "b", "page": {"$top": 1}}
    assert Tool("t", "", schema, run=str).parse(sent) == meant
