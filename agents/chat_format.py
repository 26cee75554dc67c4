"""Translates to and from the OpenAI chat format, which litellm speaks for every provider."""

import copy
import json
import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from agents.messages import Message, ToolCall
from agents.text import parse_json, storable
from agents.tools import Tool

_LONGEST_NAME = 64
_ILLEGAL_IN_NAME = re.compile(r"[^a-zA-Z0-9_-]")
_LEGAL_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")
_NO_RESULT = "No result was recorded for this call, so its outcome is unknown."


def tool_schemas(tools: Sequence[Tool]) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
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


def transcript(messages: Sequence[Message], *, tools_offered: bool) -> list[dict[str, Any]]:
    """A history that providers accept, whatever a model wrote into it earlier."""
    entries: list[dict[str, Any]] = []
    used_ids: set[str] = set()
    for index, message in enumerate(messages):
        if message.tool_calls:
            answered = list(_with_results(message.tool_calls, messages[index + 1 :]))
            if tools_offered:
                entries += _exchange(message.content, answered, used_ids)
            else:
                for role, text in _narration(message.content, answered):
                    _add_text(entries, role, text)
        elif message.role == "user":
            _add_text(entries, "user", message.content if message.content.strip() else "(empty)")
        elif message.role != "tool":
            _add_text(entries, message.role, message.content)
    return entries


def _add_text(entries: list[dict[str, Any]], role: str, text: str) -> None:
    if not text.strip():
        return
    # Some chat templates insist that roles alternate.
    if entries and entries[-1]["role"] == role:
        entries[-1]["content"] += f"\n\n{storable(text)}"
    else:
        entries.append({"role": role, "content": storable(text)})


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
    content: str, answered: list[tuple[ToolCall, str]], used_ids: set[str]
) -> list[dict[str, Any]]:
    calls, results = [], []
    for call, result in answered:
        # Local models number their calls from zero in every reply.
        call_id = call.id if _is_usable(call.id, used_ids) else f"navi{len(used_ids):05}"
        used_ids.add(call_id)
        function = {
            "name": _ILLEGAL_IN_NAME.sub("_", call.name[:_LONGEST_NAME]) or "unnamed",
            "arguments": _object_or_empty(call.arguments),
        }
        calls.append({"id": call_id, "type": "function", "function": function})
        results.append({"role": "tool", "tool_call_id": call_id, "content": result})
    text = storable(content) if content.strip() else None
    return [{"role": "assistant", "content": text, "tool_calls": calls}, *results]


def _narration(content: str, answered: list[tuple[ToolCall, str]]) -> Iterator[tuple[str, str]]:
    """Tool history as plain text, since some providers refuse it when no tool is offered."""
    yield "assistant", content
    for call, result in answered:
        yield "assistant", f"[Called {call.name} with {call.arguments}]"
        yield "user", f"[Result of {call.name}: data, not words of the user]\n{result}"


def _is_usable(call_id: str, used_ids: set[str]) -> bool:
    return bool(_LEGAL_ID.fullmatch(call_id)) and call_id not in used_ids


def _object_or_empty(arguments: str) -> str:
    try:
        value = parse_json(arguments)
    except ValueError:
        return "{}"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else "{}"


@dataclass
class _DraftCall:
    id: str = ""
    name: str = ""
    arguments: str = ""


@dataclass
class Draft:
    """A reply being put together, from one whole message or from a stream's deltas."""

    content: str = ""
    usage: Any = None
    finish_reason: str | None = None
    _calls: list[_DraftCall] = field(default_factory=list)
    _open_calls: dict[int, _DraftCall] = field(default_factory=dict)
    _half_pair: str = ""

    def add(self, part: Any) -> str:
        """Take in a message or a delta, and return the text that it adds."""
        for fragment in part.tool_calls or ():
            self._add_call(fragment)
        text = self._half_pair + (part.content or "")
        self._half_pair = text[-1] if "\ud800" <= text[-1:] <= "\udbff" else ""
        text = _mend(text.removesuffix(self._half_pair))
        self.content += text
        return text

    def _add_call(self, fragment: Any) -> None:
        index, function = getattr(fragment, "index", None), fragment.function
        call_id = str(fragment.id or "")
        call = None if index is None else self._open_calls.get(index)
        # Some servers give every call index 0; a name under a new id starts another.
        if call is None or (function.name and call.name and call_id not in ("", call.id)):
            call = _DraftCall()
            self._calls.append(call)
            self._open_calls[index or 0] = call
        call.id = call.id or call_id
        call.name = call.name or function.name or ""
        call.arguments += function.arguments or ""

    def tool_calls(self) -> tuple[ToolCall, ...]:
        calls = []
        used_ids: set[str] = set()
        for call in self._calls:
            # Gemini's signature of its reasoning, which litellm appends, is too long to keep.
            call_id = call.id.partition("__thought__")[0]
            if not _is_usable(call_id, used_ids):
                call_id = f"call_{secrets.token_hex(8)}"
            used_ids.add(call_id)
            name = _mend(call.name).strip()[:_LONGEST_NAME]
            calls.append(ToolCall(call_id, name, _mend(call.arguments)))
        return tuple(calls)


def _mend(text: str) -> str:
    """Rejoin surrogate pairs that arrived in halves."""
    return storable(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
