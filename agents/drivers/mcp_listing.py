"""What an MCP server offers. It is plain data, which can be stored and read without the SDK."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class RemoteTool:
    name: str
    """The server's own name for it. `tool_name` makes the one to show a model."""
    description: str
    input_schema: dict[str, Any]
    flaw: str = ""
    """Why it cannot be offered, if it cannot."""


@dataclass(frozen=True)
class Listing:
    tools: list[RemoteTool]
    instructions: str
    """What the server says of using its tools. It is outside text."""
    made_at: float
    """When the server gave it, as a Unix time."""
