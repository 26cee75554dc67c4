"""Tells whether a URL or a host that a user supplies leads to the public internet."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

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
    return public_host(web_host(url))


def public_host(host: str) -> str:
    try:
        # The resolver also reads spellings such as 0x7f.1, so only its answers are judged.
        answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, ValueError):
        raise UnknownHost(f"The host {host} could not be found.") from None
    addresses = [ip_address(sockaddr[0]) for *_, sockaddr in answers]
    if not all(map(_is_public, addresses)):
        raise PrivateAddress(f"The host {host} has a private address.")
    return str(addresses[0])


def is_private(host: str) -> bool:
    """False too for a host that has no address."""
    try:
        public_host(host)
    except PrivateAddress as error:
        return not isinstance(error, UnknownHost)
    return False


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
