"""Which of a user's push devices a request comes from, so that signing out can end its pushes."""

from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest
from django.http.response import HttpResponseBase

from sessions_app.models import PushSubscription, User
from sessions_app.notifications import devices

# A device outlasts many logins, so the login cannot hold this. No browser keeps a cookie longer.
COOKIE, COOKIE_AGE = "navi_device", timedelta(days=400)


def mark(response: HttpResponseBase, device: PushSubscription) -> None:
    response.set_cookie(
        COOKIE,
        device.endpoint_digest,
        max_age=COOKIE_AGE,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def remove(request: HttpRequest, user: User) -> None:
    for device in user.push_subscriptions.filter(endpoint_digest=request.COOKIES.get(COOKIE, "")):
        devices.remove(device=device)


def remove_others(request: HttpRequest, user: User) -> int:
    """How many there were."""
    others = [*user.push_subscriptions.exclude(endpoint_digest=request.COOKIES.get(COOKIE, ""))]
    for device in others:
        devices.remove(device=device)
    return len(others)
