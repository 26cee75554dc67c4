"""Sends frames to a workspace's open sockets, after the commit and without ever waiting.

A frame can be lost, so each one is only a faster way to learn what the database says.
"""

import asyncio
import threading
from collections import defaultdict
from functools import cache, partial
from typing import Any, Literal

import structlog
from channels.layers import get_channel_layer
from django.conf import settings
from django.db import transaction

from sessions_app.models import Run, Session

log = structlog.get_logger()

BATCH_SECONDS = 0.03
SEND_TIMEOUT = 2
READMIT = "readmit"

Frame = dict[str, Any]
Topic = Literal["deliveries", "sessions", "approvals", "backtests", "timers", "on_call"]


def group_of(workspace_id: int) -> str:
    """A workspace's sockets share one group, and each picks out the frames that concern it."""
    return f"workspace.{workspace_id}"


def to_workspace(workspace_id: int, type: str, **fields: Any) -> None:
    transaction.on_commit(partial(_publish, workspace_id, {"type": type, **fields}))


def to_session(run: Run, type: str, **fields: Any) -> None:
    to_workspace(run.workspace_id, type, session_id=str(run.session_id), run_id=run.pk, **fields)


def sync(session: Session) -> None:
    """Have the session's sockets read it afresh."""
    to_workspace(session.workspace_id, "session_sync", session_id=str(session.pk))
    changed(session.workspace_id, "sessions")


def changed(workspace_id: int, topic: Topic) -> None:
    to_workspace(workspace_id, "changed", topic=topic)


def readmit(workspace_id: int) -> None:
    """Have each of its sockets check at once that its person may still watch."""
    to_workspace(workspace_id, READMIT)


class _Publisher:
    """Lives on one event loop, and sends each workspace's frames in order, in batches."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._pending: defaultdict[int, list[Frame]] = defaultdict(list)
        self._missed: set[int] = set()
        """Workspaces whose frames were dropped. Their sockets are told to read the database."""
        self._sender: asyncio.Task[None] | None = None

    def add(self, workspace_id: int, frame: Frame) -> None:
        frames = self._pending[workspace_id]
        if frame["type"] != "changed" or frame not in frames:
            frames.append(frame)
        if self._sender is None or self._sender.done():
            self._sender = self.loop.create_task(self._send())

    async def _send(self) -> None:
        while self._pending or self._missed:
            await asyncio.sleep(BATCH_SECONDS)
            batch, self._pending = self._pending, defaultdict(list)
            try:
                for workspace_id in [*self._missed]:
                    await _group_send(workspace_id, {"type": "resync"})
                    self._missed.remove(workspace_id)
                for workspace_id in [*batch]:
                    await _group_send(
                        workspace_id, {"type": "frames", "frames": batch[workspace_id]}
                    )
                    del batch[workspace_id]
            except Exception as error:
                if batch:
                    log.warning("stream.frames_dropped", error=type(error).__name__)
                self._missed.update(batch)
                await asyncio.sleep(SEND_TIMEOUT)


async def _group_send(workspace_id: int, message: dict[str, Any]) -> None:
    async with asyncio.timeout(SEND_TIMEOUT):
        await get_channel_layer().group_send(group_of(workspace_id), message)


_local: _Publisher | None = None


def serve_from_this_loop() -> None:
    """Sockets call this: the in-memory layer may be used only from the loop that serves them."""
    global _local
    loop = asyncio.get_running_loop()
    if _local is None or _local.loop is not loop:
        _local = _Publisher(loop)


@cache
def _redis_publisher() -> _Publisher:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return _Publisher(loop)


def _publish(workspace_id: int, frame: Frame) -> None:
    publisher = _redis_publisher() if settings.REDIS_URL else _local
    if publisher and not publisher.loop.is_closed():
        publisher.loop.call_soon_threadsafe(publisher.add, workspace_id, frame)
