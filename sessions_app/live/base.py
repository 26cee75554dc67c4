"""What both sockets do: admit, listen, notice a loss, and close once the right to watch is gone."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from enum import IntEnum
from typing import Any

import structlog
from channels.db import database_sync_to_async
from channels.exceptions import StopConsumer
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from channels.layers import get_channel_layer
from channels.utils import await_many_dispatch
from django.utils import timezone

from sessions_app.live import stream
from sessions_app.live.handshake import Handshake
from sessions_app.live.stream import Frame
from sessions_app.models import User
from sessions_app.queue.jobs import DATABASE_DOWN

log = structlog.get_logger()

CHECK_SECONDS = 5.0
WATCHING = timedelta(seconds=60)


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

    user: User

    def concerns(self, frame: Frame) -> bool:
        return True

    def admit(self) -> None:
        """Raises CloseSocket. It is asked again before anything is sent."""
        user = self._handshake.user()
        if user is None:
            raise CloseSocket(Close.SIGNED_OUT)
        self.user = user

    @abstractmethod
    def snapshot(self) -> Frame:
        """All that the client needs to know, read from the database."""

    @abstractmethod
    def is_behind(self) -> bool:
        """Does the database show a change that the client was not told of?"""

    @abstractmethod
    def translate(self, frames: list[Frame]) -> list[Frame]:
        """What to send for these frames of the user's group."""

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        """As Channels' own, but with a clock, and outliving a failure of the channel layer."""
        stream.serve_from_this_loop()
        self.scope, self.base_send = scope, send
        self.channel_layer = get_channel_layer()
        self.channel_name = await self.channel_layer.new_channel()
        self._handshake = Handshake(scope)
        self._heard = True
        with suppress(StopConsumer):
            await self.dispatch(await receive())
            try:
                await await_many_dispatch([receive, self._listen, self._tick], self.dispatch)
            finally:
                async with self._using_layer():
                    await self.channel_layer.group_discard(self._group, self.channel_name)

    async def dispatch(self, message: dict[str, Any]) -> None:
        try:
            await super().dispatch(message)
        except (CloseSocket, *DATABASE_DOWN) as error:
            await self.close(
                (error.code if isinstance(error, CloseSocket) else Close.TRY_LATER).value
            )
            raise StopConsumer from None

    async def connect(self) -> None:
        await database_sync_to_async(self._renew)()
        self._group = stream.group_of(self.user.pk)
        # Joined first, so that whatever the snapshot lacks comes as a frame.
        await self._join()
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
        await database_sync_to_async(self._renew)()
        was_cut_off, self._heard = not self._heard, False
        if was_cut_off:
            await self._join()
        if was_cut_off or await database_sync_to_async(self.is_behind)():
            await self.resync(message)
        # If not even this empty batch has come by the next check, the layer has lost the socket.
        async with self._using_layer():
            await self.channel_layer.group_send(self._group, {"type": "frames", "frames": []})

    def _translate(self, frames: list[Frame]) -> list[Frame]:
        self.admit()
        return self.translate(frames)

    def _renew(self) -> None:
        self.admit()
        now = timezone.now()
        if (self.user.watching_until or now) < now + WATCHING / 2:
            User.objects.filter(pk=self.user.pk).update(watching_until=now + WATCHING)

    async def _join(self) -> None:
        async with self._using_layer():
            await self.channel_layer.group_add(self._group, self.channel_name)

    async def _listen(self) -> dict[str, Any]:
        while True:
            with suppress(Exception):
                return await self._next_message()
            await asyncio.sleep(CHECK_SECONDS)
            self._heard = False

    async def _next_message(self) -> dict[str, Any]:
        while True:
            message = await self._from_layer()
            self._heard = True
            if message["type"] != "frames":
                return message
            if frames := list(filter(self.concerns, message["frames"])):
                return message | {"frames": frames}

    async def _from_layer(self) -> dict[str, Any]:
        receiving = asyncio.create_task(self.channel_layer.receive(self.channel_name))
        try:
            return await asyncio.shield(receiving)
        finally:
            # Redis's client uses `wait_for`, which can swallow a cancellation on Python 3.11.
            while receiving.cancel():
                await asyncio.wait([receiving], timeout=0.1)

    async def _tick(self) -> dict[str, Any]:
        await asyncio.sleep(CHECK_SECONDS)
        return {"type": "check"}

    @asynccontextmanager
    async def _using_layer(self) -> AsyncIterator[None]:
        """While the layer is down, each check finds the socket cut off and reads the database."""
        try:
            async with asyncio.timeout(stream.SEND_TIMEOUT):
                yield
        except Exception as error:
            log.warning("socket.layer_failed", error=type(error).__name__)
