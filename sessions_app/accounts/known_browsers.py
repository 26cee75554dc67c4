"""Recognises a browser that has given an account's password before.

Its failed sign-ins are counted apart, so that a stranger at the same address, as behind a proxy or
NAT, cannot lock it out.
"""

from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest
from django.http.response import HttpResponseBase

from sessions_app.models import User

COOKIE, COOKIE_AGE = "navi_known", timedelta(days=400)


def mark(response: HttpResponseBase, user: User) -> None:
    response.set_signed_cookie(
        COOKIE,
        "yes",
        salt=User.fold(user.username),
        max_age=COOKIE_AGE,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def is_known(request: HttpRequest, folded_name: str) -> bool:
    return bool(request.get_signed_cookie(COOKIE, "", salt=folded_name, max_age=COOKIE_AGE))
