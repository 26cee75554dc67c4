"""A failing model is told to the user once, however many events it fails."""

from django.db.models import Exists

from sessions_app.models import Notification, Workspace
from sessions_app.notifications import inbox
from sessions_app.on_call import escalations
from synapse_app.models import Reason, UserSettings
from synapse_app.routing.decision import Decision

# The dispatcher's model and the agent's can differ, so one working says nothing of the other.
FAILURES = {
    Reason.DISPATCHER_FAILED.value: "skipped",
    Reason.DISPATCHER_UNPARSEABLE.value: "skipped",
    Reason.MODEL_FAILED.value: "failed",
}


def note_dispatch(workspace: Workspace, decision: Decision) -> None:
    """Tell of the dispatcher's trouble, and settle each kind that its answer shows to be over."""
    for reason in (Reason.DISPATCHER_FAILED, Reason.DISPATCHER_UNPARSEABLE):
        if decision.reason == reason:
            tell_owner(workspace.pk, reason, decision.detail)
        elif decision.usage:
            note_success(workspace, reason)


def note_success(workspace: Workspace, reason: str) -> None:
    """A failed event may be an alert, so its page goes on until somebody has heard of it."""
    if workspace.synapse.told_of_model_trouble:
        paging = escalations.open_in(workspace).exclude(next_step_at=None)
        if not paging.filter(notification__topic=reason).exists():
            settle(workspace.pk, reason)


def tell_owner(workspace_id: int, reason: str, detail: str) -> None:
    if reason == Reason.DISPATCHER_UNPARSEABLE:
        # Its answer may quote the event, so it stays on the receipt.
        detail = "the dispatcher's answer was unusable, so the event was skipped."
    UserSettings.objects.filter(workspace=workspace_id, told_of_model_trouble=False).update(
        told_of_model_trouble=True
    )
    inbox.tell_of_stuck_events(
        workspace_id=workspace_id,
        topic=reason,
        message=(
            f"The model is failing: {detail}\n\n"
            "The events are kept. Once it works again, you can replay them together."
        ),
        link=f"/app/activity?status={FAILURES[reason]}",
    )


def settle(workspace_id: int, reason: str) -> None:
    if reason in FAILURES:
        still_open = Notification.objects.filter(
            workspace=workspace_id, topic__in=FAILURES.keys() - {reason}
        )
        UserSettings.objects.filter(workspace=workspace_id).update(
            told_of_model_trouble=Exists(still_open)
        )
        inbox.settle(workspace_id=workspace_id, topic=reason)
