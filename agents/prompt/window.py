"""Fits a conversation into a model's context window, without cutting what makes a run safe.

The system message and the task always go whole. The task is the latest user turns, apart from the
JSON of their events. To make room, `fit` first drops earlier turns, then shortens events and tool
results, and last drops the oldest tool calls made for the task.
"""

import json
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from agents.messages import Message, ToolCall
from agents.prompt import prompts
from agents.prompt.excerpt import excerpt
from agents.tools import Tool

LEFT_OUT = "[Earlier turns were left out to fit the context window.]"

PICTURE_TOKENS = 1600
"""About what providers count for a picture of the size that navi sends."""

_BYTES_PER_TOKEN = 3
_FRAMING = 8
_NOTE_ROOM = 22
_MOST_FOR_ANSWER = 8192
LEAST_OF_EVENT = 400
"""The tokens of each event that the model is sure to read."""
_LEAST_OF_STEP = 60
# An event and the newest tool results keep this many times the room of an older result.
_PRIORITY = 4

Turn = list[Message]
"""A message with the tool results that follow it."""


class WindowTooSmall(Exception):
    def __init__(self, window: int, kept: Sequence[Message], tools: Sequence[Tool]) -> None:
        system = estimate_prompt([message for message in kept if message.role == "system"])
        super().__init__(
            f"The model's window of {window:,} tokens is too small for what is never cut: about "
            f"{system:,} tokens of instructions, {estimate_prompt(kept) - system:,} of the task "
            f"and {estimate_prompt((), tools):,} of tools, with {window - room_in(window):,} kept "
            "for the answer. Shorten the instructions or the message, or use a larger window "
            "(NAVI_MODEL_CONTEXT)."
        )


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
    pictures = sum(len(message.pictures) for message in messages)
    return sum(estimate_tokens(text) + _FRAMING for text in texts) + pictures * PICTURE_TOKENS


