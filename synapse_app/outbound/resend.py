"""Gives outbox events that navi gave up on another round of tries."""

from collections import Counter

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from sessions_app.errors import Conflict
from sessions_app.models import OutboxMessage
from sessions_app.queue import leases
from sessions_app.queue.wakeups import wake
from sessions_app.workspaces import audit
from synapse_app.models import OutboxEvent
from synapse_app.outbound import hub


@transaction.atomic
def failed(*, events: QuerySet[OutboxEvent]) -> int:
    """Each keeps its dedup key, so the hub can tell if it had taken one after all."""
    if not hub.source_ready():
        raise Conflict("Set SYNAPSE_SOURCE_URL and SYNAPSE_SOURCE_API_KEY first.", code="no_source")
    given_up = events.filter(status=OutboxEvent.Status.FAILED)
    for workspace_id, count in Counter(given_up.values_list("workspace", flat=True)).items():
        audit.record(workspace_id, "outbox.resent", "events for the hub", count=count)
    queued = given_up.update(
        status=OutboxEvent.Status.QUEUED,
        detail="",
        only_copy=False,  # the app got its copy when the event failed
        **leases.revoked(due_at=timezone.now()),
    )
    wake(OutboxMessage)
    return queued
