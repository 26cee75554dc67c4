"""The gateway's door: a bare ASGI application, since Django's middleware would cost far more."""

import asyncio
import json
import threading
import time
from concurrent.futures import Future
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any

import structlog
from django.conf import settings

from synapse_app import wire
from synapse_app.inbound import gateway, intake
from synapse_app.inbound.gateway import Post, Response

log = structlog.get_logger()

PREFIX = "/webhooks/"
# Senders give up after three to ten seconds. If the commit still happens, the retry is a duplicate.
ACK_TIMEOUT = 8
MOST_IN_ONE_COMMIT = 64
LARGE_BYTES = 64 * 1024
MOST_LARGE_BYTES_WAITING = 192 * 1024 * 1024
LARGE_ACK_TIMEOUT = 30
METHODS = "POST, PUT"
LULL_SECONDS = 0.005
LONGEST_SILENCE = 0.1


class BatchCommitter:
    """One thread that answers all waiting requests with one commit, so a burst is cheap."""

    def __init__(self, *, most_at_once: int, timeout: float) -> None:
        self._most_at_once, self._timeout = most_at_once, timeout
        self.bytes_waiting = 0
        self._waiting: SimpleQueue[tuple[Post, Future[Response]]] = SimpleQueue()
        threading.Thread(target=self._serve_forever, name="gateway", daemon=True).start()

    async def ask(self, post: Post) -> Response:
        future: Future[Response] = Future()
        self._waiting.put((post, future))
        self.bytes_waiting += len(post.request.body)
        try:
            async with asyncio.timeout(self._timeout):
                return await asyncio.wrap_future(future)
        except TimeoutError:
            return gateway.UNAVAILABLE
        finally:
            self.bytes_waiting -= len(post.request.body)

    def _serve_forever(self) -> None:
        while True:
            arrivals = self._answer(self._take(timeout=None))
            # The rest waits for a lull, or the worker would take the CPU from outgoing acks.
            until = time.monotonic() + LONGEST_SILENCE
            while time.monotonic() < until and (batch := self._take(timeout=LULL_SECONDS)):
                arrivals += self._answer(batch)
            try:
                intake.announce(arrivals)
            except Exception:
                log.exception("synapse.announcement_failed")

    def _take(self, timeout: float | None) -> list[tuple[Post, Future[Response]]]:
        try:
            batch = [self._waiting.get(timeout=timeout)]
        except Empty:
            return []
        while len(batch) < self._most_at_once and not self._waiting.empty():
            batch.append(self._waiting.get())
        return [(post, future) for post, future in batch if future.set_running_or_notify_cancel()]

    def _answer(self, batch: list[tuple[Post, Future[Response]]]) -> list[intake.Arrival]:
        gateway.answer([post for post, _ in batch])
        for post, future in batch:
            future.set_result(post.response)
        return [arrival for post, _ in batch for arrival in post.arrivals]


@cache
def _committer(*, large: bool) -> BatchCommitter:
    """Large bodies have a thread of their own, so that checking them delays no ordinary ack."""
    if large:
        return BatchCommitter(most_at_once=1, timeout=LARGE_ACK_TIMEOUT)
    return BatchCommitter(most_at_once=MOST_IN_ONE_COMMIT, timeout=ACK_TIMEOUT)


def has_room_for(size: int) -> bool:
    """The server asks before it reads a body."""
    return size <= LARGE_BYTES or _committer(large=True).bytes_waiting < MOST_LARGE_BYTES_WAITING


async def application(scope: dict[str, Any], receive_message: Any, send: Any) -> None:
    headers = {k.decode(): v.decode(errors="surrogateescape") for k, v in scope["headers"]}
    most = gateway.most_bytes(has_files=wire.Request(headers, b"").is_multipart)
    body = bytearray()
    while len(body) <= most:
        message = await receive_message()
        if message["type"] == "http.disconnect":
            return
        body += message.get("body", b"")
        if not message.get("more_body"):
            break
    name = scope["path"].removeprefix(PREFIX).rstrip("/").lower()
    query = scope.get("query_string", b"").decode(errors="replace")
    request = wire.Request(headers, bytes(body), query, settings.NAVI_MAX_BODY_BYTES)
    body.clear()
    response = await _respond(scope["method"], name, request)
    content = json.dumps(response.body).encode()
    fields = {"Content-Type": "application/json", "Content-Length": str(len(content))}
    encoded = [(k.encode(), v.encode()) for k, v in (fields | response.headers).items()]
    await send({"type": "http.response.start", "status": response.status, "headers": encoded})
    await send({"type": "http.response.body", "body": content})


async def _respond(method: str, name: str, request: wire.Request) -> Response:
    if method == "OPTIONS":  # how a CloudEvents sender asks whether it may deliver
        return Response(200, {"ok": True}, {"Allow": METHODS, "WebHook-Allowed-Origin": "*"})
    if method == "HEAD":  # a check of the URL, which must not tell whether the target exists
        return Response(200, {"ok": True})
    if method not in ("POST", "PUT"):
        return gateway.error(405, "Send events with POST.", {"Allow": METHODS})
    if len(request.body) > gateway.most_bytes(has_files=request.is_multipart):
        return gateway.too_large(has_files=request.is_multipart)
    # Many such forms may have been arriving at once, when there was still room for each.
    if request.is_large_form and not has_room_for(len(request.body)):
        return gateway.UNAVAILABLE
    is_large = len(request.body) > LARGE_BYTES or bool(request.header("Content-Encoding"))
    return await _committer(large=is_large).ask(Post(name, request))
