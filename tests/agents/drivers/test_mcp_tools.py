import re

import mcp_types

from agents.drivers.mcp_names import tool_name
from agents.drivers.mcp_tools import describe


def test_plain_names_stay_readable():
    assert tool_name("mail", "list_boxes") == "mcp__mail__list_boxes"


def test_names_are_legal_and_differ_for_every_pair():
    words = ["a", "a_", "_a", "a__a", "a.a", "a a", "a_a", "почта", "папка", "a" * 70, "a" * 71]
    names = {tool_name(connection, tool) for connection in words for tool in words}
    assert len(names) == len(words) ** 2
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in names)


def test_an_invalid_schema_moves_into_the_description():
    schema = {"type": "object", "properties": {"day": {"type": "date"}}}
    tool = describe(mcp_types.Tool(name="agenda", description="List.", input_schema=schema))
    assert tool.input_schema == {"type": "object", "properties": {}}
    assert '"day": {"type": "date"}' in tool.description
