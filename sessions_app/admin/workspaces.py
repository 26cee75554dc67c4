"""Workspaces, their members and invitations. It takes a superuser, so staff let nobody in."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from sessions_app.accounts import removal
from sessions_app.admin import display
from sessions_app.admin.access import GuardedAdmin, OwnedAdmin, WorkspaceField, operator
from sessions_app.admin.writes import (
    DeletesOneByOne,
    DeletesProperly,
    RefusableForm,
    ShowsRefusals,
    tell_owner,
)
from sessions_app.errors import Refusal
from sessions_app.models import Invitation, Membership, User, Workspace
from sessions_app.workspaces import access, invitations, members, workspaces

SHARED = Workspace.objects.filter(person=None).order_by("name")


class WorkspaceForm(RefusableForm):
    name = forms.CharField(max_length=workspaces.MAX_NAME_LENGTH)


class NewWorkspaceForm(WorkspaceForm):
    # Not the model's field: `workspaces.create` tidies and checks it.
    address = forms.CharField(
        label="Slug",
        required=False,
        help_text="Its pages lie under /w/SLUG/. Empty follows the name.",
    )
    first_owner = forms.ModelChoiceField(User.objects.filter(is_active=True).order_by("username"))

    def show(self, refusal: Refusal) -> None:
        if refusal.field == "slug":
            refusal.field = "address"
        super().show(refusal)


@admin.register(Workspace)
class WorkspaceAdmin(ShowsRefusals, DeletesProperly, GuardedAdmin):
    """Shared ones only. A personal workspace is changed and deleted with its user."""

    offers = ("view", "add", "change", "delete")
    consequence = "its runs are stopped, and its targets, events, sessions and connections go too."
    list_display = ("name", "slug", "role", "its_members", "created_at")
    list_filter = ("role",)
    search_fields = ("name", "slug")
    readonly_fields = ("slug", "its_members", "created_at")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Workspace]:
        return SHARED.annotate(member_count=Count("memberships"))

    def get_form(self, request: HttpRequest, obj: Any = None, *args: Any, **kwargs: Any) -> Any:
        form = WorkspaceForm if obj else NewWorkspaceForm
        return super().get_form(request, obj, *args, **kwargs | {"form": form})

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj is None:
            return ("name", "address", "role", "first_owner")
        return ("name", "slug", "role", "its_members", "created_at")

    @admin.display(description="members")
    def its_members(self, workspace: Any) -> str:
        label = f"{workspace.member_count} in all"
        return display.list_link(label, "sessions_app_membership", workspace=workspace.pk)

    def save_model(self, request: HttpRequest, obj: Workspace, form: Any, change: bool) -> None:
        data, by = form.cleaned_data, operator(request)
        if not change:
            made = workspaces.create(
                by=by,
                owner=data["first_owner"],
                name=data["name"],
                slug=data["address"],
                role=data["role"],
            )
            obj.pk = made.pk
            deed = f"made the workspace {made}, with {data['first_owner']} as its owner"
        elif changes := form.changes:
            obj.refresh_from_db(fields=["name", "role"])
            workspaces.update(workspace=obj, by=by, **changes)
            deed = "changed this workspace: " + ", ".join(
                f"its {name} is now “{getattr(obj, name)}”" for name in changes
            )
        else:
            return
        tell_owner(request, owner_id=obj.pk, deed=deed)

    def remove(self, obj: Workspace) -> None:
        removal.delete_workspace(workspace=obj)


@admin.register(Membership)
class MembershipAdmin(ShowsRefusals, OwnedAdmin):
    offers = ("view", "add", "change", "delete")
    joins = ("user",)
    list_display = ("user", "account", "role", "created_at")
    list_filter = ("role",)
    search_fields = ("user__username",)
    ordering = ("workspace__name", "user__username")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Membership]:
        return super().get_queryset(request).filter(workspace__person=None)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ("workspace", "user", "role")

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ("workspace", "user") if obj else ()

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "workspace":
            return WorkspaceField(SHARED)
        return super().formfield_for_foreignkey(db_field, request, **kwargs)

    def save_model(self, request: HttpRequest, obj: Membership, form: Any, change: bool) -> None:
        if not change:
            obj.pk = members.add(workspace=obj.workspace, user=obj.user, role=obj.role).pk
            deed = f"added {obj.user} as {obj.role}"
        elif form.changed_data:
            members.change_role(membership=obj, role=obj.role)
            deed = f"changed the role of {obj.user} to {obj.role}"
        else:
            return
        tell_owner(request, owner_id=obj.workspace_id, deed=deed)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        lines = [f"{obj}: their open invitations and their pairing go too." for obj in objs]
        return lines, {"memberships": len(lines)}, set(), []

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().delete_view(request, *args, **kwargs)
        except Refusal as refusal:
            self.message_user(request, str(refusal), messages.ERROR)
            return redirect("admin:sessions_app_membership_changelist")

    def delete_model(self, request: HttpRequest, obj: Membership) -> None:
        members.remove(membership=obj)
        tell_owner(request, owner_id=obj.workspace_id, deed=f"removed {obj.user}")

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        """One at a time: deleting several would report as deleted an owner who has to stay."""
        return {}


@admin.register(Invitation)
class InvitationAdmin(ShowsRefusals, DeletesOneByOne, OwnedAdmin):
    """Deleting one withdraws it."""

    offers = ("view", "add", "delete")
    joins = ("invited_by__user",)
    list_display = ("__str__", "role", "inviter", "expires_at")

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ("account", "role", "inviter", "expires_at") if obj else ("workspace", "role")

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        owned = SHARED.filter(
            memberships__user=operator(request), memberships__role=Membership.Role.OWNER
        )
        why = "An invitation is in your name, so these are the workspaces that you own."
        return WorkspaceField(owned, help_text=why)

    @admin.display(description="invited by")
    def inviter(self, invitation: Invitation) -> str:
        return str(invitation.invited_by.user)

    def save_model(self, request: HttpRequest, obj: Invitation, form: Any, change: bool) -> None:
        by = access.enter(operator(request), obj.workspace.slug)
        invitation, request.META["navi.invitation"] = invitations.invite(by=by, role=obj.role)
        obj.pk = invitation.pk

    def delete_model(self, request: HttpRequest, obj: Invitation) -> None:
        invitations.withdraw(invitation=obj)

    def response_add(self, request: HttpRequest, obj: Any, *args: Any) -> HttpResponse:
        """On a page of its own, since a message would carry the link in a cookie."""
        url = invitations.url_of(request.META["navi.invitation"])
        context = self.admin_site.each_context(request) | {
            "title": str(obj),
            "opts": self.opts,
            "url": request.build_absolute_uri(url),
            "days": invitations.VALID_FOR.days,
        }
        return TemplateResponse(request, "admin/invitation.html", context)
