"""allauth's pages for the second factor, at navi's addresses and with navi's templates.

The routes keep allauth's names, by which its views lead to each other.
"""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.module_loading import import_string
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from sessions_app.accounts import second_factor
from sessions_app.pages.access import UserRequest
from sessions_app.pages.workspaces import for_every_member


def _view(name: str, template: str) -> Callable[..., HttpResponse]:
    """Imported at its first use, since these views bring a large library for security keys."""

    @never_cache
    @sensitive_post_parameters()
    def view(request: HttpRequest) -> HttpResponse:
        theirs = import_string(f"allauth.{name}").as_view(template_name=f"account/{template}.html")
        response = theirs(request)
        if form := getattr(response, "context_data", {}).get("form"):
            _restyle(form)
        return response

    return view


def _restyle(form: Any) -> None:
    for field in form.fields.values():
        field.widget.attrs |= {"placeholder": False, "autofocus": True, "data-secret": True}


_ask_for_code = _view("mfa.base.views.AuthenticateView", "code")


def code(request: HttpRequest) -> HttpResponse:
    """The step between a password or a sign-on and being signed in."""
    # allauth would take such a request for a security key's, which navi does not offer.
    if request.method == "POST" and "code" not in request.POST:
        return redirect("mfa_authenticate")
    return _ask_for_code(request)


def _page(route: str, name: str, view: str, template: str, *, needs_it: bool = True) -> URLPattern:
    """`needs_it` leads a stale tab back to the account once the second factor is off."""
    theirs = _view(view, template)

    @for_every_member
    @login_required
    def page(request: UserRequest) -> HttpResponse:
        if needs_it and not second_factor.is_on(request.user):
            return redirect("account")
        return theirs(request)

    return path(f"settings/account/{route}", page, name=name)


@for_every_member
@login_required
def to_account(request: UserRequest) -> HttpResponse:
    return redirect("account")


urlpatterns = [
    path("login/code", code, name="mfa_authenticate"),
    path("settings/account/second-factor", to_account, name="mfa_index"),
    _page(
        "second-factor/on",
        "mfa_activate_totp",
        "mfa.totp.views.ActivateTOTPView",
        "second_factor_on",
        needs_it=False,
    ),
    _page(
        "second-factor/off",
        "mfa_deactivate_totp",
        "mfa.totp.views.DeactivateTOTPView",
        "second_factor_off",
    ),
    _page(
        "recovery-codes",
        "mfa_view_recovery_codes",
        "mfa.recovery_codes.views.ViewRecoveryCodesView",
        "recovery_codes",
    ),
    _page(
        "recovery-codes/new",
        "mfa_generate_recovery_codes",
        "mfa.recovery_codes.views.GenerateRecoveryCodesView",
        "recovery_codes_new",
    ),
    _page(
        "confirm",
        "account_reauthenticate",
        "account.views.ReauthenticateView",
        "confirm",
        needs_it=False,
    ),
    _page("confirm/code", "mfa_reauthenticate", "mfa.base.views.ReauthenticateView", "confirm"),
]
