"""Asks a model for one reply, and adapts the request to what the model refuses."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from agents.calls import text_calls
from agents.llm.draft import Draft
from agents.llm.exchange import Exchange
from agents.llm.library import load
from agents.llm.listings import list_ollama_model, price, window_of
from agents.llm.model import Model
from agents.llm.model_errors import Cause, ModelError
from agents.llm.request import Question, Request
from agents.messages import FailedCall, Message, ProviderData, Reply, Usage
from agents.prompt import window
from agents.tools import Tool

_MOST_TOKENS = 100_000_000
_MOST_OVERFLOWS = 4
_SLOW_FOR_SECONDS = 3600

# What this process has learned about each model.
_refused: dict[Model, set[str]] = defaultdict(set)
_slow_until: dict[Model, float] = {}


def complete(
    model: Model,
    messages: Sequence[Message],
    *,
    tools: Sequence[Tool] = (),
    temperature: float | None = None,
    response_schema: dict[str, Any] | None = None,
    on_text: Callable[[str], None] | None = None,
    on_silence: Callable[[], None] | None = None,
    on_failure: Callable[[FailedCall], None] | None = None,
    timeout: float | None = None,
) -> Reply:
    """Raise ModelError unless a whole reply comes within `timeout` seconds.

    `response_schema`, a JSON Schema, constrains the reply's text where the provider can. Where it
    cannot, the reply is free text, so the prompt must describe the format too.

    `on_text` makes it stream. It is called in this thread, and what it raises passes through.
    `on_silence` is called in the same way, twice a second while no text comes.
    `on_failure` is told what the call has cost if it ends in any exception.
    """
    load()
    if timeout is not None and timeout <= 0:
        raise ModelError("No time was left to ask the model.", cause=Cause.BAD_ANSWER)
    if model.is_ollama:
        list_ollama_model(model.name)
    try:
        fitted = window.fit(messages, window_of(model), tools)
    except window.WindowTooSmall as error:
        raise ModelError(str(error), permanent=True) from None
    call = _Call(model, Question(fitted, tools, temperature, response_schema))
    try:
        return call.make(messages, on_text, on_silence, timeout)
    except BaseException as error:
        if on_failure:
            on_failure(call.failure(error))
        raise


class _Call:
    def __init__(self, model: Model, question: Question) -> None:
        self._model = model
        self._question = question
        self._draft = Draft()
        self._started = time.monotonic()
        self._without = set(_refused[model])
        self._overflows = 0

    def make(
        self,
        history: Sequence[Message],
        on_text: Callable[[str], None] | None,
        on_silence: Callable[[], None] | None,
        timeout: float | None,
    ) -> Reply:
        deadline = None if timeout is None else self._started + timeout
        # An answer that is not streamed is silent until it is whole, so a slow model would time
        # out for that alone. Streaming costs several times the CPU, so only those stream unasked.
        stream = bool(on_text) or self._started < _slow_until.get(self._model, 0)
        while True:
            request = Request(self._model, self._question, stream=stream, without=self._without)
            self._draft = Draft()
            try:
                Exchange(request.arguments, self._draft).wait(deadline, on_text, on_silence)
            except ModelError as error:
                if error.cause is Cause.TIMEOUT:
                    self._note_slowness()
                if self._draft.written or not self._adapt(request, error, history):
                    raise
            else:
                if time.monotonic() - self._started > self._model.timeout:
                    self._note_slowness()
                # A refused signature or picture may be a fault of one conversation alone.
                _refused[self._model] |= self._without - {"signed_reasoning", "pictures"}
                return self._reply(request)

    def failure(self, error: BaseException) -> FailedCall:
        known = isinstance(error, ModelError)
        billed = not isinstance(error, ModelError) or error.may_be_billed or self._draft.written
        seconds = time.monotonic() - self._started
        usage = self._usage() if billed else Usage(self._model.name, 0, 0, None, seconds)
        return FailedCall(usage, str(error) if known else "The call was stopped.")

    def _note_slowness(self) -> None:
        _slow_until[self._model] = time.monotonic() + _SLOW_FOR_SECONDS

    def _adapt(self, request: Request, error: ModelError, history: Sequence[Message]) -> bool:
        """Change the question so that it may be accepted. False if there is no way to."""
        if error.cause is not Cause.OVERFLOW:
            blamed = request.blamed_in(str(error))
            if not blamed and request.has_pictures and error.cause is Cause.REFUSED:
                blamed = {"pictures"}  # A server that takes only text may complain of the format.
            self._without |= blamed
            return bool(blamed)
        self._overflows += 1
        sent, tools = self._question.messages, self._question.tools
        size = window.estimate_prompt(sent, tools)
        try:
            shorter = window.fit(history, size * 3 // 4, tools)
        except window.WindowTooSmall:
            return False
        self._question = replace(self._question, messages=shorter)
        return self._overflows <= _MOST_OVERFLOWS and window.estimate_prompt(shorter, tools) < size

    def _reply(self, request: Request) -> Reply:
        draft, names = self._draft, [tool.name for tool in self._question.tools]
        content, (calls, native_calls) = draft.content, draft.tool_calls()
        if not (calls or draft.cut_off) and (calls := text_calls.parse(content, names)):
            content = ""
        signed = draft.signed_reasoning()
        reasoning = "" if signed else draft.reasoning
        data = ProviderData(self._model.name, reasoning, signed, native_calls, request.fingerprint)
        return Reply(
            content,
            calls,
            self._usage(),
            cut_off=draft.cut_off,
            miswritten_call=not calls and text_calls.is_near_miss(content, names),
            provider_data=data if reasoning or signed or native_calls else None,
            unseen=request.unseen,
        )

    def _usage(self) -> Usage:
        reported, question = self._draft.usage, self._question
        counts = _count(reported, "prompt_tokens"), _count(reported, "completion_tokens")
        read = counts[0] or window.estimate_prompt(question.messages, question.tools)
        written = counts[1] or window.estimate_tokens(self._draft.written)
        details = getattr(reported, "prompt_tokens_details", None)
        cost = price(
            self._model,
            read,
            written,
            cached_tokens=_count(details, "cached_tokens"),
            cache_write_tokens=_count(details, "cache_write_tokens"),
        )
        seconds = time.monotonic() - self._started
        return Usage(self._model.name, read, written, cost, seconds, estimated=not all(counts))


def _count(usage: Any, name: str) -> int:
    tokens = getattr(usage, name, None)
    return tokens if isinstance(tokens, int) and 0 < tokens < _MOST_TOKENS else 0
