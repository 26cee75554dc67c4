"""What both sockets do: admit, listen, notice a loss, and close once the right to watch is gone."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import suppress
from enum import IntEnum
from typing import Any

from autobahn.exception import Disconnected
from channels.db import database_sync_to_async
from channels.exceptions import StopConsumer
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from channels.utils import await_many_dispatch

from sessions_app.errors import Forbidden, Missing
from sessions_app.live import monitor, stream
from sessions_app.live.facts import Facts, rights_of
from sessions_app.live.handshake import Handshake
from sessions_app.live.stream import Frame
from sessions_app.live.subscription import Subscription
from sessions_app.models import Membership
from sessions_app.queue.jobs import DATABASE_DOWN


class Close(IntEnum):
    TRY_LATER = 3503
    SIGNED_OUT = 4401
    FORBIDDEN = 4403
    GONE = 4404


class CloseSocket(Exception):
    def __init__(self, code: Close) -> None:
        self.code = code


class Socket(AsyncJsonWebsocketConsumer, ABC):
    """A subclass says what to send, in plain methods that may use the database."""

    membership: Membership
    credential: str
    session_id = ""
    subscription: Subscription

    def concerns(self, frame: Frame) -> bool:
        return True

    def admit(self) -> None:
        """Raises CloseSocket. It is asked again before anything is sent."""
        try:
            membership = self._handshake.membership()
        except Missing:
            raise CloseSocket(Close.GONE) from None
        except Forbidden:
            raise CloseSocket(Close.FORBIDDEN) from None
        if membership is None:
            raise CloseSocket(Close.SIGNED_OUT)
        self.membership = membership

    @abstractmethod
    def snapshot(self) -> Frame:
        """All that the client needs to know, read from the database."""

    @abstractmethod
    def is_behind(self, facts: Facts) -> bool:
        """Do the facts show a change that the client was not told of?"""

    @abstractmethod
    def translate(self, frames: list[Frame]) -> list[Frame]:
        """What to send for these frames of the workspace's group."""

    def agrees_with(self, facts: Facts) -> bool:
        """Is all as it was when the socket was last admitted, and as its client was told?"""
        return (
            self.credential in facts.credentials
            and facts.members.get(self.membership.pk) == rights_of(self.membership)
            and not self.is_behind(facts)
        )

    def alert(self, handler: str) -> None:
        """Have this handler called between two batches of frames, unless an alert is waiting."""
        with suppress(asyncio.QueueFull):
            self._alerts.put_nowait({"type": handler})

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        """As Channels' own, but with the monitor's alerts, and outliving a failure of the layer."""
        stream.serve_from_this_loop()
        self.scope, self.base_send = scope, send
        self._handshake = Handshake(scope)
        self.credential = self._handshake.credential
        self._alerts: asyncio.Queue[dict[str, str]] = asyncio.Queue(maxsize=1)
        self._monitor = monitor.of(asyncio.get_running_loop())
        # daphne raises Disconnected for a frame that is sent just as the client leaves.
        with suppress(StopConsumer, Disconnected):
            await self.dispatch(await receive())
            self._monitor.sockets.add(self)
            try:
                await await_many_dispatch([receive, self._listen, self._alerts.get], self.dispatch)
            finally:
                self._monitor.sockets.remove(self)
                await self.subscription.leave()

    async def dispatch(self, message: dict[str, Any]) -> None:
        try:
            await super().dispatch(message)
        except (CloseSocket, *DATABASE_DOWN) as error:
            await self.close(
                (error.code if isinstance(error, CloseSocket) else Close.TRY_LATER).value
            )
            raise StopConsumer from None

    async def connect(self) -> None:
        await database_sync_to_async(self.admit)()
        await database_sync_to_async(monitor.mark_watching)([self])
        await self._monitor.start()
        self.subscription = Subscription(stream.group_of(self.membership.workspace_id))
        # Joined first, so that whatever the snapshot lacks comes as a frame.
        await self.subscription.join()
        snapshot = await database_sync_to_async(self.snapshot)()
        await self.accept()
        await self.send_json(snapshot)

    async def receive(self, *args: Any, **kwargs: Any) -> None:
        """Clients act through REST, so what they send here is ignored."""

    async def frames(self, message: dict[str, Any]) -> None:
        for frame in await database_sync_to_async(self._translate)(message["frames"]):
            await self.send_json(frame)

    async def resync(self, message: dict[str, Any]) -> None:
        await database_sync_to_async(self.admit)()
        await self.send_json(await database_sync_to_async(self.snapshot)())

    async def check(self, message: dict[str, Any]) -> None:
        await database_sync_to_async(self.admit)()
        was_cut_off = self.subscription.is_broken
        await self.subscription.join()
        # Read again, since frames may have brought the client past what the monitor saw.
        if was_cut_off or self.is_behind(await database_sync_to_async(monitor.facts_of)([self])):
            await self.resync(message)

    async def database_down(self, message: dict[str, Any]) -> None:
        raise CloseSocket(Close.TRY_LATER)

    def _translate(self, frames: list[Frame]) -> list[Frame]:
        self.admit()
        news = [frame for frame in frames if frame["type"] != stream.READMIT]
        return self.translate(news) if news else []

    async def _listen(self) -> dict[str, Any]:
        while True:
            message = await self.subscription.receive()
            if message["type"] != "frames":
                return message
            frames = [
                f for f in message["frames"] if f["type"] == stream.READMIT or self.concerns(f)
            ]
            if frames:
                return message | {"frames": frames}
