"""Fits a conversation into a model's context window."""

import json
from collections.abc import Sequence
from dataclasses import replace

from agents.messages import Message, ToolCall
from agents.tools import Tool

LEFT_OUT = "[Earlier turns were left out to fit the context window.]"

_BYTES_PER_TOKEN = 3
_FRAMING = 8
_MOST_FOR_ANSWER = 8192
_SHORTEST = 40

Turn = list[Message]
"""A message with the tool results that follow it."""


def estimate_tokens(text: str) -> int:
    """On the high side: three ASCII characters a token, two bytes a token for the rest."""
    if text.isascii():
        return -(-len(text) // _BYTES_PER_TOKEN)
    plain = len(text.encode("ascii", "ignore"))
    other = len(text.encode("utf-8", "surrogatepass")) - plain
    return -(-plain // _BYTES_PER_TOKEN) + -(-other // 2)


def estimate_prompt(messages: Sequence[Message], tools: Sequence[Tool] = ()) -> int:
    texts = [message.content for message in messages]
    texts += [c.id + c.name + c.arguments for message in messages for c in message.tool_calls]
    texts += [tool.name + tool.description + json.dumps(tool.parameters) for tool in tools]
    return sum(estimate_tokens(text) + _FRAMING for text in texts)


def fit(messages: Sequence[Message], window: int, tools: Sequence[Tool] = ()) -> list[Message]:
    """Drop the oldest turns, then shorten what is left, until there is room for an answer.

    The system message, the latest user turns and the newest turn always stay.
    """
    room = window - min(window // 5, _MOST_FOR_ANSWER) - estimate_prompt((), tools)
    if estimate_prompt(messages) <= room:
        return list(messages)
    room -= estimate_tokens(LEFT_OUT) + 1
    kept = _drop_oldest(_turns(messages), room)
    fitted = _shorten_longest(kept, room)
    if len(kept) < len(messages):
        # Not a message of its own: some chat templates insist that roles alternate.
        first = next((i for i, message in enumerate(fitted) if message.role == "user"), 0)
        fitted[first] = replace(fitted[first], content=f"{LEFT_OUT}\n\n{fitted[first].content}")
    return fitted


def _turns(messages: Sequence[Message]) -> list[Turn]:
    turns: list[Turn] = []
    for message in messages:
        if message.role == "tool" and turns:
            turns[-1].append(message)
        else:
            turns.append([message])
    return turns


def _drop_oldest(turns: list[Turn], room: int) -> list[Message]:
    roles = [turn[0].role for turn in turns]
    latest_user = max((i for i, role in enumerate(roles) if role == "user"), default=-1)
    # Events that are handled together are user turns in a row.
    first_asked = latest_user
    while first_asked > 0 and roles[first_asked - 1] == "user":
        first_asked -= 1
    staying = {*range(first_asked, latest_user + 1), len(turns) - 1}
    size = sum(estimate_prompt(turn) for turn in turns)
    kept: list[Message] = []
    dropping = True
    for index, turn in enumerate(turns):
        # What remains must open with a user turn, or some providers refuse it.
        if size <= room and (roles[index] == "user" or index > latest_user):
            dropping = False
        if dropping and roles[index] != "system" and index not in staying:
            size -= estimate_prompt(turn)
        else:
            kept += turn
    return kept


def _shorten_longest(messages: list[Message], room: int) -> list[Message]:
    texts = [m.content for m in messages] + [c.arguments for m in messages for c in m.tool_calls]
    sizes = sorted(map(estimate_tokens, texts))
    room -= estimate_prompt(messages) - sum(sizes)
    for done, size in enumerate(sizes):
        share = room // (len(sizes) - done)
        if size > share:
            return [_shorten(message, max(share, _SHORTEST)) for message in messages]
        room -= size
    return messages


def _shorten(message: Message, tokens: int) -> Message:
    calls = tuple(_shorten_call(call, tokens) for call in message.tool_calls)
    return replace(message, content=_cut_middle(message.content, tokens), tool_calls=calls)


def _shorten_call(call: ToolCall, tokens: int) -> ToolCall:
    if estimate_tokens(call.arguments) <= tokens:
        return call
    return replace(call, arguments=json.dumps({"note": f"{len(call.arguments)} characters cut"}))


def _cut_middle(text: str, tokens: int) -> str:
    """Both ends stay: a log's news is at its end, and so is the close of an event's frame."""
    shortened, half = text, len(text) // 2
    while half and (size := estimate_tokens(shortened)) > tokens:
        half = half * tokens // size
        note = f"\n[… {len(text) - 2 * half} characters cut …]\n"
        shortened = text[:half] + note + text[len(text) - half :]
    return shortened
