"""Believes X-Forwarded-For and X-Forwarded-Proto, from NAVI_TRUSTED_PROXIES only."""

import ipaddress
from typing import Any

from django.conf import settings


class TrustedProxies:
    def __init__(self, application: Any) -> None:
        self.application = application

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        if settings.NAVI_TRUSTED_PROXIES and scope.get("client") and _trusted(scope["client"][0]):
            scope = scope | _forwarded(scope)
        await self.application(scope, receive, send)


def _forwarded(scope: dict[str, Any]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    # Each proxy appends its peer, so all that is left of the first stranger may be forged.
    for address in reversed(_values(scope, b"x-forwarded-for")):
        if _parse(address) is None:
            break
        changes["client"] = (address, 0)
        if not _trusted(address):
            break
    if _values(scope, b"x-forwarded-proto")[-1:] == ["https"]:
        changes["scheme"] = "wss" if scope["type"] == "websocket" else "https"
    return changes


def _values(scope: dict[str, Any], header: bytes) -> list[str]:
    joined = b",".join(value for name, value in scope["headers"] if name == header)
    return joined.decode("latin-1").lower().replace(",", " ").split()


def _parse(address: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return None
    return getattr(parsed, "ipv4_mapped", None) or parsed


def _trusted(address: str) -> bool:
    parsed = _parse(address)
    return parsed is not None and any(parsed in net for net in settings.NAVI_TRUSTED_PROXIES)
