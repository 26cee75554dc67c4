"""Deleting an account with everything that it owns."""

import structlog
from django.db import transaction
from django.dispatch import Signal

from sessions_app.connections import connections
from sessions_app.models import Run, User, Workspace
from sessions_app.runs import lifecycle

log = structlog.get_logger()


about_to_delete = Signal()
"""With `workspace`. Whatever still adds rows to it must stop."""


def delete(*, user: User) -> None:
    """Call it outside a transaction: it takes many conversations' locks, and may ask Telegram."""
    account = User.objects.filter(pk=user.pk)
    # From here on no event starts a run, and no tool is called.
    account.update(is_active=False)
    about_to_delete.send(Workspace, workspace=user.workspace)
    for run in list(
        Run.objects.filter(workspace=user.workspace, ended_at=None).select_related("session")
    ):
        if run.session:
            lifecycle.stop(session=run.session, reason=Run.Reason.SESSION_DELETED)
    for connection in user.workspace.connections.all():
        connections.delete(connection=connection)
    with transaction.atomic():
        account.select_for_update().delete()
    log.info("account.deleted", user=user.pk)
