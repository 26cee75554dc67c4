import asyncio
from contextlib import suppress

import pytest
from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from channels.testing import WebsocketCommunicator

from navi_project.asgi import application
from sessions_app.accounts import accounts


@pytest.mark.django_db(transaction=True)
def test_a_closed_socket_ends_even_if_the_layer_swallows_a_cancellation(user, monkeypatch):
    token = accounts.create_token(user=user)
    headers = [(b"host", b"localhost"), (b"authorization", f"Bearer {token}".encode())]

    @async_to_sync
    async def open_and_close():
        listening = asyncio.Event()

        async def receive(channel):
            listening.set()
            with suppress(asyncio.CancelledError):
                await asyncio.Future()
            await asyncio.Future()

        monkeypatch.setattr(get_channel_layer(), "receive", receive)
        socket = WebsocketCommunicator(application, "/ws/user", headers)
        assert (await socket.connect(timeout=30))[0]
        await listening.wait()
        await socket.send_input({"type": "websocket.disconnect", "code": 1000})
        return await asyncio.wait([socket.future], timeout=10)

    _, still_running = open_and_close()
    assert not still_running
