"""Fits django-allauth to navi's accounts, pages and words. The settings name these classes."""

import ssl
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.base import AuthProcess
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from sessions_app.accounts import second_factor, sign_on
from sessions_app.errors import Refusal
from sessions_app.models import User
from sessions_app.pages import login
from sessions_app.pages import sign_on as sign_on_pages

# By the name of allauth's template. Its other messages are left out.
MESSAGES = {
    "totp_activated.txt": "The second factor is on, and your other devices are signed out.",
    "totp_deactivated.txt": "The second factor is off.",
    "account_connected.txt": "You can now use single sign-on.",
    "account_connected_updated.txt": "You can use single sign-on already.",
    "account_connected_other.txt": "That sign-on belongs to another account here.",
}


class Accounts(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | {
        "incorrect_password": "The password is wrong.",
        **dict.fromkeys(
            ("too_many_login_attempts", "rate_limited"),
            "Too many failed attempts. Wait 15 minutes, then try again.",
        ),
    }

    def get_login_redirect_url(self, request: Any) -> str:
        return login.start_page(request.user)

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        return sign_on_pages.refuse(request, "Your account is deactivated.")

    def get_reauthentication_methods(self, user: User) -> list[dict[str, Any]]:
        """While there is a second factor, the password alone cannot remove it."""
        wanted = "mfa_reauthenticate" if second_factor.is_on(user) else "reauthenticate"
        return [each for each in super().get_reauthentication_methods(user) if each["id"] == wanted]

    def is_reauthentication_required(self, *, app: str, **kwargs: Any) -> bool:
        """Someone who only signs on has nothing to be asked for.

        Recovery codes are shown once, right after the step that made them, which has asked.
        """
        shows_codes = self.request.resolver_match.url_name == "mfa_view_recovery_codes"
        return not shows_codes and bool(self.get_reauthentication_methods(self.request.user))

    def add_message(
        self, request: HttpRequest, level: int, message_template: str = "", *args: Any, **more: Any
    ) -> None:
        if text := MESSAGES.get(message_template.rpartition("/")[2]):
            messages.add_message(request, level, text)


class SignOn(DefaultSocialAccountAdapter):
    def list_apps(self, request: HttpRequest, *args: Any, **kwargs: Any) -> list[SocialApp]:
        app = SocialApp(
            provider="openid_connect",
            provider_id=sign_on.PROVIDER,
            client_id=settings.NAVI_OIDC_CLIENT_ID,
            secret=settings.NAVI_OIDC_CLIENT_SECRET,
            settings={"server_url": settings.NAVI_OIDC_ISSUER, "oauth_pkce_enabled": True},
        )
        return [app] if sign_on.is_configured() else []

    def get_requests_session(self) -> Any:
        """It trusts the system's certificates, as navi's other requests do."""
        session, system = super().get_requests_session(), ssl.get_default_verify_paths()
        session.verify = system.cafile or system.capath or True
        return session

    def populate_user(self, request: HttpRequest, sociallogin: SocialLogin, data: Any) -> Any:
        """The one hook that is called before allauth looks the subject up."""
        sociallogin.account.uid = sign_on.uid_of(sociallogin.account.uid)
        return super().populate_user(request, sociallogin, data)

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        if sociallogin.is_existing or sociallogin.state["process"] == AuthProcess.CONNECT:
            return
        invitation = sign_on_pages.invitation_at(sociallogin.state.get("next", ""))
        try:
            joined = sign_on.admit(request, sociallogin, invitation=invitation)
        except Refusal as refusal:
            raise ImmediateHttpResponse(sign_on_pages.refuse(request, str(refusal))) from None
        if joined:
            sociallogin.state["next"] = joined.workspace.page_url("/app/")

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: str, exception: Any, extra_context: Any
    ) -> None:
        if request.GET.get("error") == "access_denied":
            response = sign_on_pages.refuse(request, "The sign-on was cancelled or denied.")
        elif "state" not in extra_context:
            response = sign_on_pages.refuse(request, "That sign-on has expired. Start it again.")
        else:
            response = sign_on_pages.fail(request, exception or request.GET.get("error", ""))
        raise ImmediateHttpResponse(response)

    def get_connect_redirect_url(self, request: HttpRequest, socialaccount: Any) -> str:
        return reverse("account")
