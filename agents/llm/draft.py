"""Puts a reply together, from one whole message or from a stream's deltas."""

import re
from dataclasses import dataclass, field
from typing import Any

from agents.llm.chat_format import LONGEST_NAME, is_usable_id
from agents.llm.model_errors import Cause, ModelError
from agents.messages import ToolCall, new_call_id
from agents.text import clip, storable, storable_json

# Finish reasons in lower case, as litellm or the provider names them. Any other is a failure.
_COMPLETE = {"stop", "tool_calls", "function_call", "end_turn", "stop_sequence", "tool_use"}
_COMPLETE |= {"tool_call", "complete", "eos", "eos_token"}
_CUT_OFF = {"length", "content_filter"}

_THINK_TAGS = ("<think>", "<thinking>")
_THOUGHT = re.compile(r"\A\s*<think(?:ing)?>(.*?)</think(?:ing)?>", re.DOTALL)
_LONGEST_NATIVE_ID = 200


@dataclass
class _DraftCall:
    id: str = ""
    name: str = ""
    arguments: str = ""
    signatures: dict[str, Any] = field(default_factory=dict)


@dataclass
class Draft:
    content: str = ""
    """The answer, without the model's reasoning."""
    reasoning: str = ""
    usage: Any = None
    endings: set[str] = field(default_factory=set)
    """Each name that was given to its finish reason."""
    _opening: str = ""
    """Text that is held back while it may be reasoning in think tags."""
    _half_pair: str = ""
    _calls: list[_DraftCall] = field(default_factory=list)
    _open_calls: dict[int, _DraftCall] = field(default_factory=dict)
    _signed: dict[str, list[Any]] = field(default_factory=dict)

    def add(self, part: Any) -> str:
        """Take in a message or a delta, and return the text that it adds to the answer."""
        for fragment in part.tool_calls or ():
            self._add_call(fragment)
        self._add_reasoning(part)
        text = self._half_pair + (part.content or "")
        self._half_pair = text[-1] if "\ud800" <= text[-1:] <= "\udbff" else ""
        text = _mend(text.removesuffix(self._half_pair))
        if not self.content:
            text = self._past_thinking(text)
        self.content += text
        return text

    def note_ending(self, choice: Any) -> None:
        """litellm calls a reason that it does not know "stop", and keeps the provider's aside."""
        native = _extras(choice).get("native_finish_reason")
        self.endings.update(str(reason) for reason in (choice.finish_reason, native) if reason)

    def check_ending(self) -> None:
        if "<think" not in self._opening:
            self.content += self._opening
        failures = sorted(reason for reason in self.endings if reason.lower() not in _COMPLETE)
        if failures and not self.cut_off:
            message = f"The model's answer ended with “{clip(storable(failures[0]), 60)}”."
            raise ModelError(message, cause=Cause.BAD_ANSWER)

    @property
    def cut_off(self) -> bool:
        return bool(self.endings & _CUT_OFF)

    @property
    def written(self) -> str:
        """All that the model has generated, for an estimate of its tokens."""
        calls = (call.name + call.arguments for call in self._calls)
        return "".join([self.reasoning, self._opening, self.content, *calls])

    def tool_calls(self) -> tuple[tuple[ToolCall, ...], dict[str, dict[str, Any]]]:
        """The calls, and by their ids whatever else the provider will want back with each."""
        calls: dict[str, ToolCall] = {}
        native = {}
        for call in self._calls:
            # litellm appends Gemini's signature to the id, and gives it separately too.
            given = call.id.partition("__thought__")[0]
            call_id = given if is_usable_id(given, calls) else new_call_id()
            name = _mend(call.name).strip()[:LONGEST_NAME]
            calls[call_id] = ToolCall(call_id, name, _mend(call.arguments))
            keeps_id = given != call_id and 0 < len(given) <= _LONGEST_NATIVE_ID
            if fields := call.signatures | ({"id": given} if keeps_id else {}):
                native[call_id] = storable_json(fields)
        return tuple(calls.values()), native

    def signed_reasoning(self) -> dict[str, Any]:
        """The fields of the message that must go back exactly as they came."""
        fields: dict[str, Any] = dict(self._signed)
        blocks = fields.pop("thinking_blocks", ())
        if signed := [block for block in blocks if block.get("signature") or block.get("data")]:
            fields["thinking_blocks"] = signed
        if signatures := fields.pop("thought_signatures", None):
            fields["provider_specific_fields"] = {"thought_signatures": signatures}
        return dict(storable_json(fields))

    def _past_thinking(self, text: str) -> str:
        self._opening += text
        if ">" in text and (thought := _THOUGHT.match(self._opening)):
            self.reasoning += thought[1]
            self._opening = self._opening[thought.end() :]
        start = self._opening.lstrip()
        if any(start.startswith(tag) or tag.startswith(start) for tag in _THINK_TAGS):
            return ""
        text, self._opening = self._opening.lstrip("\r\n"), ""
        return text

    def _add_reasoning(self, part: Any) -> None:
        # Read from the instance: asking pydantic for an attribute that is absent is slow.
        fields = _extras(part) | vars(part) | (part.model_extra or {})
        self.reasoning += _mend(fields.get("reasoning_content") or "")
        for name in ("thinking_blocks", "reasoning_details"):
            for piece in fields.get(name) or ():
                _join(self._signed.setdefault(name, []), dict(piece))
        for name in ("reasoning_items", "thought_signatures"):
            if fields.get(name):
                self._signed.setdefault(name, []).extend(fields[name])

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
        for name in ("provider_specific_fields", "extra_content"):
            if value := getattr(fragment, name, None):
                call.signatures[name] = value


def _extras(part: Any) -> dict[str, Any]:
    return getattr(part, "provider_specific_fields", None) or {}


def _join(blocks: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """A streamed block of reasoning comes as pieces of text, and then its signature."""
    last = blocks[-1] if blocks else {}
    same_block = all(last.get(key) == piece.get(key) for key in ("type", "index"))
    if not (last and same_block) or last.get("signature") or last.get("data"):
        blocks.append(piece)
        return
    for key, value in piece.items():
        if key in ("thinking", "text", "summary"):
            last[key] = (last.get(key) or "") + (value or "")
        elif value:
            last[key] = value


def _mend(text: str) -> str:
    """Rejoin surrogate pairs that arrived in halves."""
    return storable(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
