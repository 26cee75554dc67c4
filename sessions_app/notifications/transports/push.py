"""Web Push, to one browser's push service."""

import json
import time
from urllib.parse import urlsplit

from django.conf import settings
from py_vapid import VapidException
from pywebpush import WebPusher

from sessions_app.consent import buttons
from sessions_app.models import Level, OutboxMessage, PushSubscription
from sessions_app.notifications import devices, letters
from sessions_app.notifications.letters import Letter
from sessions_app.notifications.transports import web
from sessions_app.notifications.transports.base import SendError, Transport
from sessions_app.on_call.acknowledgements import ANSWER

# Push services need only take 4,096 bytes, and the encryption uses 103 of them.
MAX_PAYLOAD_BYTES = 3993
UNSUBSCRIBED = "The device has unsubscribed, so it was removed."


class Push(Transport):
    def send(self, message: OutboxMessage) -> str:
        device = message.subscription
        if device is None:
            raise SendError("The device has been removed.", permanent=True)
        letter = letters.of(message, exact_call=False)
        keys = {"p256dh": device.p256dh, "auth": device.auth}
        pusher = WebPusher({"endpoint": device.endpoint, "keys": keys})
        headers = _signature(device.endpoint) | {
            "Content-Encoding": "aes128gcm",
            "TTL": str(self.patience),
            "Urgency": "normal" if letter.level == Level.INFO else "high",
        }
        try:
            web.request(
                "POST",
                device.endpoint,
                service="The push service",
                allow_private=settings.NAVI_PUSH_ALLOW_PRIVATE,
                content=pusher.encode(_payload(message, letter))["body"],
                headers=headers,
            )
        except web.StatusError as error:
            if error.status in (404, 410):
                raise SendError(UNSUBSCRIBED, permanent=True) from None
            raise
        return ""

    def failed(self, message: OutboxMessage, why: str) -> None:
        if why == UNSUBSCRIBED:
            PushSubscription.objects.filter(pk=message.subscription_id or 0).delete()


def _signature(endpoint: str) -> dict[str, str]:
    service, host = urlsplit(endpoint), urlsplit(settings.NAVI_PUBLIC_URL).hostname
    claims = {
        "sub": f"https://{host}" if host else "mailto:navi@localhost",
        "aud": f"{service.scheme}://{service.netloc}",
        "exp": int(time.time()) + 12 * 60 * 60,
    }
    try:
        return dict(devices.vapid().sign(claims))
    except VapidException:
        raise SendError("The endpoint is not that of a push service.", permanent=True) from None


def _payload(message: OutboxMessage, letter: Letter) -> bytes:
    """The tag is the same on every try, so a device that gets it twice shows it once."""
    assert message.notification
    session_id = message.notification.session_id
    fields = {
        "title": letter.title,
        "level": letter.level,
        "tag": letter.page or f"notification-{message.notification.pk}",
        "url": letter.path,
        "session_id": str(session_id) if session_id else None,
    }
    if message.notification.awaits_acknowledgement and letter.may_answer and message.subscription:
        fields["acknowledge"] = buttons.token(message.notification, message.subscription, ANSWER)

    def encoded(body: str) -> bytes:
        return json.dumps(fields | {"body": body}, ensure_ascii=False).encode()

    return encoded(letter.fitted(MAX_PAYLOAD_BYTES, lambda body: len(encoded(body)))[0])
