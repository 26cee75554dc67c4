"""One periodic check for all of a process's sockets, so that an idle socket costs nothing.

It compares them with the database and tests the channel layer, and disturbs only those sockets
that may have lost a frame or their right to watch.
"""

import asyncio
import contextvars
import uuid
from collections.abc import Collection
from datetime import timedelta
from functools import lru_cache
from typing import Protocol

import structlog
from channels.db import database_sync_to_async
from django.db.models import Q
from django.utils import timezone

from sessions_app.live import facts
from sessions_app.live.facts import Facts
from sessions_app.live.subscription import Subscription
from sessions_app.models import Membership, Workspace
from sessions_app.queue.jobs import DATABASE_DOWN

log = structlog.get_logger()

CHECK_SECONDS = 5.0
WATCHING = timedelta(seconds=60)


class Monitored(Protocol):
    membership: Membership
    credential: str
    session_id: str
    subscription: Subscription

    def agrees_with(self, facts: Facts) -> bool: ...

    def alert(self, handler: str) -> None: ...


def facts_of(sockets: Collection[Monitored]) -> Facts:
    return facts.read(
        members=[socket.membership for socket in sockets],
        credentials={socket.credential for socket in sockets},
        session_ids={socket.session_id for socket in sockets if socket.session_id},
    )


def mark_watching(sockets: Collection[Monitored]) -> None:
    """Tell workers that these workspaces' reactions are worth streaming."""
    now = timezone.now()
    lapsing = Workspace.objects.filter(
        Q(watching_until=None) | Q(watching_until__lt=now + WATCHING / 2),
        pk__in={socket.membership.workspace_id for socket in sockets},
    )
    # Asked first, because on SQLite even an update of nothing waits for the write lock.
    if lapsing.exists():
        lapsing.update(watching_until=now + WATCHING)


class Monitor:
    def __init__(self) -> None:
        self.sockets: set[Monitored] = set()
        self._echo = Subscription(f"monitor.{uuid.uuid4().hex}")
        self._echo_is_overdue = False
        self._starting = asyncio.Lock()
        self._task: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """Call it before a socket joins its group: only what is lost after this is noticed."""
        async with self._starting:
            if self._task is None:
                await self._echo.join()
                self._task = asyncio.create_task(self._run(), context=contextvars.Context())

    async def check(self) -> None:
        await self._check_layer()
        sockets = [*self.sockets]
        try:
            found = await database_sync_to_async(self._read)(sockets)
        except DATABASE_DOWN:
            for socket in sockets:
                socket.alert("database_down")
            return
        for socket in sockets:
            if socket.subscription.is_broken or not socket.agrees_with(found):
                socket.alert("check")

    def _read(self, sockets: list[Monitored]) -> Facts:
        mark_watching(sockets)
        return facts_of(sockets)

    async def _check_layer(self) -> None:
        """If its last message to itself has not come back, the layer has lost every socket."""
        if self._echo_is_overdue or self._echo.is_broken:
            await self._echo.join()
            for socket in self.sockets:
                socket.subscription.is_broken = True
        self._echo_is_overdue = True
        await self._echo.send({"type": "echo"})

    async def _run(self) -> None:
        await asyncio.gather(self._check_forever(), self._listen_forever())

    async def _check_forever(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            try:
                await (self.check() if self.sockets else self._check_layer())
            except Exception:
                log.exception("socket.check_failed")

    async def _listen_forever(self) -> None:
        while await self._echo.receive():
            self._echo_is_overdue = False


@lru_cache(maxsize=1)
def of(loop: asyncio.AbstractEventLoop) -> Monitor:
    return Monitor()
