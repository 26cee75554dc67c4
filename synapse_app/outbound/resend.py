"""Gives outbox events that navi gave up on another round of tries."""

from django.db.models import QuerySet
from django.utils import timezone

from sessions_app.errors import Conflict
from sessions_app.models import OutboxMessage
from sessions_app.queue import leases
from sessions_app.queue.wakeups import wake
from synapse_app.models import OutboxEvent
from synapse_app.outbound import hub


def failed(*, events: QuerySet[OutboxEvent]) -> int:
    """Each keeps its dedup key, so the hub can tell if it had taken one after all."""
    if not hub.source_ready():
        raise Conflict("Set SYNAPSE_SOURCE_URL and SYNAPSE_SOURCE_API_KEY first.", code="no_source")
    queued = events.filter(status=OutboxEvent.Status.FAILED).update(
        status=OutboxEvent.Status.QUEUED,
        detail="",
        only_copy=False,  # the app got its copy when the event failed
        **leases.revoked(due_at=timezone.now()),
    )
    wake(OutboxMessage)
    return queued
