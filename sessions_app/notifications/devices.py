"""The browsers that take a user's Web Push, and the key that they know navi by."""

import hashlib
import secrets

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from django.conf import settings
from django.db import transaction
from django.utils.crypto import constant_time_compare
from django.utils.http import urlsafe_base64_decode, urlsafe_base64_encode
from py_vapid import Vapid

from agents.network import addresses
from sessions_app import locks
from sessions_app.accounts import keys
from sessions_app.errors import Conflict, Refusal
from sessions_app.models import Level, PushSubscription, User
from sessions_app.notifications import inbox
from sessions_app.workspaces import audit

MAX_DEVICES = 20
AUTH_BYTES = 16


def vapid() -> Vapid:
    key = Vapid.from_string(keys.shared_key("vapid", lambda: secrets.token_urlsafe(32)))
    # The library's own check of the contact address refuses host names that are in real use.
    key.conf = {"no-strict": True}
    return key


def public_key() -> str:
    point = vapid().public_key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return urlsafe_base64_encode(point)


def subscribe(
    *, user: User, endpoint: str, p256dh: str, auth: str, label: str = ""
) -> PushSubscription:
    """Add a browser, or renew it. One that another account had now serves this one alone."""
    p256dh, auth = _checked_keys(p256dh, auth)
    _check_endpoint(endpoint)
    digest = hashlib.sha256(endpoint.encode()).hexdigest()
    with locks.named(user.workspace.pk, "devices"):
        if user.push_subscriptions.exclude(endpoint_digest=digest).count() >= MAX_DEVICES:
            raise Refusal(f"An account can have {MAX_DEVICES} devices. Remove one first.")
        for other in PushSubscription.objects.filter(endpoint_digest=digest).exclude(user=user):
            if not constant_time_compare(other.auth, auth):
                raise Conflict("That endpoint is another browser's.", field="endpoint")
            remove(device=other)
        fields = {"endpoint": endpoint, "p256dh": p256dh, "auth": auth, "label": label}
        device, is_new = user.push_subscriptions.update_or_create(
            endpoint_digest=digest, defaults=fields
        )
        if is_new:
            audit.record_for_person(user, "device.added", f"browser of {user}", id=device.pk)
    return device


@transaction.atomic
def remove(*, device: PushSubscription) -> None:
    user = device.user
    audit.record_for_person(user, "device.removed", f"browser of {user}", id=device.pk)
    device.delete()


@transaction.atomic
def remove_after_reset(*, user: User) -> None:
    """A new password signs every device out, and one of them may be lost."""
    subscribed = [*user.push_subscriptions.all()]
    for device in subscribed:
        remove(device=device)
    if subscribed:
        inbox.create(
            workspace_id=user.workspace.pk,
            message="Your password was changed, so your devices get no more pushes. "
            "Enable them again under Notifications.",
            level=Level.WARNING,
        )


def _checked_keys(p256dh: str, auth: str) -> tuple[str, str]:
    try:
        point, secret = urlsafe_base64_decode(p256dh), urlsafe_base64_decode(auth)
        key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
    except ValueError:
        raise Refusal("The keys are base64url, and p256dh a P-256 point.", field="keys") from None
    if len(secret) != AUTH_BYTES:
        raise Refusal(f"The auth secret has {AUTH_BYTES} bytes.", field="keys")
    point = key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return urlsafe_base64_encode(point), urlsafe_base64_encode(secret)


def _check_endpoint(endpoint: str) -> None:
    try:
        addresses.web_host(endpoint)
        if settings.NAVI_PUSH_ALLOW_PRIVATE:
            return
        if not endpoint.lower().startswith("https://"):
            raise Refusal("A push endpoint must begin with https://.", field="endpoint")
        addresses.public_address(endpoint)
    except addresses.PrivateAddress as error:
        raise Refusal(str(error), field="endpoint") from None
