"""Every change of a delivery's status.

A delivery is stored as accepted. It is then waiting, held or running, perhaps several times
over, and ends as finished, failed, skipped or discarded. A replay makes it accepted again.

Until it joins a run, a delivery is moved by the worker that holds its lease, or by its owner.
From then on it follows the run. A constraint ties the four endings to `ended_at`.
"""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from sessions_app import commit_log
from sessions_app.live import stream
from sessions_app.models import Run
from sessions_app.queue import leases
from sessions_app.queue.leases import Lease
from sessions_app.queue.wakeups import wake
from synapse_app.models import Attempt, Delivery, Reason, Receipt, Status, WhenBusy

RECEIPT_FIELDS = [f for f in Delivery._meta.fields if hasattr(Receipt, f.name)]
OUTCOME_FIELDS = ("status", "reason", "detail", "started_at", "ended_at", "dispatcher_usage")


# By the worker that holds it


def wait(lease: Lease[Delivery], reason: str, detail: str = "", **fields: Any) -> None:
    """It goes on by itself: at `due_at`, or else when it is the head of its conversation's line."""
    _release(lease, status=Status.WAITING, reason=reason, detail=detail, **fields)


def hold(lease: Lease[Delivery], reason: str, *, until: datetime | None = None) -> None:
    """A limit stops it. Held events go on together, so they queue to keep their order."""
    fields = {"due_at": until, "when_busy": lease.job.when_busy or WhenBusy.QUEUE}
    _release(lease, status=Status.HELD, reason=reason, detail="", **fields)
    commit_log.info("synapse.reaction_held", delivery=lease.job.pk, reason=reason)


def end(lease: Lease[Delivery], status: str, reason: str, detail: str = "", **fields: Any) -> None:
    """It is over, and started no run."""
    _release(lease, status=status, reason=reason, detail=detail, ended_at=timezone.now(), **fields)


def _release(lease: Lease[Delivery], **fields: Any) -> None:
    lease.release(**fields)
    stream.changed(lease.job.user_id, "deliveries")


# With a run


def join_run(deliveries: QuerySet[Delivery], run: Run, **fields: Any) -> None:
    """From here on workers claim the run, and no longer these deliveries."""
    deliveries.update(
        status=Status.RUNNING,
        reason="",
        detail="",
        session_id=run.session_id,
        run=run,
        **leases.revoked() | fields,
    )
    stream.changed(run.user_id, "deliveries")


def follow_run(run: Run) -> None:
    Delivery.objects.filter(run=run).update(
        status=status_of(run), reason=run.reason, detail=run.detail, ended_at=run.ended_at
    )
    stream.changed(run.user_id, "deliveries")


def status_of(run: Run) -> Status:
    """The status that a run gives its deliveries."""
    if run.status == Run.Status.RUNNING:
        return Status.RUNNING
    if run.status == Run.Status.PARKED:
        return Status.HELD if run.reason == Reason.BUDGET else Status.WAITING
    if run.reason in (Reason.USER_DISCARDED, Reason.REACTIONS_DISABLED):
        return Status.DISCARDED
    return Status.FINISHED if run.status == Run.Status.FINISHED else Status.FAILED


# By its owner


@transaction.atomic
def resume(held: QuerySet[Delivery], *, user_id: int) -> int:
    """Make held deliveries due now. Those that have joined a run are left to follow it."""
    held = held.filter(status=Status.HELD, run=None)
    due = leases.revoked(due_at=timezone.now()) | {"detail": ""}
    resumed = held.filter(routed_at=None).update(status=Status.ACCEPTED, reason="", **due)
    resumed += held.update(status=Status.WAITING, reason=Reason.ORDER, **due)
    stream.changed(user_id, "deliveries")
    wake(Delivery)
    return resumed


def discard(held: QuerySet[Delivery], *, user_id: int) -> int:
    """End held deliveries. Those that have joined a run are left to follow it."""
    stream.changed(user_id, "deliveries")
    return held.filter(status=Status.HELD, run=None).update(
        status=Status.DISCARDED,
        reason=Reason.USER_DISCARDED,
        detail="",
        ended_at=timezone.now(),
        **leases.revoked(),
    )


def begin_attempt(delivery: Delivery, *, keep_routing: bool, when_busy: str = "") -> None:
    """Keep the receipt of a delivery that has ended, and make it accepted again."""
    receipt = {f.attname: getattr(delivery, f.attname) for f in RECEIPT_FIELDS}
    Attempt.objects.create(delivery=delivery, number=delivery.attempt, **receipt)
    blank = {
        f.attname: f.get_default()
        for f in RECEIPT_FIELDS
        if f.name in OUTCOME_FIELDS or not keep_routing
    }
    Delivery.objects.filter(pk=delivery.pk).update(
        attempt=F("attempt") + 1,
        waived=True,
        needs_model=False,
        when_busy=when_busy,
        conversation_id=delivery.conversation_id if keep_routing else None,
        **blank,
        **leases.revoked(due_at=timezone.now()),
    )
    stream.changed(delivery.user_id, "deliveries")
    wake(Delivery)
