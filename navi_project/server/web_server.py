"""daphne, with limits on a request's size and time that apply while it arrives."""

import json
import os
import re
import threading
from collections.abc import Callable
from typing import Any

# First of these imports: it installs the reactor that the others expect.
from daphne import server  # isort: skip
from functools import cached_property, partial
from http import HTTPStatus

import structlog
from daphne.endpoints import build_endpoint_description_strings
from daphne.http_protocol import HTTPFactory, WebRequest
from twisted.internet import reactor

from sessions_app.queue import worker
from synapse_app.inbound import asgi, gateway

# Many clients read nothing until they have sent everything, and a reset would hide the answer.
LINGER_SECONDS = 2
STOP_SECONDS = worker.GRACE_SECONDS + worker.HAND_BACK_SECONDS + 2


HEAD_SECONDS = 10
BODY_SECONDS = 60
UPLOAD_SECONDS = 300

# Where a form may have files: a member's message, and a target's own URL.
_TAKES_FILES = re.compile(
    rb"(/w/[^/]+)?(/app)?/sessions/[0-9a-f-]+/(send|messages)|/webhooks/[0-9a-fA-F-]+/?(\?.*)?"
)

log = structlog.get_logger()


class Deadline:
    """Drops a connection whose request does not arrive in time, so that none can hoard sockets."""

    def __init__(self, channel: Any) -> None:
        self._channel = channel
        self._call: Any = None

    def set(self, seconds: float | None) -> None:
        if self._call and self._call.active():
            self._call.cancel()
        self._call = seconds and reactor.callLater(seconds, self._drop)

    def _drop(self) -> None:
        if self._channel.transport.connected:
            log.info("server.request_timed_out")
            self._channel.transport.abortConnection()


class CappedRequest(WebRequest):
    refused = False
    received = 0

    def __init__(self, deadline: Deadline, *args: Any, **options: Any) -> None:
        # Twisted would parse form bodies on the event loop, and nothing uses the result.
        super().__init__(*args, **options, parsePOSTFormSubmission=False)
        self.deadline = deadline
        deadline.set(HEAD_SECONDS)

    def gotLength(self, length: int | None) -> None:
        # Told of a long body, Twisted keeps it in a temporary file.
        super().gotLength(length or 0)
        seconds = UPLOAD_SECONDS if self._is_upload else BODY_SECONDS
        self.deadline.set(seconds if length is None or length > asgi.LARGE_BYTES else HEAD_SECONDS)
        if length and (refusal := self._too_large(length)):
            self._refuse(refusal)
        elif length and not asgi.has_room_for(length):
            self._refuse(gateway.UNAVAILABLE)

    def handleContentChunk(self, data: bytes) -> None:
        self.received += len(data)
        if not self.refused and (refusal := self._too_large(self.received)):
            self._refuse(refusal)
        if not self.refused:
            super().handleContentChunk(data)

    def requestReceived(self, *request_line: bytes) -> None:
        self.deadline.set(None)
        if self.refused:
            self.transport.loseConnection()
        else:
            super().requestReceived(*request_line)

    @cached_property
    def _is_upload(self) -> bool:
        is_form = (
            (self.getHeader(b"Content-Type") or b"").lower().startswith(b"multipart/form-data")
        )
        # Twisted tells a request its path only once the body has come.
        return is_form and bool(_TAKES_FILES.fullmatch(self.channel._path))

    def _too_large(self, size: int) -> gateway.Response | None:
        is_over = size > gateway.most_bytes(has_files=self._is_upload)
        return gateway.too_large(has_files=self._is_upload) if is_over else None

    def _refuse(self, response: gateway.Response) -> None:
        self.refused = True
        self.requestHeaders.removeHeader(b"Expect")
        self.content.truncate(0)
        body = json.dumps(response.body)
        fields = {
            "Content-Type": "application/json",
            "Connection": "close",
            "Content-Length": len(body),
        }
        head = "".join(
            f"{name}: {value}\r\n" for name, value in (fields | response.headers).items()
        )
        status = f"{response.status} {HTTPStatus(response.status).phrase}"
        self.transport.write(f"HTTP/1.1 {status}\r\n{head}\r\n{body}".encode())
        reactor.callLater(LINGER_SECONDS, self.transport.loseConnection)


class CappedFactory(HTTPFactory):
    def buildProtocol(self, addr: Any) -> Any:
        protocol = super().buildProtocol(addr)
        deadline = Deadline(protocol._channel)
        deadline.set(HEAD_SECONDS)
        protocol.requestFactory = partial(CappedRequest, deadline)
        return protocol


class Server(server.Server):
    """Calls `on_listening` once the port is bound. If that fails, `error` says why."""

    def __init__(
        self, application: Any, *, host: str, port: int, on_listening: Callable[[int], None]
    ) -> None:
        endpoints = build_endpoint_description_strings(host=host, port=port)
        super().__init__(
            application,
            endpoints=[f"{endpoint}:backlog=1024" for endpoint in endpoints],
            server_name="navi",
            request_buffer_size=256 * 1024,
        )
        self.on_listening = on_listening
        self.error = ""
        # At exit Python waits for request threads, and a frozen database never lets them go.
        last_resort = threading.Timer(STOP_SECONDS, os._exit, [0])
        last_resort.daemon = True
        reactor.addSystemEventTrigger("before", "shutdown", last_resort.start)

    def listen_success(self, port: Any) -> None:
        port.factory = CappedFactory(self)
        reactor.callWhenRunning(self.on_listening, port.getHost().port)

    def listen_error(self, failure: Any) -> None:
        self.error = failure.getErrorMessage()
        self.stop()
