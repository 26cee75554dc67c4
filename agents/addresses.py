"""The guarded exit for URLs that users supply: it lets requests reach public addresses only."""

import io
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

MAX_BODY_BYTES = 65_536

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Older Python releases call most of this reserved block global.
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")


class PrivateAddress(ValueError):
    """The URL does not lead to the public internet. The message names at most its host."""


class UnknownHost(PrivateAddress):
    """The host has no address just now. Unlike the other refusals, this one may pass."""


def web_host(url: str) -> str:
    """The host of an http or https URL."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError:
        pass
    raise PrivateAddress("This is not a valid http:// or https:// URL.")


def public_address(url: str) -> str:
    """The IP address to connect to for this URL, if all of its host's addresses are public.

    Connect to the result and not to the name, whose next lookup may have another answer.
    """
    host = web_host(url)
    try:
        # The resolver also reads spellings such as 0x7f.1, so only its answers are judged.
        answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, ValueError):
        raise UnknownHost(f"The host {host} could not be found.") from None
    addresses = [ip_address(sockaddr[0]) for *_, sockaddr in answers]
    if not all(map(_is_public, addresses)):
        raise PrivateAddress(f"The host {host} has a private address.")
    return str(addresses[0])


def guarded_session() -> requests.Session:
    """A session whose every request, redirected ones too, goes to a `public_address`.

    It reads only the first `MAX_BODY_BYTES` of an answer, since a stranger's may have no end.
    """
    session = requests.Session()
    # A proxy would look the name up again, and .netrc holds the operator's passwords.
    session.trust_env = False
    for scheme in ("http://", "https://"):
        session.mount(scheme, _GuardedAdapter())
    return session


class _GuardedAdapter(HTTPAdapter):
    """Connects to the checked address, while the Host header and TLS go by the URL's name."""

    def get_connection_with_tls_context(
        self, request: requests.PreparedRequest, verify: Any, proxies: Any = None, cert: Any = None
    ) -> urllib3.HTTPConnectionPool:
        address = public_address(str(request.url))
        origin, tls = self.build_connection_pool_key_attributes(request, verify, cert)
        return self.poolmanager.connection_from_host(
            address, origin["port"], origin["scheme"], {**tls, "server_hostname": origin["host"]}
        )

    def build_response(self, req: requests.PreparedRequest, resp: Any) -> requests.Response:
        response = super().build_response(req, resp)
        try:
            with resp:
                response.raw = io.BytesIO(resp.read(MAX_BODY_BYTES, decode_content=True))
        except urllib3.exceptions.HTTPError as error:
            raise requests.ConnectionError(error, request=req) from error
        return response

    def add_headers(self, request: requests.PreparedRequest, **kwargs: Any) -> None:
        request.headers["Host"] = urlsplit(str(request.url)).netloc.rpartition("@")[2]


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return (
            address.is_global
            and not address.is_multicast
            and (address not in _PROTOCOL_ASSIGNMENTS)
        )
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    if wrapped := address.ipv4_mapped or address.sixtofour:
        return _is_public(wrapped)
    return address.is_global and address in _GLOBAL_UNICAST
