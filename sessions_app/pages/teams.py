"""Making a shared workspace, and changing or deleting it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from sessions_app.accounts import removal
from sessions_app.errors import Refusal
from sessions_app.models import Role
from sessions_app.pages.access import UserRequest, show_refusal, status_of_page
from sessions_app.pages.editing import EditForm
from sessions_app.pages.workspaces import for_every_member, shared_only
from sessions_app.workspaces import workspaces


class TeamForm(forms.Form):
    name = forms.CharField(max_length=workspaces.MAX_NAME_LENGTH)
    is_admin = forms.BooleanField(
        label="Allow SSH hosts, local programs and private addresses",
        required=False,
        help_text="This is the admin role. Every owner can then start programs on navi’s server.",
    )

    def __init__(self, *args: Any, offers_admin: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not offers_admin:
            del self.fields["is_admin"]


class NewTeamForm(TeamForm):
    slug = forms.CharField(
        label="Short name",
        required=False,
        help_text="Latin letters, digits and hyphens. It stands in links, and never changes. "
        "Leave it empty to have it made from the name.",
    )

    field_order = ["name", "slug"]


class EditTeamForm(EditForm, TeamForm):
    pass


class DeleteForm(forms.Form):
    slug = forms.CharField(widget=forms.TextInput({"autocomplete": "off"}))

    def __init__(self, *args: Any, slug: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.expected, self.fields["slug"].label = slug, f"Type “{slug}” to confirm"

    def clean_slug(self) -> str:
        if self.cleaned_data["slug"].lower() != self.expected:
            raise forms.ValidationError(f"That is not “{self.expected}”, so nothing was deleted.")
        return self.expected


@for_every_member
@login_required
def new(request: UserRequest) -> HttpResponse:
    form = NewTeamForm(request.POST or None, offers_admin=request.user.is_admin)
    if form.is_valid():
        try:
            made = workspaces.create(by=request.user, **_with_role(form.cleaned_data))
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            messages.success(request, f"You are the owner of {made}.")
            return redirect(made.page_url("/app/settings/members"))
    status = status_of_page(request, form)
    return render(request, "teams/new.html", {"form": form}, status=status)


@login_required
@shared_only
def edit(request: UserRequest) -> HttpResponse:
    form = _edit_form(request, request.POST or None)
    if form.is_valid():
        try:
            workspaces.update(
                workspace=request.workspace, by=request.user, **_with_role(form.changes)
            )
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            messages.success(request, "Saved.")
            return redirect("members")
    return _page(request, form=form, status=form.status)


@login_required
@shared_only
@require_POST
def delete(request: UserRequest) -> HttpResponse:
    workspace = request.workspace
    form = DeleteForm(request.POST, slug=workspace.slug)
    if not form.is_valid():
        return _page(request, delete_form=form, status=400)
    removal.delete_workspace(workspace=workspace)
    messages.success(request, f"{workspace} is deleted.")
    return redirect("/app/")


def _with_role(typed: dict[str, Any]) -> dict[str, Any]:
    fields = dict(typed)
    if "is_admin" in fields:
        fields["role"] = Role.ADMIN if fields.pop("is_admin") else Role.USER
    return fields


def _edit_form(request: UserRequest, data: Any = None) -> EditTeamForm:
    """Any owner can give the admin role up, but only an admin can give it."""
    workspace = request.workspace
    return EditTeamForm(
        data,
        initial={"name": workspace.name, "is_admin": workspace.is_admin},
        offers_admin=request.user.is_admin or workspace.is_admin,
    )


def _page(request: UserRequest, *, status: int, **context: Any) -> HttpResponse:
    defaults = {
        "form": _edit_form(request),
        "delete_form": DeleteForm(slug=request.workspace.slug),
    }
    return render(request, "teams/edit.html", defaults | context, status=status)


urlpatterns = [
    path("teams/new", new, name="team-new"),
    path("settings/members/workspace", edit, name="team-edit"),
    path("settings/members/workspace/delete", delete, name="team-delete"),
]
