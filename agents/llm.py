"""Calls a model through litellm, which is imported here only, and only when needed."""

import functools
import logging
import os
import queue
import re
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from agents import chat_format, window
from agents.chat_format import Draft
from agents.messages import Message, Reply, Usage
from agents.model_errors import ModelError, explain
from agents.tools import Tool

__all__ = ["Model", "ModelError", "complete", "load", "price", "window_of"]

DEFAULT_WINDOW = 32_768
# Ollama allocates the whole window in memory.
OLLAMA_WINDOW = 8192

_MOST_TOKENS = 100_000_000
# litellm prices each reply several times and prepares records for callbacks that navi does not
# have. That is nearly half of a call's CPU.
_UNUSED_BOOKKEEPING = (
    "response_cost_calculator",
    "success_handler",
    "stream_end_success_handler",
    "failure_handler",
)
# Parameters that a request can do without, and the words by which a refusal names each.
_OPTIONAL = {
    "temperature": "temperature",
    "response_format": r"(response|output).?(format|config)|schema|json.mode|grammar|\bformat\b",
}
_refused: dict["Model", set[str]] = {}
_loading = threading.Lock()


@dataclass(frozen=True)
class Model:
    name: str
    api_base: str = ""
    api_key: str = field(default="", repr=False)
    context: int | None = None
    timeout: float = 120
    """The longest wait for the provider's next bytes, in seconds."""

    @property
    def is_ollama(self) -> bool:
        return self.name.startswith(("ollama/", "ollama_chat/"))


def load() -> Any:
    """Import litellm, which takes seconds. Call it early to spare the first reply the wait."""
    with _loading:
        return _import_litellm()


