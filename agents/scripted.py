"""A stand-in model on loopback, for tests, the demo and benchmarks. It speaks OpenAI's API."""

import json
import re
import socket
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any, Self

from agents.llm import Model
from agents.messages import ToolCall
from agents.prompt.window import estimate_tokens

_call_numbers = count(1)
_MOST_CHUNKS_ALIKE = 20


@dataclass(frozen=True)
class Prompt:
    """One request, as the model received it."""

    body: dict[str, Any]

    @property
    def messages(self) -> list[dict[str, Any]]:
        return self.body.get("messages", [])

    @property
    def system(self) -> str:
        return next((m["content"] for m in self.messages if m["role"] == "system"), "")

    @property
    def last(self) -> str:
        return self.messages[-1].get("content") or ""

    @property
    def tool_names(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.body.get("tools", ())]

    @property
    def is_dispatch(self) -> bool:
        return "[Dispatcher instructions]" in self.system

    @property
    def streamed(self) -> bool:
        return bool(self.body.get("stream"))


@dataclass(frozen=True)
class Answer:
    text: str = ""
    """The reply, or the error's message if the status is not 200."""
    calls: Sequence[ToolCall] = ()
    delay: float = 0
    chunk_delay: float = 0
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    cut: bool = False
    """Drop the connection before the answer is complete."""
    raw: str | bytes | None = None
    """The whole body, sent as it is."""
    tokens: tuple[int, int] | int | None = None
    """The usage to report: (prompt, completion), or their sum."""


def call(name: str, /, **arguments: Any) -> Answer:
    return Answer(calls=(ToolCall(f"call_{next(_call_numbers)}", name, json.dumps(arguments)),))


def route(
    profile_id: str = "assistant",
    task: str = "Handle the event.",
    session_key: str | None = None,
    understood: str = "An event arrived.",
) -> Answer:
    decision = {"profile_id": profile_id, "task": task, "understood": understood}
    return Answer(json.dumps(decision | {"session_key": session_key}))


def skip(understood: str = "Nothing to do.") -> Answer:
    return Answer(json.dumps({"skip": True, "understood": understood}))


Script = Callable[[Prompt], Answer | str]


class ScriptedModel:
    """Gives the queued answers in order, then asks `script`."""

    name = "openai/scripted"

    def __init__(self, port: int = 0, *, script: Script | None = None) -> None:
        self.script = script
        self.requests: list[Prompt] = []
        self._answers: deque[Answer | str] = deque()
        self._server = _Server(port, self._answer)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self.model = Model(self.name, api_base=self.url, api_key="scripted-key")

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.stop()

    def queue(self, *answers: Answer | str) -> None:
        self._answers.extend(answers)

    def reset(self) -> None:
        self.script = None
        self._answers.clear()
        self.requests.clear()

    def _answer(self, prompt: Prompt) -> Answer:
        self.requests.append(prompt)
        try:
            answer = self._answers.popleft()
        except IndexError:
            answer = self._ask_script(prompt)
        return Answer(answer) if isinstance(answer, str) else answer

    def _ask_script(self, prompt: Prompt) -> Answer | str:
        if (script := self.script) is None:
            return Answer("The script ran out of answers.", status=400)
        try:
            return script(prompt)
        except Exception as error:
            return Answer(f"The script raised {error!r}", status=400)


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, port: int, answer: Callable[[Prompt], Answer]) -> None:
        self.answer = answer
        self.stopped = threading.Event()
        self.connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", port), _Handler)

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        # A kept-alive connection would go on being served.
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.stopped.set()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionAbortedError
        prompt = Prompt(json.loads(body))
        answer = self.server.answer(prompt)
        self.server.stopped.wait(answer.delay)
        self.close_connection |= answer.cut
        streams = prompt.streamed and answer.status == 200
        self.send_response(answer.status)
        content_type = "text/event-stream" if streams else "application/json"
        for name, value in {"Content-Type": content_type, **answer.headers}.items():
            self.send_header(name, value)
        if streams and answer.raw is None:
            self._send_stream(prompt, answer)
        else:
            self._send_whole(prompt, answer)

    def _send_whole(self, prompt: Prompt, answer: Answer) -> None:
        body = json.dumps(_whole(prompt, answer)) if answer.raw is None else answer.raw
        body = body.encode() if isinstance(body, str) else body
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if answer.cut else body)

    def _send_stream(self, prompt: Prompt, answer: Answer) -> None:
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for delta in _deltas(answer):
            self.wfile.write(_frame(_event(choices=[{"index": 0, "delta": delta}])))
            self.server.stopped.wait(answer.chunk_delay)
        if not answer.cut:
            end = _event(choices=[{"index": 0, "delta": {}, "finish_reason": _reason(answer)}])
            end += _event(choices=[], usage=_usage(prompt, answer)) + "data: [DONE]\n\n"
            self.wfile.write(_frame(end) + _frame(""))


def _frame(text: str) -> bytes:
    return f"{len(text):x}\r\n{text}\r\n".encode()


def _event(**fields: Any) -> str:
    return f"data: {json.dumps(_envelope('chat.completion.chunk', **fields))}\n\n"


def _envelope(kind: str, **fields: Any) -> dict[str, Any]:
    return {"id": "scripted", "object": kind, "created": 1, "model": "scripted", **fields}


def _whole(prompt: Prompt, answer: Answer) -> dict[str, Any]:
    if answer.status != 200:
        return {"error": {"message": answer.text or f"Scripted status {answer.status}."}}
    calls = [_tool_call(each, each.arguments) for each in answer.calls]
    message = {"role": "assistant", "content": answer.text, "tool_calls": calls or None}
    choice = {"index": 0, "message": message, "finish_reason": _reason(answer)}
    return _envelope("chat.completion", choices=[choice], usage=_usage(prompt, answer))


def _deltas(answer: Answer) -> Iterator[dict[str, Any]]:
    words = re.findall(r"\S+\s*|\s+", answer.text)
    # litellm aborts a stream that repeats one chunk too often.
    if len(words) > _MOST_CHUNKS_ALIKE * len(set(words)):
        words = [answer.text]
    for word in words:
        yield {"role": "assistant", "content": word}
    for index, each in enumerate(answer.calls):
        middle = len(each.arguments) // 2
        yield {"tool_calls": [{"index": index, **_tool_call(each, each.arguments[:middle])}]}
        yield {"tool_calls": [{"index": index, "function": {"arguments": each.arguments[middle:]}}]}


def _tool_call(each: ToolCall, arguments: str) -> dict[str, Any]:
    function = {"name": each.name, "arguments": arguments}
    return {"id": each.id, "type": "function", "function": function}


def _reason(answer: Answer) -> str:
    return "tool_calls" if answer.calls else "stop"


def _usage(prompt: Prompt, answer: Answer) -> dict[str, int]:
    if answer.tokens is None:
        sent = sum(estimate_tokens(str(m.get("content"))) for m in prompt.messages)
        written = 1 + estimate_tokens(answer.text + "".join(c.arguments for c in answer.calls))
    elif isinstance(answer.tokens, int):
        sent, written = answer.tokens - 1, 1
    else:
        sent, written = answer.tokens
    return {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}
