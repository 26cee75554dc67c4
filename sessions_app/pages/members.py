"""A shared workspace's members and its open invitations."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from sessions_app.errors import Refusal
from sessions_app.models import Membership
from sessions_app.pages.access import (
    UserRequest,
    refusal_as_message,
    show_refusal,
    status_of_page,
)
from sessions_app.pages.editing import EditForm
from sessions_app.pages.workspaces import for_every_member, shared_only
from sessions_app.workspaces import invitations, members

ROLES = [
    ("viewer", "Viewer\nReads events, sessions, notes and the set-up, and gets notifications."),
    ("responder", "Responder\nAlso chats, answers approvals, replays and corrects routing."),
    ("owner", "Owner\nAlso changes the set-up and the members, and can delete everything."),
]


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=ROLES, widget=forms.RadioSelect, initial="responder")


class ChangeRoleForm(EditForm, RoleForm):
    pass


@login_required
@shared_only
def member_list(request: UserRequest) -> HttpResponse:
    return _page(request)


@login_required
@shared_only
@require_POST
@never_cache
def invite(request: UserRequest) -> HttpResponse:
    form = RoleForm(request.POST)
    if form.is_valid():
        try:
            made, token = invitations.invite(by=request.membership, **form.cleaned_data)
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            # No redirect: the link would have to wait in a cookie or the session.
            link = request.build_absolute_uri(invitations.url_of(token))
            return _page(request, made=made, link=link)
    return _page(request, form=form)


@login_required
@require_POST
def withdraw(request: UserRequest, pk: int) -> HttpResponse:
    invitations.withdraw(invitation=get_object_or_404(request.workspace.invitations, pk=pk))
    messages.success(request, "The invitation is withdrawn.")
    return redirect("members")


@login_required
def edit(request: UserRequest, pk: int) -> HttpResponse:
    member = _member(request, pk)
    if request.workspace.is_personal:
        return redirect("team-new")
    form = ChangeRoleForm(request.POST or None, initial={"role": member.role})
    if form.is_valid():
        try:
            members.change_role(membership=member, by=request.membership, **form.cleaned_data)
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            messages.success(request, f"{member.user} has the role {member.role}.")
            return redirect("members")
    context = {"member": member, "form": form}
    return render(request, "teams/member.html", context, status=form.status)


@login_required
@require_POST
def remove(request: UserRequest, pk: int) -> HttpResponse:
    member = _member(request, pk)
    if member == request.membership:
        return leave(request)
    with refusal_as_message(request):
        members.remove(membership=member, by=request.membership)
        messages.success(request, f"{member.user} is removed. Rotate any secret that they knew.")
    return redirect("members")


@for_every_member
@login_required
@shared_only
@require_POST
def leave(request: UserRequest) -> HttpResponse:
    with refusal_as_message(request):
        members.leave(membership=request.membership)
        messages.success(request, f"You have left {request.workspace}.")
        return redirect("/app/")
    return redirect("members")


def _member(request: UserRequest, pk: int) -> Membership:
    return get_object_or_404(request.workspace.memberships.select_related("user"), pk=pk)


def _page(request: UserRequest, **context: Any) -> HttpResponse:
    workspace = request.workspace
    defaults = {
        "members": workspace.memberships.select_related("user").order_by("user__folded_name"),
        "invitations": invitations.open_of(workspace)
        .select_related("invited_by__user")
        .order_by("-id"),
        "valid_days": invitations.VALID_FOR.days,
        "form": RoleForm(),
    }
    status = status_of_page(request, context.get("form"))
    return render(request, "teams/members.html", defaults | context, status=status)


urlpatterns = [
    path("settings/members", member_list, name="members"),
    path("settings/members/leave", leave, name="member-leave"),
    path("settings/members/<int:pk>", edit, name="member"),
    path("settings/members/<int:pk>/remove", remove, name="member-remove"),
    path("settings/invitations", invite, name="invitation-new"),
    path("settings/invitations/<int:pk>/withdraw", withdraw, name="invitation-withdraw"),
]
