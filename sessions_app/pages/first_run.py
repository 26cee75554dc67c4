"""The page behind the link that `serve` prints while there is no account."""

from django.contrib.auth import login
from django.contrib.auth.forms import BaseUserCreationForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from sessions_app.accounts import first_run
from sessions_app.errors import Forbidden
from sessions_app.models import User


class NewAccountForm(BaseUserCreationForm[User]):
    class Meta(BaseUserCreationForm.Meta):
        model = User
        help_texts = {"username": "Letters, digits and @ . + - _"}


@never_cache
@sensitive_post_parameters()
def create_admin(request: HttpRequest) -> HttpResponse:
    token = request.GET.get("token", "").strip()
    response = _form(request, token) if first_run.admits(token) else _dead_link(request)
    # Not no-referrer: browsers then send "Origin: null", which fails the CSRF check.
    response["Referrer-Policy"] = "strict-origin"
    return response


def _form(request: HttpRequest, token: str) -> HttpResponse:
    form = NewAccountForm(request.POST or None)
    if not form.is_valid():
        return render(request, "account/first_run.html", {"form": form})
    name, password = form.cleaned_data["username"], form.cleaned_data["password1"]
    try:
        admin = first_run.create_admin(token=token, username=name, password=password)
    except Forbidden:
        return _dead_link(request)
    login(request, admin, backend="django.contrib.auth.backends.ModelBackend")
    return redirect("home")


def _dead_link(request: HttpRequest) -> HttpResponse:
    context = {"has_accounts": User.objects.exists()}
    return render(request, "account/dead_link.html", context, status=403)


urlpatterns = [path("first-run", create_admin, name="first-run")]
