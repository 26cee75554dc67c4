import asyncio
from ipaddress import ip_network

import pytest

from navi_project.server.proxies import TrustedProxies


@pytest.mark.parametrize(
    ("peer", "forwarded", "seen"),
    [
        ("127.0.0.1", "192.0.2.7", ("192.0.2.7", "https")),
        ("::ffff:127.0.0.1", "192.0.2.66, 192.0.2.7,127.0.0.2", ("192.0.2.7", "https")),
        ("127.0.0.1", "nonsense", ("127.0.0.1", "https")),
        ("192.0.2.9", "192.0.2.7", ("192.0.2.9", "http")),
    ],
    ids=["proxy", "forged hop", "no address", "stranger"],
)
def test_only_a_trusted_proxy_is_believed(settings, peer, forwarded, seen):
    settings.NAVI_TRUSTED_PROXIES = [ip_network("127.0.0.0/8")]
    headers = [(b"x-forwarded-for", forwarded.encode()), (b"x-forwarded-proto", b"HTTPS")]
    scopes = []

    async def application(scope, receive, send):
        scopes.append(scope)

    scope = {"type": "http", "scheme": "http", "client": (peer, 1), "headers": headers}
    asyncio.run(TrustedProxies(application)(scope, None, None))
    assert (scopes[0]["client"][0], scopes[0]["scheme"]) == seen
