"""The names under which a model sees an MCP server's tools."""

import hashlib
import json
import re


def tool_prefix(connection: str) -> str:
    return f"mcp__{connection}__"


def tool_name(connection: str, tool: str) -> str:
    """A name that every provider accepts, the same in each run and different for each pair."""
    name = tool_prefix(connection) + tool
    legal = re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64]
    if legal == name and "__" not in f"{connection}_":
        return name
    digest = hashlib.sha256(json.dumps([connection, tool]).encode()).hexdigest()
    return f"{legal[:53]}_{digest[:10]}"
