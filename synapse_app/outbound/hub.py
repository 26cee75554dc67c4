"""navi's events for the hub. They go through the outbox, so a hub that is down loses none."""

from contextlib import suppress
from typing import Any

import structlog
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from sessions_app.models import Run
from sessions_app.notifications import inbox
from sessions_app.queue import leases
from sessions_app.queue.leases import Lease, LeaseLost, Queue
from sessions_app.queue.wakeups import wake
from synapse_app import wire
from synapse_app.models import OutboxEvent

log = structlog.get_logger()

RETRY_SECONDS = 3 * 24 * 60 * 60
MARKER = "emitted_by"


def source_ready() -> bool:
    return bool(settings.SYNAPSE_SOURCE_URL and settings.SYNAPSE_SOURCE_API_KEY)


def emit_low_level(
    *,
    user_id: int,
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
        user_id=user_id,
        run=run,
        subject=subject,
        action=action,
        payload=payload | {MARKER: settings.SYNAPSE_SOURCE_NAME},
        priority=priority,
        only_copy=only_copy,
        **leases.held_by(holder) if holder else {"due_at": timezone.now()},
    )
    if not holder:
        wake(OutboxEvent)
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


def send_now(event: OutboxEvent) -> None:
    """Make the first try at an event that was emitted with a holder."""
    with suppress(LeaseLost):
        send(Lease(event))


def send(lease: Lease[OutboxEvent]) -> None:
    event = lease.job
    if not source_ready():
        return give_up(lease, "no_source", "The source key is no longer configured.")
    client = wire.SynapseClient(
        settings.SYNAPSE_SOURCE_URL,
        settings.SYNAPSE_SOURCE_API_KEY,
        settings.SYNAPSE_SOURCE_NAME,
        settings.SYNAPSE_INGEST_PATH,
    )
    leases.free_connection()
    with lease.act():
        try:
            client.emit(
                subject=event.subject,
                action=event.action,
                payload=event.payload,
                priority=event.priority,
                dedup_key=event.dedup_key,
            )
        except wire.HubError as error:
            return _retry_or_give_up(lease, error)
        with transaction.atomic():
            lease.release(status=OutboxEvent.Status.DELIVERED, detail="")
            inbox.settle(user_id=event.user_id, topic="hub")
    if event.retries:
        _hurry_the_rest()
    return None


def give_up(lease: Lease[OutboxEvent], reason: str, detail: str) -> None:
    event = lease.job
    with transaction.atomic():
        lease.release(status=OutboxEvent.Status.FAILED, detail=detail)
        if event.only_copy:
            inbox.create(
                user_id=event.user_id,
                message=event.payload["message"],
                level=event.action,
                run=event.run,
            )
        inbox.tell_once(
            user_id=event.user_id,
            topic="hub",
            message=f"Synapse is not taking navi's events. {detail}",
            link="/app/settings",
        )


def _retry_or_give_up(lease: Lease[OutboxEvent], error: wire.HubError) -> None:
    log.warning("synapse.emit_failed", outbox_event=lease.job.pk, error=str(error))
    retry = not error.permanent and lease.next_try(
        retry_after=error.retry_after, patience=RETRY_SECONDS
    )
    if retry:
        lease.release(detail=str(error), **retry)
    else:
        give_up(lease, "hub_failed", str(error))


def _hurry_the_rest() -> None:
    """The hub is back, so the others need not sit out their backoff."""
    now = timezone.now()
    OutboxEvent.objects.filter(due_at__gt=now, holder="").update(due_at=now)
    wake(OutboxEvent)


queue = Queue(OutboxEvent, handle=send, give_up=give_up, short_job=True, related=("run",))
