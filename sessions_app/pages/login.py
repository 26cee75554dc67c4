"""Signing in and out. django-axes throttles this login and admin's alike."""

from typing import Any

from allauth.account.utils import perform_login
from django.conf import settings
from django.contrib.auth import logout, user_logged_out
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView, LogoutView
from django.core.exceptions import ValidationError
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from sessions_app.accounts import known_browsers
from sessions_app.models import User, Workspace
from sessions_app.notifications import this_device


class LoginForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "The name or the password is wrong.",
    }


class StaffLoginForm(LoginForm):
    def confirm_login_allowed(self, user: Any) -> None:
        if not user.is_staff:
            raise ValidationError("The admin is for staff, and this is not a staff account.")


class Login(LoginView):
    form_class = LoginForm
    template_name = "account/login.html"
    redirect_authenticated_user = True

    def form_valid(self, form: Any) -> HttpResponse:
        """allauth signs them in, or first asks for their second factor."""
        if self.request.user.is_authenticated:  # in the admin, as someone who is not staff
            logout(self.request)
        user = form.get_user()
        response: HttpResponse = perform_login(
            self.request, user, redirect_url=self._next_for(user)
        )
        known_browsers.mark(response, user)
        return response

    def get_success_url(self) -> str:
        return self._next_for(self.request.user)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(has_accounts=User.objects.exists(), **kwargs)

    def _next_for(self, user: Any) -> str:
        url = super().get_success_url()
        return start_page(user) if url == settings.LOGIN_REDIRECT_URL else url


class AdminLogin(Login):
    """In place of the admin's own, which would sign staff in without their second factor."""

    form_class = StaffLoginForm
    next_page = "admin:index"
    extra_context = {"is_for_staff": True}

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        self.redirect_authenticated_user = request.user.is_staff
        return super().dispatch(request, *args, **kwargs)


@receiver(user_logged_out)
def end_pushes(request: HttpRequest, user: User | None, **kwargs: Any) -> None:
    if user:
        this_device.remove(request, user)


def start_page(user: User) -> str:
    return _usual_workspace(user).page_url(settings.LOGIN_REDIRECT_URL)


def _usual_workspace(user: User) -> Workspace:
    """Someone who was invited to a team may never use their personal workspace."""
    own = user.workspace
    joined = user.memberships.exclude(workspace=own).order_by("id").first()
    if joined is None or own.sessions.exists() or own.notifications.exists():
        return own
    return joined.workspace


def throttled_name(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """One spelling for all the ways of typing a name, so that they share one count of failures."""
    name = User.fold((credentials or request.POST).get("username") or "")
    # A folded name has no capitals, so nobody can type this one.
    return f"{name} (Known browser)" if known_browsers.is_known(request, name) else name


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
    path("login", Login.as_view(), name="account_login"),  # the name by which allauth asks for it
    path("logout", LogoutView.as_view(next_page="login"), name="logout"),
]
