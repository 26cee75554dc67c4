"""Celery and the channel layer spell a Redis differently, and both must reach the same one."""

import asyncio
import subprocess

import pytest
import redis
from channels_redis.core import RedisChannelLayer
from kombu import Connection

from navi_project.settings import service_urls
from tests.servers import programs
from tests.stack import free_port

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def server():
    """A Redis on a socket file, and on a port with TLS and a certificate of its own making."""
    program, openssl, port = programs.find("redis-server"), programs.find("openssl"), free_port()
    with programs.folder() as home:
        make = (
            "req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN=localhost "
            "-addext subjectAltName=DNS:localhost"
        )
        subprocess.run([openssl, *make.split()], cwd=home, check=True, capture_output=True)
        options = (
            f"--port 0 --bind 127.0.0.1 --unixsocket {home}/socket --tls-port {port} "
            "--tls-cert-file certificate --tls-key-file key --tls-auth-clients no"
        )
        with programs.serving([program, *options.split()], port, cwd=home):
            yield {"home": home, "port": port}


def through_celery(url):
    with Connection(service_urls.broker_url(url)) as broker:
        broker.channel().client.set("celery", "was here")


def through_the_channel_layer(url):
    async def join():
        layer = RedisChannelLayer(hosts=[{"address": url}])
        await layer.group_add("group", "channel")
        await layer.close_pools()

    asyncio.run(join())


@pytest.mark.parametrize(
    ("url", "database"),
    [
        ("unix://{home}/socket", 0),
        ("unix://{home}/socket?db=1", 1),
        ("rediss://localhost:{port}/2?ssl_ca_certs={home}/certificate", 2),
    ],
)
def test_both_reach_the_database_that_is_named(server, url, database):
    through_celery(url.format(**server))
    through_the_channel_layer(url.format(**server))
    with redis.Redis(unix_socket_path=f"{server['home']}/socket", db=database) as client:
        assert client.exists("celery", "asgi:group:group") == 2


@pytest.mark.parametrize("connect", [through_celery, through_the_channel_layer])
def test_an_unknown_certificate_is_refused(server, connect):
    with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
        connect(f"rediss://localhost:{server['port']}/0")
