"""A membership of one group of the channel layer, which outlives the layer's failures."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

import structlog
from channels.layers import get_channel_layer

from sessions_app.live import stream

log = structlog.get_logger()

RETRY_SECONDS = 5


class Subscription:
    def __init__(self, group: str) -> None:
        self._layer = get_channel_layer()
        self._group = group
        self._channel = ""
        self.is_broken = False
        """Messages may have been lost since it last joined."""

    async def join(self) -> None:
        self._channel = self._channel or await self._layer.new_channel()
        self.is_broken = False
        await self._attempt(self._layer.group_add(self._group, self._channel))

    async def leave(self) -> None:
        await self._attempt(self._layer.group_discard(self._group, self._channel))

    async def send(self, message: dict[str, Any]) -> None:
        await self._attempt(self._layer.group_send(self._group, message))

    async def receive(self) -> dict[str, Any]:
        while True:
            with suppress(Exception):
                return await self._next_message()
            self.is_broken = True
            await asyncio.sleep(RETRY_SECONDS)

    async def _next_message(self) -> dict[str, Any]:
        receiving = asyncio.create_task(self._layer.receive(self._channel))
        try:
            return await asyncio.shield(receiving)
        finally:
            # Redis's client uses `wait_for`, which can swallow a cancellation on Python 3.11.
            while receiving.cancel():
                await asyncio.wait([receiving], timeout=0.1)

    async def _attempt(self, call: Awaitable[None]) -> None:
        try:
            async with asyncio.timeout(stream.SEND_TIMEOUT):
                await call
        except Exception as error:
            self.is_broken = True
            log.warning("socket.layer_failed", error=type(error).__name__)
