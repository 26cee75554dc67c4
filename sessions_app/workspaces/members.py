"""Who is in a shared workspace. It always keeps an owner.

`by` is the acting member. Without one it is the operator's doing, by a command or in the admin.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from sessions_app import commit_log, locks
from sessions_app.accounts import scopes
from sessions_app.errors import Conflict, Missing
from sessions_app.live import stream
from sessions_app.models import ApiToken, Membership, User, Workspace
from sessions_app.on_call import rota
from sessions_app.workspaces import access, audit, chat_accounts, workspaces

MAX_MEMBERS = 200

OWNER = Membership.Role.OWNER


@contextmanager
def locked(workspace: Workspace, by: Membership | None = None) -> Iterator[None]:
    """One change of its members at a time, by someone who is still an owner when its turn comes."""
    workspaces.require_shared(workspace)
    with locks.named(workspace.pk, "members"):
        if by:
            access.require(access.enter(by.user, workspace.slug), OWNER)
        yield


def add(*, workspace: Workspace, user: User, role: str) -> Membership:
    with locked(workspace):
        if workspace.memberships.filter(user=user).exists():
            raise Conflict(f"{user} is a member of {workspace} already.", code="already_member")
        require_room(workspace)
        membership = workspace.memberships.create(user=user, role=role)
        audit.record(workspace, "member.added", user, role=role)
        commit_log.info("member.added", workspace=workspace.pk, user=user.pk, role=role)
    return membership


def change_role(*, membership: Membership, role: str, by: Membership | None = None) -> None:
    if not membership.is_at_least(role):
        scopes.require_approve("raise a member's role", field="role")
    with locked(membership.workspace, by):
        if role != OWNER:
            _require_another_owner(membership)
            membership.invitations.all().delete()
        stored = Membership.objects.filter(pk=membership.pk)
        if not (before := stored.values_list("role", flat=True).first()):
            raise Missing(f"{membership.user} is no longer a member.", code="not_found")
        if stored.exclude(role=role).update(role=role):
            audit.record(
                membership.workspace, "member.role_changed", membership.user, role=role, was=before
            )
        membership.role = role
        if not membership.may_respond:
            rota.vacate(membership)
        chat_accounts.follow_role(membership)
        commit_log.info(
            "member.changed", workspace=membership.workspace_id, user=membership.user_id, role=role
        )


def remove(*, membership: Membership, by: Membership | None = None) -> None:
    """Their open invitations, their pairing and their tokens for it go too. Sockets close."""
    workspace = membership.workspace
    with locked(workspace, by):
        _require_another_owner(membership)
        chat_accounts.unpair(membership=membership)
        ApiToken.objects.filter(user=membership.user_id, only_in=workspace).delete()
        if Membership.objects.filter(pk=membership.pk).delete()[0]:
            audit.record(workspace, "member.removed", membership.user)
        rota.vacate(membership)
        stream.readmit(workspace.pk)
        commit_log.info("member.removed", workspace=workspace.pk, user=membership.user_id)


def leave(*, membership: Membership) -> None:
    remove(membership=membership)


def part_with(*, membership: Membership) -> None:
    """Before its person is deleted, who may have been deactivated already."""
    workspace = membership.workspace
    with locked(workspace):
        if workspace in ownerless_without([membership.user]):
            message = f"{membership.user} is the last owner of {workspace}."
            raise Conflict(message, code="last_owner")
        chat_accounts.unpair(membership=membership)
        Membership.objects.filter(pk=membership.pk).delete()
        audit.record(workspace, "member.removed", membership.user, account_deleted=True)


def ownerless_without(people: Collection[User]) -> list[Workspace]:
    """The shared workspaces that they own, and that no other active account does."""
    owners = Membership.objects.filter(role=OWNER, workspace__person=None)
    staying = access.in_force().filter(role=OWNER).exclude(user__in=people)
    theirs = Workspace.objects.filter(pk__in=owners.filter(user__in=people).values("workspace"))
    return list(theirs.exclude(pk__in=staying.values("workspace")).order_by("name"))


def require_room(workspace: Workspace) -> None:
    if workspace.memberships.count() >= MAX_MEMBERS:
        raise Conflict(f"A workspace has at most {MAX_MEMBERS} members.", code="limit")


def _require_another_owner(membership: Membership) -> None:
    """A deactivated owner does not count, since they cannot sign in."""
    owners = access.in_force().filter(workspace=membership.workspace_id, role=OWNER)
    if [*owners.values_list("pk", flat=True)[:2]] == [membership.pk]:
        raise Conflict(
            f"{membership.user} is the last owner. Make another member an owner first.",
            code="last_owner",
        )
