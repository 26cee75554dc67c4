"""Puts an MCP server's tools and results in the form that a model takes."""

import json
from dataclasses import dataclass
from typing import Any

import jsonschema
import mcp_types

from agents.text import clip, storable, storable_json

MAX_DESCRIPTION_LENGTH = 4000


@dataclass(frozen=True)
class RemoteTool:
    name: str
    """The server's own name for it. `tool_name` makes the one to show a model."""
    description: str
    input_schema: dict[str, Any]


def describe(tool: mcp_types.Tool) -> RemoteTool:
    description = tool.description or tool.title or ""
    schema = storable_json({"properties": {}, **tool.input_schema})
    # Arguments are checked by draft 2020-12, whatever draft the server names.
    schema.pop("$schema", None)
    try:
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError:
        # One invalid schema can make a provider refuse the whole request, so it goes as prose.
        description += f"\nArguments: {json.dumps(schema, ensure_ascii=False)}"
        schema = {"type": "object", "properties": {}}
    return RemoteTool(tool.name, clip(storable(description), MAX_DESCRIPTION_LENGTH), schema)


def render(result: mcp_types.CallToolResult) -> str:
    parts = [_render_block(block) for block in result.content]
    has_text = any(isinstance(block, mcp_types.TextContent) for block in result.content)
    if result.structured_content is not None and not has_text:
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return "\n".join(parts) or "The tool returned nothing."


def _render_block(block: mcp_types.ContentBlock) -> str:
    match block:
        case mcp_types.TextContent():
            return block.text
        case mcp_types.ResourceLink():
            return f"[link to {block.name}: {block.uri}]"
        case mcp_types.EmbeddedResource(resource=mcp_types.TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
        case mcp_types.EmbeddedResource():
            return f"[binary content of {block.resource.uri}, not shown]"
    return f"[{block.mime_type} content, not shown]"
