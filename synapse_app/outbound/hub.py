"""navi's events for the hub. They go through the outbox, so a hub that is down loses none."""

from typing import Any

from django.conf import settings
from django.utils import timezone

from sessions_app.models import OutboxMessage, Run
from sessions_app.notifications import inbox
from sessions_app.notifications.transports.base import SendError, Transport
from sessions_app.queue import leases
from sessions_app.queue.wakeups import wake
from synapse_app import wire
from synapse_app.models import OutboxEvent
from synapse_app.models.outbox import HUB, new_dedup_key

MARKER = "emitted_by"


def source_ready() -> bool:
    return bool(settings.SYNAPSE_SOURCE_URL and settings.SYNAPSE_SOURCE_API_KEY)


def emit_low_level(
    *,
    workspace_id: int,
    subject: str,
    action: str,
    payload: dict[str, Any],
    priority: str = "normal",
    run: Run | None = None,
    only_copy: bool = False,
    holder: str = "",
) -> OutboxEvent | None:
    """Queue an event, if there is a source. Whoever names a `holder` makes the first try."""
    if not source_ready():
        return None
    event = OutboxEvent.objects.create(
        workspace_id=workspace_id,
        transport=HUB,
        dedup_key=new_dedup_key(),
        run=run,
        subject=subject,
        action=action,
        payload=payload | {MARKER: settings.SYNAPSE_SOURCE_NAME},
        priority=priority,
        only_copy=only_copy,
        **leases.held_by(holder) if holder else {"due_at": timezone.now()},
    )
    if not holder:
        wake(OutboxMessage)
    return event


def is_echo(envelope: dict[str, Any], *, from_hub: bool) -> bool:
    """Is this one of navi's own events, come back?"""
    source = envelope.get("source") if from_hub else None
    names = [source.get("name") if isinstance(source, dict) else source]
    layer: Any = envelope
    # The hub passes our payload on, perhaps inside the whole event that we sent.
    while isinstance(layer := layer.get("payload"), dict):
        names.append(layer.get(MARKER))
    ours = settings.SYNAPSE_SOURCE_NAME.casefold()
    return any(isinstance(name, str) and name.strip().casefold() == ours for name in names)


class Hub(Transport):
    patience = 3 * 24 * 60 * 60
    failure_event = "synapse.emit_failed"

    def send(self, message: OutboxMessage) -> str:
        if not source_ready():
            raise SendError("The source key is no longer configured.", permanent=True)
        client = wire.SynapseClient(
            settings.SYNAPSE_SOURCE_URL,
            settings.SYNAPSE_SOURCE_API_KEY,
            settings.SYNAPSE_SOURCE_NAME,
            settings.SYNAPSE_INGEST_PATH,
        )
        try:
            client.emit(
                subject=message.subject,
                action=message.action,
                payload=message.payload,
                priority=message.priority,
                dedup_key=message.dedup_key,
            )
        except wire.HubError as error:
            raise SendError(
                str(error), permanent=error.permanent, retry_after=error.retry_after
            ) from None
        return ""

    def delivered(self, message: OutboxMessage) -> None:
        inbox.settle(workspace_id=message.workspace_id, topic=HUB)

    def failed(self, message: OutboxMessage, why: str) -> None:
        if message.only_copy:
            text = message.payload["message"]
            inbox.create(
                workspace_id=message.workspace_id,
                message=text,
                level=message.action,
                run=message.run,
            )
        inbox.tell_once(
            workspace_id=message.workspace_id,
            topic=HUB,
            message=f"Synapse is not taking navi's events. {why}",
            link="/app/settings",
        )
