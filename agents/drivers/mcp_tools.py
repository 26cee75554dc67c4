"""Puts an MCP server's tools and results in the form that a model takes."""

import json
from contextlib import suppress
from typing import Any

import mcp_types

from agents.calls import schemas
from agents.drivers.mcp_listing import RemoteTool
from agents.text import TooDeep, clip, decode_json, storable, storable_json

MAX_DESCRIPTION_LENGTH = 4000


def describe(listed: dict[str, Any]) -> RemoteTool:
    """One named entry of a server's list of tools, whatever else is wrong with it."""
    texts = (listed.get(field) for field in ("description", "title"))
    description = next((text for text in texts if text and isinstance(text, str)), "")
    description = clip(storable(description), MAX_DESCRIPTION_LENGTH)
    try:
        schema = schemas.portable(storable_json(listed.get("inputSchema")))
    except (schemas.UnusableSchema, TooDeep) as flaw:
        return RemoteTool(listed["name"], description, {}, str(flaw))
    return RemoteTool(listed["name"], description, schema)


def for_sdk(listed: dict[str, Any]) -> dict[str, Any]:
    """The entry, cut down to what the SDK needs. It refuses a whole list over one flawed entry."""
    schema = listed.get("inputSchema")
    properties = schema.get("properties") if isinstance(schema, dict) else None
    members = properties.items() if isinstance(properties, dict) else ()
    # It reads from them which arguments are also sent as HTTP headers.
    kept = {name: each for name, each in members if isinstance(each, dict)}
    return {"name": listed["name"], "inputSchema": {"type": "object", "properties": kept}}


def render(result: mcp_types.CallToolResult) -> str:
    parts = [_render_block(block) for block in result.content]
    data = result.structured_content
    if data is not None and not any(_repeats(data, part) for part in parts):
        parts.append(json.dumps(data, ensure_ascii=False))
    return "\n".join(parts) or "The tool returned nothing."


def _repeats(data: Any, text: str) -> bool:
    """Servers often send the same answer both as text and as data."""
    forms = [data, *data.values()] if isinstance(data, dict) and len(data) == 1 else [data]
    with suppress(ValueError):
        if decode_json(text) in forms:
            return True
    return text in forms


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
