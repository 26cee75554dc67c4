"""Posts signed events over keep-alive connections, at as little cost to the machine as it can."""

import asyncio
import json
import re
import secrets
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx2

from synapse_app import wire


@dataclass(frozen=True)
class Timing:
    seconds: float
    latencies: list[float]

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds


def event(path: str, secret: str, *, chat: int | None = None, size: int = 0) -> bytes:
    """A whole HTTP request, signed ahead of the measurement."""
    payload: dict[str, Any] = {
        "chat": chat,
        "title": "Renew the certificate",
        "notes": "Due on Friday. " * 20,
    }
    payload["items"] = [_item() for _ in range(size // len(json.dumps(_item())) * 49 // 50)]
    envelope = {"event_id": str(uuid.uuid4()), "event_type": "todo.created", "payload": payload}
    body = json.dumps(envelope).encode()
    headers = wire.SCHEMES["synapse"].sign(body, secret, {})
    headers |= {"host": "127.0.0.1", "content-length": str(len(body))}
    lines = [f"POST {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode() + body


def post(port: int, requests: Sequence[bytes], *, connections: int, pause: float = 0) -> Timing:
    async def run() -> Timing:
        unsent, started = iter(requests), time.perf_counter()
        each = await asyncio.gather(*(_sender(port, unsent, pause) for _ in range(connections)))
        return Timing(time.perf_counter() - started, [x for latencies in each for x in latencies])

    return asyncio.run(run())


@contextmanager
def refused_senders(url: str, *, count: int, size: int) -> Iterator[None]:
    """Meanwhile these keep posting large, wrongly signed forms to the hub's URL."""
    # Many small fields are the slowest thing to parse, should anything do that too early.
    body, stop = b"a=%41&" * (size // 6), threading.Event()

    def keep_posting() -> None:
        headers = httpx2.Headers(wire.SCHEMES["synapse"].sign(body, "wrong", {}))
        headers["Content-Type"] = "application/x-www-form-urlencoded"
        while not stop.is_set():
            httpx2.post(
                f"{url}/webhooks/synapse",
                content=body,
                headers=headers,
                timeout=60,
                trust_env=False,
            )

    with ThreadPoolExecutor(count) as threads:
        senders = [threads.submit(keep_posting) for _ in range(count)]
        time.sleep(2)
        yield
        stop.set()
    for sender in senders:
        sender.result()


def _item() -> dict[str, Any]:
    """In the manner of a forge's commit: an id that is its own, and words that others share."""
    commit = secrets.token_hex(20)
    return {
        "id": commit,
        "message": "Handle an empty list of recipients in the weekly report",
        "url": f"https://forge.example/shop/commit/{commit}",
        "author": {"name": "ci", "verified": True},
    }


async def _sender(port: int, requests: Iterator[bytes], pause: float) -> list[float]:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    latencies = []
    for request in requests:
        sent = time.perf_counter()
        while (status := await _exchange(reader, writer, request)) == 503:
            await asyncio.sleep(5)  # as its Retry-After asks
        assert status == 200, status
        latencies.append(time.perf_counter() - sent)
        await asyncio.sleep(pause)
    writer.close()
    return latencies


async def _exchange(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, request: bytes
) -> int:
    writer.write(request)
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"(?i)content-length: (\d+)", head)
    assert length, head
    await reader.readexactly(int(length[1]))
    return int(head.split()[1])
