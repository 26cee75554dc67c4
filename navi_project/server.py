"""daphne, with a cap on request bodies that applies while they arrive."""

import json
import os
import threading
from collections.abc import Callable
from typing import Any

# First of these imports: it installs the reactor that the others expect.
from daphne import server  # isort: skip
from daphne.endpoints import build_endpoint_description_strings
from daphne.http_protocol import HTTPFactory, WebRequest
from django.conf import settings
from twisted.internet import reactor

from sessions_app.queue import worker
from synapse_app.inbound import gateway

# Many clients read nothing until they have sent everything, and a reset would hide the answer.
LINGER_SECONDS = 2
STOP_SECONDS = worker.GRACE_SECONDS + worker.HAND_BACK_SECONDS + 2


class CappedRequest(WebRequest):
    refused = False
    received = 0

    def gotLength(self, length: int | None) -> None:
        super().gotLength(0)
        if length and length > settings.NAVI_MAX_BODY_BYTES:
            self.requestHeaders.removeHeader(b"Expect")
            self._refuse()

    def handleContentChunk(self, data: bytes) -> None:
        self.received += len(data)
        if not self.refused and self.received > settings.NAVI_MAX_BODY_BYTES:
            self._refuse()
        if not self.refused:
            super().handleContentChunk(data)

    def requestReceived(self, *request_line: bytes) -> None:
        if self.refused:
            self.transport.loseConnection()
        else:
            super().requestReceived(*request_line)

    def _refuse(self) -> None:
        self.refused = True
        self.content.truncate(0)
        body = json.dumps(gateway.too_large().body).encode()
        self.transport.write(
            b"HTTP/1.1 413 Content Too Large\r\nContent-Type: application/json\r\n"
            b"Connection: close\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
        )
        reactor.callLater(LINGER_SECONDS, self.transport.loseConnection)


class CappedFactory(HTTPFactory):
    def buildProtocol(self, addr: Any) -> Any:
        protocol = super().buildProtocol(addr)
        protocol.requestFactory = CappedRequest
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
