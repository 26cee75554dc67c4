"""The way to the OIDC provider and back."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

import structlog
from allauth.account.utils import get_next_redirect_url
from allauth.socialaccount.adapter import get_adapter
from allauth.socialaccount.providers.base import AuthProcess
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import clear_script_prefix, path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from agents.text import clip
from sessions_app.accounts import sign_on
from sessions_app.errors import Missing
from sessions_app.pages.access import UserRequest, refusal_as_message
from sessions_app.pages.workspaces import for_every_member
from sessions_app.workspaces import invitations

log = structlog.get_logger()

View = Callable[..., HttpResponse]


def refuse(request: HttpRequest, why: str) -> HttpResponse:
    messages.error(request, why)
    return redirect("account" if request.user.is_authenticated else "login")


def fail(request: HttpRequest, cause: object) -> HttpResponse:
    log.warning("sign_on.failed", error=clip(repr(cause), 500))
    return refuse(
        request, "The sign-on provider refused, or could not be reached. navi’s log has the cause."
    )


def invitation_at(url: str) -> str:
    """The token in the link of an invitation that is still open. Otherwise it is empty."""
    token = urlsplit(url).path.removeprefix("/app/invitations/")
    try:
        invitations.find(token)
    except Missing:
        return ""
    return token


def _asks_provider(view: View) -> View:
    @wraps(view)
    @never_cache
    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if not sign_on.is_configured():
            return refuse(request, "Single sign-on is not set up here.")
        try:
            return view(request, **kwargs)
        # A failed request is an OSError, and a KeyError a field that the provider left out.
        except (OSError, KeyError) as error:
            return fail(request, error)

    return guarded


@require_GET
@_asks_provider
def start(request: HttpRequest) -> HttpResponse:
    """A link, since the Content-Security-Policy lets no form lead to another site."""
    wanted = get_next_redirect_url(request)
    if request.user.is_authenticated:
        return redirect(wanted or "home")
    is_default = wanted == settings.LOGIN_REDIRECT_URL
    return _to_provider(request, AuthProcess.LOGIN, None if is_default else wanted)


@for_every_member
@login_required
@require_POST
@_asks_provider
def link(request: UserRequest) -> HttpResponse:
    """A form, so that no other site can start it. For the policy's sake, a page leads on."""
    url = _to_provider(request, AuthProcess.CONNECT, None)["Location"]
    return render(request, "account/to_provider.html", {"url": url})


@for_every_member
@login_required
@require_POST
def unlink(request: UserRequest) -> HttpResponse:
    with refusal_as_message(request):
        sign_on.unlink_own(user=request.user)
        messages.success(request, "Single sign-on is unlinked from your account.")
    return redirect("account")


def _to_provider(request: HttpRequest, process: str, next_url: str | None) -> HttpResponse:
    clear_script_prefix()  # The provider knows one address to come back to, for all workspaces.
    provider = get_adapter().get_provider(request, sign_on.PROVIDER)
    return provider.redirect(request, process, next_url=next_url)


urlpatterns = [
    path("login/sso", start, name="sign-on"),
    path(
        "login/sso/callback",
        require_GET(_asks_provider(views.callback)),
        {"provider_id": sign_on.PROVIDER},
        name="openid_connect_callback",
    ),
    path("settings/account/sign-on/link", link, name="sign-on-link"),
    path("settings/account/sign-on/unlink", unlink, name="sign-on-unlink"),
]
