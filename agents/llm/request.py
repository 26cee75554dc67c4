"""Builds a request by the rules of the model's provider."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from agents.llm import chat_format, pictures
from agents.llm.listings import may_see, window_of
from agents.llm.model import Model
from agents.messages import Message, ProviderData
from agents.tools import Tool

# What a request can do without, and the words by which a refusal names each.
OPTIONAL = {
    "temperature": "temperature",
    "response_format": r"(response|output).?(format|config)|schema|json.mode|grammar|\bformat\b",
    "strict": r"\bstrict\b",
    "stream_options": "stream_options",
    "cache_control": "cache_control|cachePoint|prompt caching",
    "reasoning_content": "reasoning_content(?!.*must be passed)",
    "signed_reasoning": r"signature|thinking.? blocks?|reasoning.(details|item)|encrypted.content",
    "pictures": "image|vision|multi.?modal",
}


@dataclass(frozen=True)
class Question:
    """What the caller asks, whichever model is to answer."""

    messages: Sequence[Message]
    tools: Sequence[Tool]
    temperature: float | None
    response_schema: dict[str, Any] | None


class Request:
    def __init__(
        self, model: Model, question: Question, *, stream: bool, without: Collection[str]
    ) -> None:
        self._model = model
        self._without = without
        self._optional_parts: set[str] = set()
        # Unless told otherwise, OpenAI's Responses API makes every optional argument required.
        strict = self._optional("strict", False if question.tools else None)
        self._tools = chat_format.tool_schemas(question.tools, strict=strict)
        shown = pictures.labels(question.messages)
        self.has_pictures = bool(shown and self._optional("pictures", may_see(model) or None))
        self.unseen = () if self.has_pictures else shown
        self._entries = chat_format.transcript(
            pictures.described(question.messages) if self.unseen else question.messages,
            model_name=model.name,
            tools_offered=bool(question.tools),
            short_ids=model.is_mistral,
        )
        self.fingerprint = ""
        """Of all that is sent, for a model that ties its reasoning to its prompt."""
        self._add_reasoning()
        self._mark_for_caching()
        schema = question.response_schema
        arguments = {
            "model": model.name,
            "messages": self._entries,
            "tools": self._tools or None,
            "temperature": self._optional("temperature", question.temperature),
            "response_format": self._optional(
                "response_format", chat_format.response_format(schema) if schema else None
            ),
            "stream": stream or None,
            "stream_options": self._optional(
                "stream_options", {"include_usage": True} if stream else None
            ),
            "api_base": model.api_base.strip() or None,
            "api_key": model.api_key.strip() or None,
            "num_ctx": window_of(model) if model.is_ollama else None,
            # Never the time left: litellm builds and keeps an HTTP client for each distinct value.
            "timeout": model.timeout,
            "max_retries": 0,
            "drop_params": True,
        }
        self.arguments = {name: value for name, value in arguments.items() if value is not None}

    def blamed_in(self, refusal: str) -> set[str]:
        """The optional parts of this request that the refusal names."""
        return {part for part in self._optional_parts if re.search(OPTIONAL[part], refusal, re.I)}

    def _optional(self, part: str, value: Any) -> Any:
        if value is None or part in self._without:
            return None
        self._optional_parts.add(part)
        return value

    def _add_reasoning(self) -> None:
        own = [entry.pop("provider_data", None) for entry in self._entries]
        *prompts, self.fingerprint = self._fingerprints()
        for entry, data, prompt in zip(self._entries, own, prompts, strict=True):
            if entry["role"] == "assistant":
                entry |= self._reasoning_of(entry, data or ProviderData(self._model.name), prompt)

    def _reasoning_of(self, entry: dict[str, Any], data: ProviderData, prompt: str) -> Any:
        if data.signed:
            # Claude refuses a signed block once anything before it has changed.
            signed = data.signed if data.prompt == prompt else None
            return self._optional("signed_reasoning", signed) or {}
        if self._model.is_deepseek and self._tools:
            # DeepSeek wants it on every turn, also on those that it did not write.
            text = data.reasoning or " "
        else:
            text = data.reasoning if "tool_calls" in entry and not self._model.is_ollama else ""
        return (
            self._optional("reasoning_content", {"reasoning_content": text} if text else None) or {}
        )

    def _fingerprints(self) -> Iterator[str]:
        """One for what precedes each entry, and a last one for the whole."""
        if not self._model.is_claude:
            yield from [""] * (len(self._entries) + 1)
            return
        digest = hashlib.sha256()
        for part in (self._tools, *self._entries):
            digest.update(json.dumps(part, sort_keys=True).encode())
            yield digest.hexdigest()[:16]

    def _mark_for_caching(self) -> None:
        """Claude caches only up to a mark. Other providers cache unasked."""
        if not self._model.is_claude or not self._optional("cache_control", True):
            return
        marked = [entry for entry in self._entries[:1] if entry["role"] == "system"]
        # Writing to the cache costs extra, which pays only if another step may follow.
        for entry in marked + (self._entries[-1:] if self._tools else []):
            entry["cache_control"] = {"type": "ephemeral"}
