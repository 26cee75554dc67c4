import asyncio
from contextlib import suppress

import pytest
from asgiref.sync import async_to_sync
from autobahn.exception import Disconnected
from channels.db import database_sync_to_async
from channels.layers import get_channel_layer
from channels.testing import WebsocketCommunicator

from navi_project.asgi import application
from sessions_app.accounts import accounts
from sessions_app.live import stream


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


@pytest.mark.django_db(transaction=True)
def test_a_frame_for_a_client_that_has_just_left_ends_the_socket_quietly(user):
    token = accounts.create_token(user=user)
    headers = [(b"host", b"localhost"), (b"authorization", f"Bearer {token}".encode())]
    sent = []

    async def leaving(scope, receive, send):
        async def send_until_gone(message):
            sent.append(message["type"])
            if sent.count("websocket.send") > 1:
                raise Disconnected("Attempt to send on a closed protocol")
            await send(message)

        await application(scope, receive, send_until_gone)

    @async_to_sync
    async def watch():
        socket = WebsocketCommunicator(leaving, "/ws/user", headers)
        await socket.connect(timeout=30)
        await socket.receive_json_from(timeout=30)
        await database_sync_to_async(stream.changed)(user.workspace.pk, "deliveries")
        await asyncio.wait_for(socket.future, 30)

    watch()
    assert sent.count("websocket.send") == 2
