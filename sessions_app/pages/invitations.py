"""The page behind an invitation's link."""

from django.contrib import messages
from django.contrib.auth import login
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from sessions_app.errors import Missing, Refusal
from sessions_app.models import Invitation, Membership, User
from sessions_app.pages.access import refusal_as_message, show_refusal
from sessions_app.pages.first_run import NewAccountForm
from sessions_app.workspaces import invitations


@never_cache
@sensitive_post_parameters()
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    try:
        found = invitations.find(token)
    except Missing as refusal:
        response = render(request, "account/dead_invitation.html", {"why": refusal}, status=404)
    else:
        if isinstance(request.user, User):
            response = _join(request, found, token, request.user)
        else:
            response = _sign_up(request, found, token)
    # The address is a secret. With no-referrer, the form would fail the CSRF check.
    response["Referrer-Policy"] = "strict-origin"
    return response


def _join(request: HttpRequest, found: Invitation, token: str, user: User) -> HttpResponse:
    if request.method == "POST":
        with refusal_as_message(request):
            return _welcome(request, invitations.accept(token=token, user=user))
        return redirect("invitation", token)
    context = {
        "invitation": found,
        "is_member": user.memberships.filter(workspace=found.workspace).exists(),
        "workspace_url": found.workspace.page_url("/app/"),
    }
    return render(request, "account/invitation.html", context)


def _sign_up(request: HttpRequest, found: Invitation, token: str) -> HttpResponse:
    form = NewAccountForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        name, password = form.cleaned_data["username"], form.cleaned_data["password1"]
        try:
            joined = invitations.accept_as_newcomer(token=token, username=name, password=password)
        except Refusal as refusal:
            show_refusal(form, refusal)
        except ValidationError as error:  # such as a name that was taken a moment ago
            form.add_error(None, error.messages[0])
        else:
            login(request, joined.user, backend="django.contrib.auth.backends.ModelBackend")
            return _welcome(request, joined)
    context = {"invitation": found, "form": form}
    return render(request, "account/invitation.html", context, status=400 if form.errors else 200)


def _welcome(request: HttpRequest, membership: Membership) -> HttpResponse:
    messages.success(request, f"You have joined {membership.workspace}.")
    return redirect(membership.workspace.page_url("/app/"))


urlpatterns = [path("invitations/<str:token>", invitation, name="invitation")]
