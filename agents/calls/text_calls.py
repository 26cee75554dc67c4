"""Recognises tool calls that a model wrote as text, because its server did not parse them."""

import json
import re
from collections.abc import Collection
from typing import Any

from agents.messages import ToolCall, new_call_id
from agents.text import storable

# What the chat templates of Qwen, Granite, Hermes, Mistral, Llama and Phi put around a call.
_MARKER = r"</?\|?(?:tool_calls?|function_call|python_tag|eom_id)\|?>|\[TOOL_CALLS\]"
_PADDING = re.compile(rf"(?:\s|[,;]|{_MARKER}|```(?:json|tool_call)?)*")
# Llama's <function=notify>{...}</function>, and Mistral's [TOOL_CALLS]notify[ARGS]{...}.
_NAME_FIRST = re.compile(r"<function=([\w.-]+)>\s*|([\w.-]+)\[ARGS\]\s*")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_ARGUMENT_KEYS = ("arguments", "parameters", "args")
# Small models put raw line breaks into strings.
_DECODER = json.JSONDecoder(strict=False)


def parse(text: str, offered: Collection[str]) -> tuple[ToolCall, ...]:
    """The calls, if the text is nothing but calls of offered tools.

    A call amid other words may be an example, or a quotation from an event, so it is never made.
    """
    if not offered:
        return ()
    try:
        calls = tuple(map(_call, _values(text)))
    except (ValueError, RecursionError):
        return ()
    return calls if all(call.name in offered for call in calls) else ()


def is_near_miss(text: str, offered: Collection[str]) -> bool:
    """Does text that `parse` does not take read as an attempt to call a tool?"""
    if not offered:
        return False
    names = "|".join(map(re.escape, offered))
    json_call = rf"""["'](?:name|tool|function)["']\s*:\s*["'](?:{names})["']"""
    any_json_call = r"""\{\s*"name"\s*:\s*"[^"]*"\s*,\s*"(?:arguments|parameters)"\s*:"""
    attempt = rf"{_MARKER}|<function=|{json_call}|{any_json_call}|^[^\w\n]*(?:{names})\s*[({{]"
    # Code that is quoted amid an explanation is no attempt, unless the reply ends with it.
    prose = text if text.rstrip().endswith("```") else _CODE.sub("", text)
    return bool(re.search(attempt, prose, re.MULTILINE))


def _values(text: str) -> list[Any]:
    values, position = [], _skip_padding(text, 0)
    while position < len(text):
        named = _NAME_FIRST.match(text, position)
        value, position = _DECODER.raw_decode(text, named.end() if named else position)
        if named:
            value = {"name": named[1] or named[2], "arguments": value}
            position += len("</function>") * text.startswith("</function>", position)
        values += value if isinstance(value, list) else [value]
        position = _skip_padding(text, position)
    return values


def _skip_padding(text: str, position: int) -> int:
    padding = _PADDING.match(text, position)
    return padding.end() if padding else position


def _call(value: Any) -> ToolCall:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict) or value.keys() - {"name", "id", "type", *_ARGUMENT_KEYS}:
        raise ValueError("not a call")
    arguments: Any = next((value[key] for key in _ARGUMENT_KEYS if key in value), {})
    if isinstance(arguments, str):
        arguments = _DECODER.decode(arguments)
    if not isinstance(arguments, dict) or not isinstance(value.get("name"), str):
        raise ValueError("not a call")
    return ToolCall(
        new_call_id(), value["name"], storable(json.dumps(arguments, ensure_ascii=False))
    )
