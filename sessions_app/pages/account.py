"""The signed-in user's password and API tokens."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import PasswordChangeForm
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from sessions_app.accounts import accounts
from sessions_app.accounts.scopes import Scope
from sessions_app.models import User, Workspace
from sessions_app.notifications import this_device
from sessions_app.pages.access import UserRequest, status_of_page
from sessions_app.pages.workspaces import for_every_member


class PasswordForm(PasswordChangeForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["old_password"].widget.attrs["autofocus"] = False


class TokenForm(forms.Form):
    name = forms.CharField(
        label="Token name",
        max_length=100,
        required=False,
        widget=forms.TextInput({"placeholder": "What will use it"}),
    )
    scopes = forms.MultipleChoiceField(
        label="It may",
        choices=[
            (Scope.READ, "Read\nEvents, sessions and the set-up."),
            (Scope.WRITE, "Write\nChange the set-up, chat and replay."),
            (Scope.APPROVE, "Approve\nAnswer approvals. With Write, also let more run unasked."),
        ],
        initial=[Scope.READ],
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one."},
    )
    days = forms.TypedChoiceField(
        label="Expires",
        choices=[
            (7, "In a week"),
            (30, "In 30 days"),
            (90, "In 90 days"),
            (365, "In a year"),
            ("", "Never"),
        ],
        coerce=int,
        empty_value=None,
        initial=90,
        required=False,
    )

    def __init__(self, user: User, *args: Any) -> None:
        super().__init__(*args)
        theirs = Workspace.objects.filter(memberships__user=user).order_by("pk")
        # A form that was opened before they left their last team must not lose its choice.
        if len(theirs) > 1 or self.data.get("only_in"):
            self.fields["only_in"] = forms.ModelChoiceField(
                theirs, label="Works in", empty_label="All of your workspaces", required=False
            )


@for_every_member
@login_required
@sensitive_post_parameters()
def account(request: UserRequest) -> HttpResponse:
    form = PasswordForm(request.user, request.POST or None)
    if not form.is_valid():
        return _page(request, password_form=form)
    update_session_auth_hash(request, form.save())
    done = "The password is changed, and your other devices are signed out."
    if this_device.remove_others(request, request.user):
        done += " They get no pushes until you enable those again under Notifications."
    messages.success(request, done)
    return redirect("account")


@for_every_member
@login_required
@require_POST
@never_cache
def create_token(request: UserRequest) -> HttpResponse:
    form = TokenForm(request.user, request.POST)
    if not form.is_valid():
        return _page(request, token_form=form)
    # No redirect: the token would have to wait in a cookie or the session.
    token = accounts.create_token(user=request.user, **form.cleaned_data)
    return _page(request, new_token=token)


@for_every_member
@login_required
@require_POST
def revoke_token(request: UserRequest, pk: int) -> HttpResponse:
    accounts.revoke_token(token=get_object_or_404(request.user.api_tokens, pk=pk))
    messages.success(request, "The token is revoked.")
    return redirect("account")


def _page(request: UserRequest, **context: Any) -> HttpResponse:
    defaults = {
        "password_form": PasswordForm(request.user),
        "token_form": TokenForm(request.user),
        "tokens": request.user.api_tokens.select_related("only_in").order_by("-id"),
    }
    status = status_of_page(request, *map(context.get, ("password_form", "token_form")))
    return render(request, "account/account.html", defaults | context, status=status)


urlpatterns = [
    path("settings/account", account, name="account"),
    path("settings/account/tokens", create_token, name="token-new"),
    path("settings/account/tokens/<int:pk>/revoke", revoke_token, name="token-revoke"),
]
