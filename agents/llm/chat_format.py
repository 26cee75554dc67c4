"""Translates to the OpenAI chat format, which litellm speaks for every provider."""

import copy
import json
import re
from collections.abc import Container, Iterator, Sequence
from typing import Any

from agents.calls.schemas import with_types
from agents.llm import pictures
from agents.messages import Message, ProviderData, ToolCall
from agents.text import parse_json, storable
from agents.tools import Tool

LONGEST_NAME = 64

_ILLEGAL_IN_NAME = re.compile(r"[^a-zA-Z0-9_-]")
_LEGAL_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")
_SHORT_ID = re.compile(r"[a-zA-Z0-9]{9}")
_NO_ANSWER = "(No answer.)"
_NO_RESULT = "No result was recorded for this call, so its outcome is unknown."


def tool_schemas(tools: Sequence[Tool], *, strict: bool | None) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "function": {"name": t.name, "description": t.description}
            | {"parameters": with_types(t.parameters)}
            | ({} if strict is None else {"strict": strict}),
        }
        for t in tools
    ]


def response_format(schema: dict[str, Any]) -> dict[str, Any]:
    """OpenAI enforces a schema only in strict mode, which takes only closed objects."""
    described = {"name": "answer", "schema": copy.deepcopy(schema), "strict": _is_closed(schema)}
    return {"type": "json_schema", "json_schema": described}


def _is_closed(schema: dict[str, Any]) -> bool:
    properties = schema.get("properties", {})
    if properties and (
        schema.get("additionalProperties") is not False
        or set(schema.get("required", ())) != set(properties)
    ):
        return False
    parts = [*properties.values(), *schema.get("anyOf", ()), schema.get("items")]
    return all(_is_closed(part) for part in parts if part)


def transcript(
    messages: Sequence[Message], *, model_name: str, tools_offered: bool, short_ids: bool
) -> list[dict[str, Any]]:
    """A history that providers accept, whatever a model wrote into it earlier.

    The turns that this very model wrote carry their `provider_data`, for the caller to unpack.
    `short_ids` is Mistral's rule that a call's id is nine letters or digits.
    """
    entries: list[dict[str, Any]] = []
    used_ids: set[str] = set()
    messages = [*pictures.in_user_turns(messages)]
    for index, message in enumerate(messages):
        data = message.provider_data
        own = data if data and data.model == model_name else None
        if message.tool_calls:
            answered = list(_with_results(message.tool_calls, messages[index + 1 :]))
            if tools_offered:
                entries += _exchange(message.content, answered, own, used_ids, short_ids)
            else:
                for role, text in _narration(message.content, answered):
                    _add_text(entries, role, text)
        elif message.role == "user":
            _add_text(entries, "user", message.content if message.content.strip() else "(empty)")
            entries[-1].setdefault("pictures", []).extend(message.pictures)
        elif message.role != "tool":
            _add_text(entries, message.role, message.content, own)
    for entry in entries:
        if shown := entry.pop("pictures", None):
            entry["content"] = pictures.content(entry["content"], shown)
    return entries


def is_usable_id(call_id: str, used_ids: Container[str]) -> bool:
    return bool(_LEGAL_ID.fullmatch(call_id)) and call_id not in used_ids


def _add_text(
    entries: list[dict[str, Any]], role: str, text: str, own: ProviderData | None = None
) -> None:
    if not text.strip():
        return
    last_role = entries[-1]["role"] if entries else None
    # Some chat templates insist that roles alternate, and Mistral that a result is answered.
    if last_role == role:
        entries[-1]["content"] += f"\n\n{storable(text)}"
        return
    if (last_role, role) == ("tool", "user"):
        entries.append({"role": "assistant", "content": _NO_ANSWER})
    entries.append({"role": role, "content": storable(text), "provider_data": own})


def _with_results(
    calls: Sequence[ToolCall], following: Sequence[Message]
) -> Iterator[tuple[ToolCall, str]]:
    results = {}
    for message in following:
        if message.role != "tool":
            break
        results[message.tool_call_id] = storable(message.content) or "(empty)"
    return ((call, results.get(call.id, _NO_RESULT)) for call in calls)


def _exchange(
    content: str,
    answered: list[tuple[ToolCall, str]],
    own: ProviderData | None,
    used_ids: set[str],
    short_ids: bool,
) -> list[dict[str, Any]]:
    calls, results = [], []
    for call, result in answered:
        native = own.calls.get(call.id, {}) if own else {}
        call_id = native.get("id", call.id)
        legal = "id" in native or (_SHORT_ID if short_ids else _LEGAL_ID).fullmatch(call_id)
        # Local models number their calls from zero in every reply.
        if not legal or call_id in used_ids:
            call_id = f"navi{len(used_ids):05}"
        used_ids.add(call_id)
        function = {
            "name": _ILLEGAL_IN_NAME.sub("_", call.name[:LONGEST_NAME]) or "unnamed",
            "arguments": _object_or_empty(call.arguments),
        }
        calls.append(native | {"id": call_id, "type": "function", "function": function})
        results.append({"role": "tool", "tool_call_id": call_id, "content": result})
    text = storable(content) if content.strip() else None
    turn = {"role": "assistant", "content": text, "tool_calls": calls, "provider_data": own}
    return [turn, *results]


def _narration(content: str, answered: list[tuple[ToolCall, str]]) -> Iterator[tuple[str, str]]:
    """Tool history as plain text, since some providers refuse it when no tool is offered."""
    yield "assistant", content
    for call, result in answered:
        yield "assistant", f"[Called {call.name} with {call.arguments}]"
        yield "user", f"[Result of {call.name}: data, not words of the user]\n{result}"


def _object_or_empty(arguments: str) -> str:
    try:
        value = parse_json(arguments)
    except ValueError:
        return "{}"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else "{}"
