"""Deleting an account or a shared workspace, with everything that it holds."""

import structlog
from django.db import transaction
from django.dispatch import Signal

from sessions_app import bulk
from sessions_app.connections import connections
from sessions_app.live import stream
from sessions_app.models import Notification, Run, Session, User, Workspace
from sessions_app.runs import lifecycle
from sessions_app.workspaces import audit, members, workspaces

log = structlog.get_logger()

about_to_delete = Signal()
"""With `workspace`. Whatever still adds rows to it must stop."""
wound_down = Signal()
"""With `workspace`, once nothing is at work in it. Large tables are emptied now, in steps."""


def delete(*, user: User) -> None:
    """Their shared workspaces go on without them. Raises Conflict if one has no other owner.

    Call it outside a transaction: it takes many conversations' locks, and may ask Telegram.
    """
    account = User.objects.filter(pk=user.pk)
    with transaction.atomic():
        account.update(is_active=False)
        for membership in user.memberships.filter(workspace__person=None).order_by("workspace"):
            members.part_with(membership=membership)
    _wind_down(user.workspace)
    with transaction.atomic():
        account.select_for_update().delete()
        audit.record_for_actor("account.deleted", user)
    log.info("account.deleted", user=user.pk)


def delete_workspace(*, workspace: Workspace) -> None:
    """Call it outside a transaction, as `delete`."""
    workspaces.require_shared(workspace)
    row = Workspace.objects.filter(pk=workspace.pk)
    row.update(is_active=False)
    _wind_down(workspace)
    with transaction.atomic():
        # Its own trail goes with it.
        for personal in Workspace.objects.filter(person__memberships__workspace=workspace):
            audit.record(personal, "workspace.deleted", workspace, slug=workspace.slug)
        row.select_for_update().delete()
        stream.readmit(workspace.pk)
    log.info("workspace.deleted", workspace=workspace.pk)


def _wind_down(workspace: Workspace) -> None:
    """It is inactive by now, so no event starts a run, and no tool is called."""
    about_to_delete.send(Workspace, workspace=workspace)
    for run in list(Run.objects.of(workspace).filter(ended_at=None).select_related("session")):
        if run.session:
            lifecycle.stop(session=run.session, reason=Run.Reason.SESSION_DELETED)
    for connection in workspace.connections.all():
        connections.delete(connection=connection)
    wound_down.send(Workspace, workspace=workspace)
    for model in (Notification, Run, Session):
        bulk.delete(model.objects.filter(workspace=workspace))
