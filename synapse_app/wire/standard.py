"""Standard Webhooks, under its own header names or Svix's."""

import base64
import secrets
from typing import Any

from synapse_app.wire import auth
from synapse_app.wire.body import raw, read_json, text_at
from synapse_app.wire.event_types import usual_type
from synapse_app.wire.scheme import TEST_TEXT, TEST_TYPE, Scheme, new_id
from synapse_app.wire.types import Event, Malformed, Options, Request

_BASE64_PREFIX = "whsec_"
_SHORTEST_REMAINDER = 12
_ID_HEADERS = ("webhook-id", "svix-id")


def make_signature(secret: str, message_id: str, timestamp: int | str, body: bytes) -> str:
    """The value of the webhook-signature header."""
    return sign_with(signing_keys(secret)[0], message_id, timestamp, body)


def sign_with(key: bytes, message_id: str, timestamp: int | str, body: bytes) -> str:
    digest = auth.mac(key, raw(f"{message_id}.{timestamp}."), body)
    return "v1," + base64.b64encode(digest).decode()


def verify_webhook(request: Request, secret: str) -> None:
    """Raise AuthenticationFailed unless the request was signed with this secret in the last few
    minutes.
    """
    signatures = auth.require_header(request, "webhook-signature", "svix-signature")
    message_id = auth.require_header(request, *_ID_HEADERS)
    timestamp = auth.require_header(request, "webhook-timestamp", "svix-timestamp")
    offered = signatures.split()
    for key in signing_keys(secret):
        expected = sign_with(key, message_id, timestamp, request.body)
        if any(auth.matches(expected, signature) for signature in offered):
            break
    auth.require_signature(expected, offered)
    auth.require_fresh(timestamp)


def signing_keys(secret: str) -> list[bytes]:
    """The keys that the secret can stand for. The only one is empty if the secret is unusable."""
    if secret.startswith(_BASE64_PREFIX):
        return [_decode(secret.removeprefix(_BASE64_PREFIX))]
    # The reference libraries take a secret without the prefix for base64 too.
    decoded = _decode(secret)
    if not decoded:
        # The Python one skips `-` and `_`, which must not leave a key that is easy to guess.
        decoded = _decode(secret.replace("-", "").replace("_", ""))
        decoded = decoded if len(decoded) >= _SHORTEST_REMAINDER else b""
    return [raw(secret), decoded] if decoded else [raw(secret)]


def _decode(encoded: str) -> bytes:
    encoded = encoded.rstrip("=")
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        return b""


class Standard(Scheme):
    name = "standard"
    label = "Standard Webhooks or Svix"
    hint = (
        "Add the URL as an endpoint at the sender. If the sender makes its own signing secret "
        "(whsec_…), set that as this target's secret."
    )

    def verify(self, request: Request, secret: str, options: Options) -> None:
        verify_webhook(request, secret)

    def parse(self, request: Request, options: Options) -> list[Event]:
        payload = read_json(request.body)
        if not (event_id := request.header(*_ID_HEADERS)):
            raise Malformed("The request has no webhook-id header.")
        event_type = text_at(payload, "type") or usual_type(request, payload)
        return [self.event(payload, event_id=event_id, event_type=event_type)]

    def sender_headers(self, body: bytes, secret: str, options: Options) -> dict[str, str]:
        message_id, timestamp = f"msg_{new_id()}", auth.unix_now()
        return {
            "webhook-id": message_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": make_signature(secret, message_id, timestamp, body),
        }

    def sample_payload(self, options: Options) -> dict[str, Any]:
        return {"type": TEST_TYPE, "data": {"id": new_id(), "text": TEST_TEXT}}

    def new_secret(self) -> str:
        return _BASE64_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()

    def check_secret(self, secret: str) -> None:
        super().check_secret(secret)
        if not signing_keys(secret)[0]:
            raise ValueError(f"A secret that starts with {_BASE64_PREFIX} must go on in base64.")