@functools.cache
def _import_litellm() -> Any:
    # Without these, it downloads price lists and tokenizers, and reads a .env file.
    os.environ.update(LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
    import litellm
    from litellm._service_logger import ServiceLogging
    from litellm.litellm_core_utils.litellm_logging import Logging

    for name in _UNUSED_BOOKKEEPING:
        setattr(Logging, name, lambda *args, **kwargs: None)
    # This one starts an event loop for each call.
    ServiceLogging.service_success_hook = lambda *args, **kwargs: None
    litellm.disable_token_counter = True
    litellm.suppress_debug_info = True
    litellm.disable_streaming_logging = True
    # Its log lines quote providers' answers, keys included.
    for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
        logging.getLogger(name).disabled = True
    warnings.filterwarnings("ignore", "Pydantic serializer warnings|Item .* on TypedDict class")
    warnings.filterwarnings("ignore", module="litellm")
    return litellm


@functools.lru_cache(maxsize=256)
def _listing(name: str) -> dict[str, Any]:
    """The model's entry in litellm's bundled list. Its `get_model_info` may ask a server."""
    listings = load().model_cost
    provider, _, bare_name = name.partition("/")
    if name in listings:
        return listings[name]
    if listings.get(bare_name, {}).get("litellm_provider", "-").startswith(provider):
        return listings[bare_name]
    return {}


@functools.lru_cache(maxsize=256)
def _list_ollama_model(name: str) -> None:
    """Unlisted, it would be looked up on a server, not always the one at `api_base`."""
    provider = name.partition("/")[0]
    listing = {"litellm_provider": provider, "mode": "chat", "supports_function_calling": True}
    load().model_cost.setdefault(name, listing)


def window_of(model: Model) -> int:
    if model.context:
        return model.context
    if model.is_ollama:
        return OLLAMA_WINDOW
    return int(_listing(model.name).get("max_input_tokens") or DEFAULT_WINDOW)


def price(
    model: Model, prompt_tokens: int, completion_tokens: int, *, cached_tokens: int = 0
) -> float | None:
    """US dollars at the base list price, or None for a model that has none."""
    listing = _listing(model.name)
    reading, writing = listing.get("input_cost_per_token"), listing.get("output_cost_per_token")
    if reading is None or writing is None:
        return None
    discount = reading - (listing.get("cache_read_input_token_cost") or reading)
    saved = min(cached_tokens, prompt_tokens) * discount
    return prompt_tokens * reading - saved + completion_tokens * writing


def complete(
    model: Model,
    messages: Sequence[Message],
    *,
    tools: Sequence[Tool] = (),
    temperature: float | None = None,
    response_schema: dict[str, Any] | None = None,
    on_text: Callable[[str], None] | None = None,
    timeout: float | None = None,
) -> Reply:
    """Ask once, and raise ModelError unless a whole reply comes within `timeout` seconds.

    `response_schema`, a JSON Schema, constrains the reply's text where the provider can. Where it
    cannot, the reply is free text, so the prompt must describe the format too.

    `on_text` makes it stream. It is called in this thread, and what it raises passes through.
    """
    load()
    started = time.monotonic()
    if timeout is not None and timeout <= 0:
        raise ModelError("No time was left to ask the model.")
    if model.is_ollama:
        _list_ollama_model(model.name)
    messages = window.fit(messages, window_of(model), tools)
    request = _request(model, messages, tools, temperature)
    if response_schema:
        request["response_format"] = chat_format.response_format(response_schema)
    draft = _ask(model, request, on_text, None if timeout is None else started + timeout)

    calls = draft.tool_calls()
    prompt_tokens = _count(draft.usage, "prompt_tokens") or window.estimate_prompt(messages, tools)
    completion_tokens = _count(draft.usage, "completion_tokens") or window.estimate_prompt(
        [Message("assistant", draft.content, calls)]
    )
    cached_tokens = _count(getattr(draft.usage, "prompt_tokens_details", None), "cached_tokens")
    cost = price(model, prompt_tokens, completion_tokens, cached_tokens=cached_tokens)
    usage = Usage(model.name, prompt_tokens, completion_tokens, cost, time.monotonic() - started)
    return Reply(draft.content, calls, usage, draft.finish_reason in ("length", "content_filter"))


def _ask(
    model: Model,
    request: dict[str, Any],
    on_text: Callable[[str], None] | None,
    deadline: float | None,
) -> Draft:
    """Leave out each optional parameter that the model refuses, now and from now on."""
    refused = set(_refused.get(model, ()))
    while True:
        request = {name: value for name, value in request.items() if name not in refused}
        try:
            draft = _Call(model, request, on_text).wait(deadline)
        except ModelError as error:
            blamed = {n for n, words in _OPTIONAL.items() if re.search(words, str(error), re.I)}
            if not blamed & request.keys():
                raise
            refused |= blamed & request.keys()
        else:
            _refused[model] = refused
            return draft


def _count(usage: Any, name: str) -> int:
    tokens = getattr(usage, name, None)
    return tokens if isinstance(tokens, int) and 0 < tokens < _MOST_TOKENS else 0


def _request(
    model: Model, messages: Sequence[Message], tools: Sequence[Tool], temperature: float | None
) -> dict[str, Any]:
    request = {
        "model": model.name,
        "messages": chat_format.transcript(messages, tools_offered=bool(tools)),
        "tools": chat_format.tool_schemas(tools) or None,
        "temperature": temperature,
        "api_base": model.api_base.strip() or None,
        "api_key": model.api_key.strip() or None,
        "num_ctx": window_of(model) if model.is_ollama else None,
        # Never the time left: litellm builds and keeps an HTTP client for each distinct value.
        "timeout": model.timeout,
        "max_retries": 0,
        "drop_params": True,
    }
    return {name: value for name, value in request.items() if value is not None}


class _Call:
    """One request, read in a thread of its own.

    A socket's timeout bounds each read, so a server that trickles bytes could otherwise hold
    the caller for ever.
    """

    def __init__(
        self, model: Model, request: dict[str, Any], on_text: Callable[[str], None] | None
    ) -> None:
        self._model = model
        self._request = request
        self._on_text = on_text
        self._news: queue.SimpleQueue[str | Draft | ModelError] = queue.SimpleQueue()
        self._abandoned = False

    def wait(self, deadline: float | None) -> Draft:
        threading.Thread(target=self._read, name="model-call", daemon=True).start()
        try:
            while isinstance(news := self._next(deadline), str):
                if self._on_text:
                    self._on_text(news)
        finally:
            self._abandoned = True
        if isinstance(news, ModelError):
            raise news
        return news

    def _next(self, deadline: float | None) -> str | Draft | ModelError:
        left = None if deadline is None else deadline - time.monotonic()
        try:
            if left is None or left > 0:
                return self._news.get(timeout=left)
        except queue.Empty:
            pass
        return ModelError("The model did not finish its answer in time.")

    def _read(self) -> None:
        try:
            self._news.put(self._read_stream() if self._on_text else self._read_whole())
        except ModelError as error:
            self._news.put(error)
        except Exception as error:
            self._news.put(explain(error, api_key=self._model.api_key))

    def _read_whole(self) -> Draft:
        response = load().completion(**self._request)
        draft = Draft(usage=getattr(response, "usage", None))
        draft.add(response.choices[0].message)
        draft.finish_reason = response.choices[0].finish_reason
        return draft

    def _read_stream(self) -> Draft:
        draft = Draft()
        options = {"stream": True, "stream_options": {"include_usage": True}}
        with closing(load().completion(**self._request, **options)) as stream:
            for chunk in stream:
                if self._abandoned:
                    break
                draft.usage = getattr(chunk, "usage", None) or draft.usage
                if chunk.choices and (text := draft.add(chunk.choices[0].delta)):
                    self._news.put(text)
            # The chunks cannot tell: litellm makes up a "stop" for a stream that just ends.
            if not (stream.received_finish_reason or stream.received_any_finish_reason):
                raise ModelError("The model's answer was cut off before its end.")
            draft.finish_reason = stream.received_finish_reason
        return draft
