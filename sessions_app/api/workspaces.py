"""/workspaces, /members and /invitations."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from sessions_app.accounts import removal
from sessions_app.api.fields import ChoiceField, ModelSerializer
from sessions_app.api.views import OWNER, VIEWER, WorkspaceMixin, page_of, routes
from sessions_app.models import Invitation, Membership, Role, User
from sessions_app.workspaces import access, invitations, members, workspaces


class WorkspaceSerializer(serializers.Serializer[Membership]):
    """A workspace, as one of its members sees it."""

    slug = serializers.CharField(source="workspace.slug")
    name = serializers.CharField(source="workspace.name")
    role = ChoiceField(
        Role.values, source="workspace.role", help_text="`admin` opens the admin-only profiles."
    )
    is_personal = serializers.BooleanField(source="workspace.is_personal")
    member_role = ChoiceField(Membership.Role.values, source="role", help_text="Your role in it.")


class WorkspaceChange(serializers.Serializer[Any]):
    name = serializers.CharField(required=False)
    role = ChoiceField(Role.values, required=False, help_text="Only an admin can give `admin`.")


class NewWorkspace(WorkspaceChange):
    slug = serializers.CharField(
        required=False, help_text="Names it in URLs, for good. By default it is made from `name`."
    )


class Workspaces(WorkspaceMixin, GenericViewSet[Membership]):
    serializer_class = WorkspaceSerializer
    open_to = {"create": VIEWER}
    lookup_field = "slug"
    lookup_value_regex = r"[\w-]+"

    @property
    def slug(self) -> str:
        return self.kwargs.get("slug") or super().slug

    def get_queryset(self) -> QuerySet[Membership]:
        only_in = self.token and self.token.only_in_id
        mine = self.user.memberships.select_related("workspace")
        return mine.filter(workspace=only_in) if only_in else mine

    @extend_schema(summary="List your workspaces")
    def list(self, request: Request) -> Response:
        return page_of(self, self.get_queryset())

    @extend_schema(
        summary="Make a shared workspace, with you as its owner",
        request=NewWorkspace,
        responses={201: WorkspaceSerializer},
    )
    def create(self, request: Request) -> Response:
        access.require_whole_account(self.token)
        made = workspaces.create(by=self.user, **self.read_body(NewWorkspace))
        return Response(WorkspaceSerializer(access.enter(self.user, made.slug)).data, 201)

    @extend_schema(summary="Read a workspace")
    def retrieve(self, request: Request, slug: str) -> Response:
        return Response(WorkspaceSerializer(self.membership).data)

    @extend_schema(summary="Change a shared workspace", request=WorkspaceChange)
    def partial_update(self, request: Request, slug: str) -> Response:
        workspaces.update(workspace=self.workspace, by=self.user, **self.read_body(WorkspaceChange))
        return Response(WorkspaceSerializer(self.membership).data)

    @extend_schema(summary="Delete a shared workspace, with all that it holds")
    def destroy(self, request: Request, slug: str) -> Response:
        removal.delete_workspace(workspace=self.workspace)
        return Response(status=204)


class MemberSerializer(ModelSerializer):
    username = serializers.CharField(source="user.username", read_only=True)
    is_active = serializers.BooleanField(source="user.is_active", read_only=True)

    class Meta:
        model = Membership
        fields = ["username", "role", "is_active", "created_at"]


class Members(WorkspaceMixin, GenericViewSet[Membership]):
    serializer_class = MemberSerializer
    open_to = {"destroy": VIEWER}
    lookup_field = "username"
    lookup_value_regex = "[^/]+"

    def get_queryset(self) -> QuerySet[Membership]:
        return self.workspace.memberships.select_related("user")

    def get_object(self) -> Membership:
        name = User.fold(self.kwargs["username"])
        return get_object_or_404(self.get_queryset(), user__folded_name=name)

    @extend_schema(summary="List the workspace's members")
    def list(self, request: Request) -> Response:
        return page_of(self, self.get_queryset())

    @extend_schema(summary="Read a member")
    def retrieve(self, request: Request, username: str) -> Response:
        return Response(MemberSerializer(self.get_object()).data)

    @extend_schema(summary="Change a member's role")
    def partial_update(self, request: Request, username: str) -> Response:
        """409 if that would leave the workspace with no owner."""
        member = self.get_object()
        role = self.read_body(MemberSerializer, partial=True).get("role", member.role)
        members.change_role(membership=member, role=role, by=self.membership)
        return Response(MemberSerializer(member).data)

    @extend_schema(summary="Remove a member, or leave")
    def destroy(self, request: Request, username: str) -> Response:
        """Anyone can leave but the last owner. It takes an owner to remove somebody else."""
        member = self.get_object()
        if member == self.membership:
            members.leave(membership=member)
        else:
            members.remove(membership=member, by=self.membership)
        return Response(status=204)


class InvitationSerializer(ModelSerializer):
    invited_by = serializers.CharField(source="invited_by.user.username", read_only=True)

    class Meta:
        model = Invitation
        read_only_fields = ["invited_by", "created_at", "expires_at"]
        fields = ["id", "role", *read_only_fields]


class NewInvitationSerializer(InvitationSerializer):
    token = serializers.SerializerMethodField(help_text="It is never shown again.")
    url = serializers.SerializerMethodField(help_text="Here a newcomer can also make an account.")

    class Meta(InvitationSerializer.Meta):
        fields = [*InvitationSerializer.Meta.fields, "token", "url"]

    def get_token(self, invitation: Invitation) -> str:
        return self.context["token"]

    def get_url(self, invitation: Invitation) -> str:
        return self.context["request"].build_absolute_uri(invitations.url_of(self.context["token"]))


class Acceptance(serializers.Serializer[Any]):
    token = serializers.CharField(max_length=200)


class Invitations(WorkspaceMixin, GenericViewSet[Invitation]):
    serializer_class = InvitationSerializer
    open_to = {"list": OWNER, "retrieve": OWNER, "accept": VIEWER}

    def get_queryset(self) -> QuerySet[Invitation]:
        return invitations.open_of(self.workspace).select_related("invited_by__user")

    @extend_schema(summary="List the invitations that are still open")
    def list(self, request: Request) -> Response:
        return page_of(self, self.get_queryset())

    @extend_schema(summary="Invite one person", responses={201: NewInvitationSerializer})
    def create(self, request: Request) -> Response:
        """The link works once, for a week, and only while you are an owner."""
        made, token = invitations.invite(by=self.membership, **self.read_body(InvitationSerializer))
        shown = NewInvitationSerializer(made, context={"request": request, "token": token}).data
        return Response(shown, 201, headers={"Cache-Control": "no-store"})

    @extend_schema(summary="Read an invitation")
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(InvitationSerializer(self.get_object()).data)

    @extend_schema(summary="Withdraw an invitation")
    def destroy(self, request: Request, pk: str) -> Response:
        invitations.withdraw(invitation=self.get_object())
        return Response(status=204)

    @extend_schema(summary="Join a workspace", request=Acceptance, responses=WorkspaceSerializer)
    @action(detail=False, methods=["post"])
    def accept(self, request: Request) -> Response:
        """404 if the invitation has been used or withdrawn, or has expired."""
        access.require_whole_account(self.token)
        joined = invitations.accept(user=self.user, **self.read_body(Acceptance))
        return Response(WorkspaceSerializer(joined).data)


urlpatterns = [
    *routes("workspaces", Workspaces, "api-workspaces"),
    *routes("members", Members, "api-members"),
    *routes("invitations", Invitations, "api-invitations"),
]
