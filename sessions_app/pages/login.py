"""Signing in and out. django-axes throttles this login and admin's alike."""

from typing import Any

from django.conf import settings
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from sessions_app.models import User, Workspace


class LoginForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "The name or the password is wrong.",
    }


class Login(LoginView):
    form_class = LoginForm
    template_name = "account/login.html"
    redirect_authenticated_user = True

    def get_success_url(self) -> str:
        url, user = super().get_success_url(), self.request.user
        assert isinstance(user, User)
        return _usual_workspace(user).page_url(url) if url == settings.LOGIN_REDIRECT_URL else url

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(has_accounts=User.objects.exists(), **kwargs)


def _usual_workspace(user: User) -> Workspace:
    """Someone who was invited to a team may never use their personal workspace."""
    own = user.workspace
    joined = user.memberships.exclude(workspace=own).order_by("id").first()
    if joined is None or own.sessions.exists() or own.notifications.exists():
        return own
    return joined.workspace


def throttled_name(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """One spelling for all the ways of typing a name, so that they share one count of failures."""
    return User.fold((credentials or request.POST).get("username") or "")


def locked_out(
    request: HttpRequest, response: HttpResponse, credentials: dict[str, Any] | None
) -> HttpResponse:
    seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
    context = {
        "form": LoginForm(initial={"username": request.POST.get("username", "")}),
        "next": request.POST.get("next", ""),
        "lockout": f"Wait {seconds // 60} minutes, then try again.",
    }
    page = render(request, Login.template_name, context, status=429)
    page["Retry-After"] = seconds
    return page


urlpatterns = [
    path("login", Login.as_view(), name="login"),
    path("logout", LogoutView.as_view(next_page="login"), name="logout"),
]
