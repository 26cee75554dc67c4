"""The checks that schemes share. Each raises AuthenticationFailed."""

import base64
import hmac
import re
import time
from collections.abc import Iterable
from datetime import UTC, datetime

from synapse_app.wire.body import raw
from synapse_app.wire.types import AuthenticationFailed, Request

TOLERANCE_SECONDS = 300

_UNIX_SECONDS = re.compile(r"[0-9]{1,12}(\.[0-9]+)?")
_UNIX_MILLISECONDS = re.compile(r"[0-9]{13}")


def unix_now() -> str:
    return str(int(time.time()))


def mac(key: bytes, *parts: bytes, algorithm: str = "sha256") -> bytes:
    if not key:
        # Anyone can sign with an empty key.
        raise AuthenticationFailed(
            "wrong_secret", "This target's secret is empty or unusable; set a new one."
        )
    # Fed in parts, so that a large body is not copied for each secret that is tried.
    digest = hmac.new(key, digestmod=algorithm)
    for part in parts:
        digest.update(part)
    return digest.digest()


def require_header(request: Request, *names: str) -> str:
    if value := request.header(*names):
        return value
    raise AuthenticationFailed("missing_header", f"The request has no {names[0]} header.")


def values_after(prefix: str, header: str) -> list[str]:
    """What follows this prefix in a header that is a list, such as `t=1,v1=a,v1=b`."""
    gap = r"\s*" if prefix else ""  # With no prefix, a run of spaces would be read from each.
    return re.findall(rf"(?<![^\s,;]){re.escape(prefix)}{gap}([^\s,;]+)", header, re.IGNORECASE)


def matches(expected: str, offered: str) -> bool:
    # compare_digest raises on a str that is not ASCII.
    return bool(expected) and hmac.compare_digest(raw(expected), raw(offered))


def require_signature(expected: str, offered: Iterable[str]) -> None:
    if not any(matches(expected, signature) for signature in offered):
        raise AuthenticationFailed(
            "wrong_secret",
            "The signature does not match: the sender has another secret, "
            "or the body was changed on the way.",
        )


def require_token(secret: str, offered: str) -> None:
    if not matches(secret, offered):
        raise AuthenticationFailed(
            "wrong_secret", "The token that was sent is not this target's secret."
        )


def require_authorization(request: Request, secret: str) -> None:
    """Accept the secret as a bearer token, or as the Basic password of any user name."""
    kind, _, credentials = require_header(request, "Authorization").partition(" ")
    match kind.lower():
        case "bearer":
            require_token(secret, credentials.strip())
        case "basic":
            require_token(secret, _basic_password(credentials))
        case _:
            raise AuthenticationFailed(
                "missing_header", "The Authorization header is not Bearer or Basic."
            )


def require_fresh(timestamp: str) -> None:
    """Call this after the signature matched, so that a stranger cannot cause a clock warning."""
    skew = _seconds(timestamp) - time.time()
    if abs(skew) > TOLERANCE_SECONDS:
        raise AuthenticationFailed(
            "clock_skew",
            f"The signature is right, but its time is {abs(skew):,.0f} seconds "
            f"{'ahead of' if skew > 0 else 'behind'} this server's clock; "
            f"the limit is {TOLERANCE_SECONDS}.",
        )


def _seconds(timestamp: str) -> float:
    if _UNIX_SECONDS.fullmatch(timestamp):
        return float(timestamp)
    if _UNIX_MILLISECONDS.fullmatch(timestamp):
        return int(timestamp) / 1000
    try:
        moment = datetime.fromisoformat(timestamp)
    except ValueError:
        raise AuthenticationFailed(
            "clock_skew",
            "The signature is right, but its time is not in Unix seconds, "
            "Unix milliseconds or ISO 8601.",
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _basic_password(credentials: str) -> str:
    try:
        return base64.b64decode(credentials).decode().partition(":")[2]
    except ValueError:
        return ""
