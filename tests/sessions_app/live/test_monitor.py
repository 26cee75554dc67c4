"""The periodic check, run by hand on sockets in this process."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
import redis
from asgiref.sync import async_to_sync, sync_to_async
from channels.layers import get_channel_layer
from channels.testing import WebsocketCommunicator
from django.db import OperationalError
from django.db.backends.utils import CursorWrapper

from navi_project.asgi import application
from sessions_app.accounts import accounts
from sessions_app.live import facts, monitor
from sessions_app.models import Run
from tests.factories import SessionFactory, UserFactory

pytestmark = pytest.mark.django_db(transaction=True)


def address(user, session=None):
    token = accounts.create_token(user=user)
    headers = [(b"host", b"localhost"), (b"authorization", f"Bearer {token}".encode())]
    return f"/ws/sessions/{session.pk}" if session else "/ws/user", headers


@asynccontextmanager
async def opened(*addresses):
    async with AsyncExitStack() as cleanup:
        sockets = [WebsocketCommunicator(application, *each) for each in addresses]
        for socket in sockets:
            assert (await socket.connect(timeout=30))[0]
            cleanup.push_async_callback(socket.disconnect, timeout=30)
            await socket.receive_json_from(timeout=30)
        yield sockets


async def check():
    await monitor.of(asyncio.get_running_loop()).check()


def test_idle_sockets_cost_the_same_queries_however_many_they_are(monkeypatch):
    users = UserFactory.create_batch(6)
    sessions = [SessionFactory(workspace=user.workspace) for user in users]
    Run.objects.create(workspace=users[0].workspace, session=sessions[0])
    addresses = [*map(address, users, sessions), *map(address, users)]
    queries, execute = [], CursorWrapper.execute
    monkeypatch.setattr(CursorWrapper, "execute", lambda *a: queries.append(a) or execute(*a))

    @async_to_sync
    async def cost_of(addresses):
        async with opened(*addresses) as sockets:
            queries.clear()
            await check()
            assert all(await asyncio.gather(*(socket.receive_nothing() for socket in sockets)))
            return len(queries)

    assert 0 < cost_of(addresses[:1]) == cost_of(addresses)


def test_only_the_socket_whose_session_changed_unannounced_is_synced(user):
    changed, same = SessionFactory.create_batch(2, workspace=user.workspace)
    addresses = [address(user, changed), address(user, same)]

    @async_to_sync
    async def scenario():
        async with opened(*addresses) as (behind, current):
            run = await sync_to_async(Run.objects.create)(workspace=user.workspace, session=changed)
            await check()
            assert (await behind.receive_json_from(timeout=30))["run"]["id"] == run.pk
            assert await current.receive_nothing()

    scenario()


async def lose_the_groups(settings):
    layer = get_channel_layer()
    if not settings.REDIS_URL:
        await layer.flush()
        return
    # The layer's own flush also closes connections that belong to other event loops.
    with redis.Redis.from_url(settings.REDIS_URL) as client:
        client.delete(*client.keys(f"{layer.prefix}:group:*"))


def test_sockets_are_synced_once_the_layer_has_lost_its_groups(user, settings):
    where = address(user)

    @async_to_sync
    async def scenario():
        async with opened(where) as (socket,):
            await lose_the_groups(settings)
            await check()
            await check()
            assert (await socket.receive_json_from(timeout=30))["type"] == "session_sync"

    scenario()


def test_sockets_are_closed_when_the_database_is_down(user, monkeypatch):
    where = address(user)

    def fail(**ids):
        raise OperationalError

    @async_to_sync
    async def scenario():
        async with opened(where) as (socket,):
            monkeypatch.setattr(facts, "read", fail)
            await check()
            assert (await socket.receive_output(timeout=30))["code"] == 3503

    scenario()
