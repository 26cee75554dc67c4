"""Web Push: takes each queued notification to its device's push service."""

import json
from http import HTTPStatus
from urllib.parse import urlsplit

import requests
import structlog
from django.conf import settings
from django.db import transaction
from py_vapid import VapidException
from pywebpush import WebPushException, webpush

from agents import addresses
from agents.retry_after import seconds_to_wait
from agents.text import clip
from sessions_app.models import Level, Notification, PushMessage, PushSubscription
from sessions_app.notifications import devices
from sessions_app.queue.leases import Lease, Queue, free_connection

log = structlog.get_logger()

# Push services need only take 4,096 bytes, and the encryption uses 103 of them.
MAX_PAYLOAD_BYTES = 3993
RETRY_SECONDS = 24 * 60 * 60
TIMEOUT_SECONDS = 10
TITLES = {
    Level.INFO.value: "navi",
    Level.WARNING.value: "navi: warning",
    Level.INTERVENTION.value: "navi needs you",
}


def payload(notification: Notification) -> str:
    """The tag is the same on every try, so a device that gets it twice shows it once."""
    length = len(notification.message)
    while True:
        fields = {
            "title": TITLES[notification.level],
            "body": clip(notification.message, length),
            "level": notification.level,
            "tag": f"notification-{notification.pk}",
            "url": f"/app/notifications/{notification.pk}",
            "session_id": str(notification.session_id) if notification.session_id else None,
        }
        text = json.dumps(fields, ensure_ascii=False)
        size = len(text.encode())
        if size <= MAX_PAYLOAD_BYTES:
            return text
        length = length * MAX_PAYLOAD_BYTES // size


def send(lease: Lease[PushMessage]) -> None:
    device = lease.job.subscription
    if device is None:
        return give_up(lease, "no_device", "The device has been removed.")
    if not lease.job.user.is_active:
        return give_up(lease, "account_inactive", "The account has been deactivated.")
    with lease.act():
        return _try_once(lease, device)


def give_up(lease: Lease[PushMessage], reason: str, detail: str) -> None:
    lease.release(status=PushMessage.Status.FAILED, detail=detail)
    log.warning("push.failed", push=lease.job.pk, reason=reason, detail=detail)


def _try_once(lease: Lease[PushMessage], device: PushSubscription) -> None:
    # No error's own message is kept: it would quote the endpoint, which is a secret.
    try:
        _post(device, lease.job.notification)
    except WebPushException as error:
        _handle_answer(lease, device, error)
    except (addresses.UnknownHost, requests.RequestException):
        _retry(lease, "The push service could not be reached.")
    except addresses.PrivateAddress as error:
        give_up(lease, "private_address", str(error))
    except VapidException:
        give_up(lease, "bad_endpoint", "The endpoint is not that of a push service.")
    else:
        lease.release(status=PushMessage.Status.DELIVERED, detail="")


def _post(device: PushSubscription, notification: Notification) -> None:
    key = devices.vapid()
    host = urlsplit(settings.NAVI_PUBLIC_URL).hostname
    free_connection()
    session_type = (
        requests.Session if settings.NAVI_PUSH_ALLOW_PRIVATE else addresses.guarded_session
    )
    with session_type() as session:
        webpush(
            {"endpoint": device.endpoint, "keys": {"p256dh": device.p256dh, "auth": device.auth}},
            payload(notification),
            vapid_private_key=key,
            vapid_claims={"sub": f"https://{host}" if host else "mailto:navi@localhost"},
            headers={"Urgency": "normal" if notification.level == Level.INFO else "high"},
            ttl=RETRY_SECONDS,
            timeout=TIMEOUT_SECONDS,
            requests_session=session,
        )


def _handle_answer(
    lease: Lease[PushMessage], device: PushSubscription, error: WebPushException
) -> None:
    status, wait = error.status_code or 0, error.retry_after or ""
    detail = f"The push service answered {status}."
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        with transaction.atomic():
            give_up(lease, "unsubscribed", "The device has unsubscribed, so it was removed.")
            device.delete()
    elif status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) or status >= 500:
        _retry(lease, detail, retry_after=seconds_to_wait(wait))
    else:
        give_up(lease, "refused", detail)


def _retry(lease: Lease[PushMessage], detail: str, *, retry_after: float | None = None) -> None:
    if retry := lease.next_try(retry_after=retry_after, patience=RETRY_SECONDS):
        lease.release(detail=detail, **retry)
    else:
        give_up(lease, "unreachable", detail)


queue = Queue(
    PushMessage,
    handle=send,
    give_up=give_up,
    short_job=True,
    related=("user", "notification", "subscription"),
)
