"""One request and its answer, streamed or whole, within a deadline."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from agents.llm.draft import Draft
from agents.llm.library import load
from agents.llm.model_errors import Cause, ModelError, explain

TICK_SECONDS = 0.5


class Exchange:
    """The answer is read in a thread of its own.

    A socket's timeout bounds each read, so a server that trickles bytes could otherwise hold
    the caller for ever.
    """

    def __init__(self, request: dict[str, Any], draft: Draft) -> None:
        self._request = request
        self._draft = draft
        self._news: queue.SimpleQueue[str | ModelError | None] = queue.SimpleQueue()
        self._abandoned = False

    def wait(
        self,
        deadline: float | None,
        on_text: Callable[[str], None] | None,
        on_silence: Callable[[], None] | None,
    ) -> None:
        """Fill the draft, or raise ModelError."""
        threading.Thread(target=self._read, name="model-call", daemon=True).start()
        try:
            while isinstance(news := self._next(deadline), str):
                if news and on_text:
                    on_text(news)
                elif not news and on_silence:
                    on_silence()
        finally:
            self._abandoned = True
        if news:
            raise news

    def _next(self, deadline: float | None) -> str | ModelError | None:
        """Text, which is empty if none came for a tick; or how the answer has ended."""
        left = TICK_SECONDS if deadline is None else deadline - time.monotonic()
        if left <= 0:
            return ModelError("The model did not finish its answer in time.", cause=Cause.TIMEOUT)
        try:
            return self._news.get(timeout=min(left, TICK_SECONDS))
        except queue.Empty:
            return ""

    def _read(self) -> None:
        try:
            self._read_stream() if self._request.get("stream") else self._read_whole()
            self._draft.check_ending()
            self._news.put(None)
        except ModelError as error:
            self._news.put(error)
        except Exception as error:
            self._news.put(explain(error, api_key=self._request.get("api_key", "")))

    def _read_whole(self) -> None:
        response = load().completion(**self._request)
        self._draft.usage = getattr(response, "usage", None)
        self._draft.add(response.choices[0].message)
        self._draft.note_ending(response.choices[0])

    def _read_stream(self) -> None:
        draft = self._draft
        with closing(load().completion(**self._request)) as stream:
            for chunk in stream:
                if self._abandoned:
                    return
                draft.usage = getattr(chunk, "usage", None) or draft.usage
                for choice in chunk.choices[:1]:
                    if text := draft.add(choice.delta):
                        self._news.put(text)
                    draft.note_ending(choice)
            # The chunks cannot tell: litellm makes up a "stop" for a stream that just ends.
            if not (stream.received_finish_reason or stream.received_any_finish_reason):
                raise ModelError("The model's answer was cut off before its end.")
            draft.endings.add(stream.received_finish_reason or "stop")