def room_in(window: int) -> int:
    """The tokens that a prompt may take. The rest is kept for the answer."""
    return window - min(window // 5, _MOST_FOR_ANSWER)


def least_room(messages: Sequence[Message]) -> int:
    """The tokens that `fit` needs for these messages, however much it drops and shortens."""
    turns = _turns(messages)
    return _least([turns[index] for index in sorted(_staying(turns))]) + _NOTE_ROOM


def fit(messages: Sequence[Message], window: int, tools: Sequence[Tool] = ()) -> list[Message]:
    """The messages, made short enough to leave room for an answer. Raises WindowTooSmall."""
    room = room_in(window) - estimate_prompt((), tools)
    if estimate_prompt(messages) <= room:
        return list(messages)
    room -= _NOTE_ROOM
    turns = _drop_earlier(_turns(messages), room)
    staying = [turns[index] for index in _staying(turns)]
    for step in [turn for turn in turns if not any(turn is kept for kept in staying)]:
        if _least(turns) <= room:
            break
        turns.remove(step)
    if _least(turns) > room:
        raise WindowTooSmall(window, _shortened(turns, 0), tools)
    fitted = _shortened(turns, _largest_allowance(turns, room))
    if len(fitted) < len(messages):
        # Not a message of its own: some chat templates insist that roles alternate.
        first = next((i for i, message in enumerate(fitted) if message.role == "user"), 0)
        fitted[first] = replace(fitted[first], content=f"{LEFT_OUT}\n\n{fitted[first].content}")
    return fitted


def ends(text: str, tokens: int) -> tuple[str, str]:
    """As much of a long text's start and end as these tokens pay for."""
    half = len(text) // 2
    while half and (size := estimate_tokens(text[:half] + text[-half:])) > tokens:
        half = half * max(tokens, 0) // size
    return text[:half], text[len(text) - half :]


def start(text: str, tokens: int) -> str:
    """As much of a text's start as these tokens pay for."""
    text = text[: tokens * _BYTES_PER_TOKEN]
    while (size := estimate_tokens(text)) > tokens:
        text = text[: len(text) * tokens // size]
    return text


def _turns(messages: Sequence[Message]) -> list[Turn]:
    turns: list[Turn] = []
    for message in messages:
        if message.role == "tool" and turns:
            turns[-1].append(message)
        else:
            turns.append([message])
    return turns


def _task(turns: list[Turn]) -> range:
    """Where the latest user turns are. Events that are handled together are several in a row."""
    asks = [
        turn[0].role == "user" and not turn[0].content.startswith(prompts.REMINDER)
        for turn in turns
    ]
    start = stop = max((index + 1 for index, is_ask in enumerate(asks) if is_ask), default=0)
    while start and asks[start - 1]:
        start -= 1
    return range(start, stop)


def _staying(turns: list[Turn]) -> set[int]:
    """The turns that are never dropped: the system message, the task and the newest."""
    system = {index for index, turn in enumerate(turns) if turn[0].role == "system"}
    return {*system, *_task(turns), len(turns) - 1}


def _drop_earlier(turns: list[Turn], room: int) -> list[Turn]:
    """Drop turns from before the task, oldest first, until the rest fits whole."""
    size = sum(map(estimate_prompt, turns))
    system: list[Turn] = []
    start = _task(turns).start
    for index, turn in enumerate(turns[:start]):
        # What remains must open with a user turn, or some providers refuse it.
        if size <= room and turn[0].role == "user":
            return system + turns[index:]
        if turn[0].role == "system":
            system.append(turn)
        else:
            size -= estimate_prompt(turn)
    return system + turns[start:]


def _least(turns: list[Turn]) -> int:
    return _size(turns, 0)


def _largest_allowance(turns: list[Turn], room: int) -> int:
    return bisect_right(range(room + 1), room, key=lambda allowance: _size(turns, allowance)) - 1


def _limit(message: Message, *, allowance: int, is_newest: bool) -> int:
    """The most tokens for a message's event, or for each other text of it that may be cut."""
    if message.role == "user":
        return max(allowance * _PRIORITY, LEAST_OF_EVENT)
    return max(allowance * (_PRIORITY if is_newest else 1), _LEAST_OF_STEP)


def _cuttable(message: Message) -> list[str]:
    if message.role == "system":
        return []
    if message.role == "user":
        return [prompts.split_at_event(message.content)[1]]
    return [message.content, *(call.arguments for call in message.tool_calls)]


def _size(turns: list[Turn], allowance: int) -> int:
    """An upper bound on the tokens of `_shortened`, without doing its work."""
    size = 0
    for turn in turns:
        size += estimate_prompt(turn)
        for message in turn:
            limit = _limit(message, allowance=allowance, is_newest=turn is turns[-1])
            size -= sum(max(estimate_tokens(text) - limit, 0) for text in _cuttable(message))
    return size


def _shortened(turns: list[Turn], allowance: int) -> list[Message]:
    return [
        _shorten(message, _limit(message, allowance=allowance, is_newest=turn is turns[-1]))
        for turn in turns
        for message in turn
    ]


def _shorten(message: Message, tokens: int) -> Message:
    if all(estimate_tokens(text) <= tokens for text in _cuttable(message)):
        return message
    if message.role == "user":
        before, event, after = prompts.split_at_event(message.content)
        # Estimates of the parts are each rounded up, so their sum is a little off the whole's.
        return replace(message, content=before + _shorten_event(event, tokens - 2) + after)
    calls = tuple(_shorten_call(call, tokens) for call in message.tool_calls)
    return replace(message, content=cut_middle(message.content, tokens), tool_calls=calls)


def _shorten_event(event: str, tokens: int) -> str:
    """It stays valid JSON, and says what was cut."""
    try:
        value = json.loads(event)
    except ValueError:
        return cut_middle(event, tokens)  # a frame that a user typed or pasted
    length = len(event)
    while (size := estimate_tokens(event)) > tokens:
        length = min(length, len(event)) * tokens // size
        event = prompts.escaped(excerpt(value, length))
    return event


def _shorten_call(call: ToolCall, tokens: int) -> ToolCall:
    if estimate_tokens(call.arguments) <= tokens:
        return call
    return replace(call, arguments=json.dumps({"note": f"{len(call.arguments)} characters cut"}))


def cut_middle(text: str, tokens: int) -> str:
    """Both ends stay, since a log's news is at its end."""
    if estimate_tokens(text) <= tokens:
        return text
    head, tail = ends(text, tokens - _NOTE_ROOM)
    return f"{head}\n[… {len(text) - len(head) - len(tail)} characters cut …]\n{tail}"
