"""The events of a deactivated account are held. Admins are told, since its owner cannot be."""

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.urls import reverse

from sessions_app.models import Notification, User, Workspace
from sessions_app.models.workspaces import Role
from sessions_app.notifications import inbox
from synapse_app.limits import holds
from synapse_app.models import Delivery, Reason, Status
from synapse_app.reactions import ordering


def watch() -> None:
    """A chore, so that it finds an account however it was changed, and whatever was under way."""
    held = Delivery.objects.filter(status=Status.HELD, reason=Reason.ACCOUNT_INACTIVE)
    for workspace in Workspace.objects.filter(Exists(held.filter(workspace=OuterRef("pk")))):
        if workspace.is_active:
            _go_on(workspace, held.filter(workspace=workspace))
        elif workspace.targets.filter(is_active=True).exists():  # else it is being deleted
            _tell_admins(workspace)


def _go_on(workspace: Workspace, held: QuerySet[Delivery]) -> None:
    Notification.objects.filter(topic=_topic(workspace)).update(topic="")
    holds.let_go(workspace, held)
    ordering.wake_all_heads(workspace.pk)


def _tell_admins(workspace: Workspace) -> None:
    admins = User.objects.filter(Q(is_superuser=True) | Q(role=Role.ADMIN), is_active=True)
    for workspace_id in admins.values_list("workspace", flat=True):
        inbox.tell_once(
            workspace_id=workspace_id,
            topic=_topic(workspace),
            message=f"Events are arriving for “{workspace}”, whose account is deactivated. They "
            "are kept, and go on if it is activated again. To refuse them, disable its targets.",
            link=reverse("admin:synapse_app_target_changelist"),
        )


def _topic(workspace: Workspace) -> str:
    return f"inactive:{workspace.pk}"
