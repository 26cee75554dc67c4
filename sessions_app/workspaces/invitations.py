"""Links that make one person a member, once."""

import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from sessions_app.accounts import accounts, scopes
from sessions_app.errors import Conflict, Missing
from sessions_app.models import Invitation, Membership, Role, User, Workspace
from sessions_app.notifications import inbox
from sessions_app.workspaces import audit, members

VALID_FOR = timedelta(days=7)


def open_of(workspace: Workspace) -> QuerySet[Invitation]:
    return _open().filter(workspace=workspace)


def invite(*, by: Membership, role: str) -> tuple[Invitation, str]:
    """Returns its token too. Only a hash of that is kept, so it cannot be shown again."""
    scopes.require_approve("invite somebody")
    workspace, token = by.workspace, secrets.token_urlsafe(32)
    with members.locked(workspace, by):
        members.require_room(workspace)
        workspace.invitations.filter(expires_at__lte=timezone.now()).delete()
        if workspace.invitations.count() >= members.MAX_MEMBERS:
            message = f"A workspace has at most {members.MAX_MEMBERS} open invitations."
            raise Conflict(message, code="limit")
        invitation = workspace.invitations.create(
            role=role, digest=_digest(token), invited_by=by, expires_at=timezone.now() + VALID_FOR
        )
        _record(invitation, "invitation.created")
    return invitation, token


@transaction.atomic
def withdraw(*, invitation: Invitation) -> None:
    if Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        _record(invitation, "invitation.withdrawn")


def url_of(token: str) -> str:
    """Absolute if NAVI_PUBLIC_URL is set."""
    return f"{settings.NAVI_PUBLIC_URL}/app/invitations/{token}"


def find(token: str) -> Invitation:
    """Raises Missing."""
    found = _open().filter(digest=_digest(token)).select_related("workspace", "invited_by__user")
    if invitation := found.first():
        return invitation
    raise Missing(
        "This invitation has been used or withdrawn, or has expired. Ask for a new one.",
        code="dead_link",
    )


def accept(*, token: str, user: User) -> Membership:
    """A refusal, such as of someone who is a member already, leaves the link good."""
    workspace = find(token).workspace
    with members.locked(workspace):
        invitation = find(token)  # Of two people at once, the second finds nothing.
        _record(invitation, "invitation.accepted", by=user)
        invitation.delete()
        membership = members.add(workspace=workspace, user=user, role=invitation.role)
        news = f"{user} has joined as {membership.role}, invited by {invitation.invited_by.user}."
        inbox.create(workspace_id=workspace.pk, message=news)
    return membership


@transaction.atomic
def accept_as_newcomer(*, token: str, username: str, password: str) -> Membership:
    """Makes a regular account. Raises ValidationError too, and the link then stays good."""
    find(token)
    user = accounts.create_user(username=username, role=Role.USER, password=password)
    return accept(token=token, user=user)


def _record(invitation: Invitation, action: str, *, by: User | None = None) -> None:
    subject = f"invitation {invitation.pk}"
    audit.record(invitation.workspace_id, action, subject, by=by, role=invitation.role)


def _open() -> QuerySet[Invitation]:
    return Invitation.objects.filter(
        expires_at__gt=timezone.now(), invited_by__user__is_active=True
    )


def _digest(token: str) -> str:
    return hashlib.sha256(token.strip().encode(errors="replace")).hexdigest()
