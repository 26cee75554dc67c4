import re

import mcp_types
import pytest

from agents.drivers.mcp_names import tool_name
from agents.drivers.mcp_tools import describe, render


def test_plain_names_stay_readable():
    assert tool_name("mail", "list_boxes") == "mcp__mail__list_boxes"


def test_names_are_legal_and_differ_for_every_pair():
    words = ["a", "a_", "_a", "a__a", "a.a", "a a", "a_a", "почта", "папка", "a" * 70, "a" * 71]
    names = {tool_name(connection, tool) for connection in words for tool in words}
    assert len(names) == len(words) ** 2
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in names)


def test_an_invalid_part_of_a_schema_moves_into_its_description():
    schema = {"type": "object", "properties": {"day": {"type": "date"}}}
    tool = describe({"name": "agenda", "inputSchema": schema})
    assert tool.input_schema["properties"] == {"day": {"description": '(type: "date")'}}


@pytest.mark.parametrize(
    ("text", "data", "rendered"),
    [
        ("Found 1 ticket.", {"id": 7}, 'Found 1 ticket.\n{"id": 7}'),
        ('{ "id": 7 }', {"id": 7}, '{ "id": 7 }'),
        ("Привет", {"content": "Привет"}, "Привет"),
    ],
)
def test_the_model_gets_a_results_data_once(text, data, rendered):
    content = [mcp_types.TextContent(text=text)]
    assert render(mcp_types.CallToolResult(content=content, structured_content=data)) == rendered
