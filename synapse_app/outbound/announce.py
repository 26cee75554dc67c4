"""Sends a message to a workspace's members, at the places that its `push_target` names."""

from dataclasses import dataclass

from agents.text import clip
from sessions_app.models import Level, Notification, Run, Workspace
from sessions_app.notifications import inbox
from sessions_app.on_call.shifts import Roster
from synapse_app.models import OutboxEvent, UserSettings
from synapse_app.outbound import hub

PRIORITIES = {
    Level.INFO.value: "normal",
    Level.WARNING.value: "high",
    Level.INTERVENTION.value: "critical",
}


@dataclass(frozen=True)
class SendResult:
    notification: Notification | None
    hub_event: OutboxEvent | None

    def report(self) -> str:
        """What really happened, so that the agent neither assumes nor retries."""
        event = self.hub_event
        outcomes: dict[str, list[str]] = {"Delivered": [], "Queued for retry": [], "Skipped": []}
        delivered, queued, skipped = outcomes.values()
        if self.notification or (event and event.status == OutboxEvent.Status.FAILED):
            delivered.append("app")
        else:
            skipped.append("app (push_target is synapse)")
        if event is None:
            why = "push_target is app" if hub.source_ready() else "source key not configured"
            skipped.append(f"synapse ({why})")
        elif event.status == OutboxEvent.Status.DELIVERED:
            delivered.append("synapse")
        else:
            place = f"synapse ({event.detail.rstrip('.')})" if event.detail else "synapse"
            (queued if event.status == OutboxEvent.Status.QUEUED else skipped).append(place)
        if self.notification:
            copies = self.notification.copies.select_related("channel", "subscription")
            outcomes["On its way"] = [copy.place for copy in copies.order_by("id")]
        return ". ".join(
            f"{name}: {', '.join(places)}" for name, places in outcomes.items() if places
        )


def send(
    *,
    settings: UserSettings,
    message: str,
    level: str,
    run: Run | None = None,
    title: str = "",
    key: str = "",
    link: str = "",
    holder: str = "",
) -> SendResult:
    """With no source key, a message meant for Synapse alone goes to the app instead."""
    message = clip(message, inbox.MAX_LENGTH)
    only_hub = settings.push_target == UserSettings.PushTarget.SYNAPSE
    if only_hub and level == Level.INTERVENTION and Roster(settings.workspace).now:
        only_hub = False  # The hub knows no rota.
    notification = hub_event = None
    if settings.push_target != UserSettings.PushTarget.APP:
        hub_event = hub.emit_low_level(
            workspace_id=settings.workspace_id,
            subject="navi-notification",
            action=level,
            payload={
                **whose(settings.workspace),
                "message": message,
                "level": level,
                "session_id": str(run.session_id) if run else None,
            },
            priority=PRIORITIES[level],
            run=run,
            only_copy=only_hub,
            holder=holder,
        )
    if not (only_hub and hub_event):
        notification = inbox.create(
            workspace_id=settings.workspace_id,
            message=message,
            level=level,
            run=run,
            title=title,
            key=key,
            link=link,
        )
    return SendResult(notification, hub_event)


def whose(workspace: Workspace) -> dict[str, str | None]:
    """For the hub. Anybody can give a shared workspace any name, so it never passes for a user."""
    if workspace.is_personal:
        return {"user": workspace.name}
    return {"user": None, "workspace": workspace.slug}
