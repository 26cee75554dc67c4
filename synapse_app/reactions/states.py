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
from sessions_app.models import Run, User
from sessions_app.queue import leases
from sessions_app.queue.leases import Lease
from sessions_app.queue.wakeups import wake
from synapse_app.models import Attempt, Delivery, Reason, Receipt, Status, WhenBusy

RECEIPT_FIELDS = [f for f in Delivery._meta.fields if hasattr(Receipt, f.name)]
OUTCOME_FIELDS = ("status", "reason", "detail", "started_at", "ended_at", "dispatcher_usage")

ROUTING_FIELDS = (
    "routed_at",
    "rule",
    "understood",
    "task",
    "requested_profile_id",
    "session_key",
    "conversation_id",
    "withheld",
    "dispatcher_sources",
)

# By the worker that holds it


def wait(lease: Lease[Delivery], reason: str, detail: str = "", **fields: Any) -> None:
    """It goes on by itself: at `due_at`, or else when it is the head of its conversation's line."""
    _release(lease, status=Status.WAITING, reason=reason, detail=detail, **fields)


def hold(lease: Lease[Delivery], reason: str, *, until: datetime | None = None) -> None:
    """A limit stops it. Held events go on together, so they queue to keep their order."""
    fields = {"due_at": until, "when_busy": _queueing(lease.job)}
    _release(lease, status=Status.HELD, reason=reason, detail="", **fields)
    commit_log.info("synapse.reaction_held", delivery=lease.job.pk, reason=reason)


def end(lease: Lease[Delivery], status: str, reason: str, detail: str = "", **fields: Any) -> None:
    """It is over, and started no run."""
    fields |= {"status": status, "reason": reason, "detail": detail, **_ending(timezone.now())}
    _release(lease, **fields)
    _take_along(lease.job, **fields)


def _queueing(delivery: Delivery) -> str:
    if delivery.when_busy or delivery.busy_choice != WhenBusy.NEW_SESSION:
        return delivery.when_busy
    return WhenBusy.QUEUE


def _ending(moment: datetime | None) -> dict[str, Any]:
    """Search reads the receipt again, now that it says more."""
    return {"ended_at": moment, "to_index": True} if moment else {"ended_at": None}


def _take_along(leader: Delivery, **fields: Any) -> None:
    routing = {name: getattr(leader, name) for name in ROUTING_FIELDS}
    leader.followers.filter(routed_at=None).update(**routing)
    leader.followers.update(**fields)


def _release(lease: Lease[Delivery], **fields: Any) -> None:
    lease.release(**fields)
    stream.changed(lease.job.workspace_id, "deliveries")


# With a run


def join_run(joining: Lease[Delivery] | Delivery, run: Run, **fields: Any) -> None:
    """From here on workers claim the run, and no longer this delivery."""
    fields |= {
        "status": Status.RUNNING,
        "reason": "",
        "detail": "",
        "session_id": run.session_id,
        "run": run,
    }
    if isinstance(joining, Lease):
        delivery = joining.job
        joining.stage_progress(**fields)
        joining.release()
    else:
        delivery = joining
        Delivery.objects.filter(pk=delivery.pk).update(**leases.revoked() | fields)
    _take_along(delivery, **fields)
    stream.changed(run.workspace_id, "deliveries")


def follow_run(run: Run) -> None:
    Delivery.objects.filter(run=run).update(
        status=status_of(run), reason=run.reason, detail=run.detail, **_ending(run.ended_at)
    )
    stream.changed(run.workspace_id, "deliveries")


def status_of(run: Run) -> Status:
    """The status that a run gives its deliveries."""
    if run.status == Run.Status.RUNNING:
        return Status.RUNNING
    if run.status == Run.Status.PARKED:
        return Status.HELD if run.reason == Reason.BUDGET else Status.WAITING
    if run.reason in (Reason.USER_DISCARDED, Reason.REACTIONS_DISABLED):
        return Status.DISCARDED
    return Status.FINISHED if run.status == Run.Status.FINISHED else Status.FAILED


# With a batch


def lead(delivery: Delivery) -> None:
    """Send the first of some collected events on its way. The others follow it."""
    status, reason = (Status.WAITING, Reason.ORDER) if delivery.routed_at else (Status.ACCEPTED, "")
    Delivery.objects.filter(pk=delivery.pk).update(
        status=status,
        reason=reason,
        detail="",
        needs_model=False,
        **leases.revoked(due_at=timezone.now()),
    )
    stream.changed(delivery.workspace_id, "deliveries")
    wake(Delivery)


# By its owner


@transaction.atomic
def resume(held: QuerySet[Delivery], *, workspace_id: int) -> int:
    """Make held deliveries due now. Those that have joined a run are left to follow it."""
    held = held.filter(status=Status.HELD, run=None)
    due = leases.revoked(due_at=timezone.now()) | {"detail": ""}
    resumed = held.filter(routed_at=None).update(status=Status.ACCEPTED, reason="", **due)
    resumed += held.update(status=Status.WAITING, reason=Reason.ORDER, **due)
    stream.changed(workspace_id, "deliveries")
    wake(Delivery)
    return resumed


def discard(held: QuerySet[Delivery], *, workspace_id: int) -> int:
    """End held deliveries. Those that have joined a run are left to follow it."""
    stream.changed(workspace_id, "deliveries")
    held = held.filter(status=Status.HELD, run=None)
    fields = {"status": Status.DISCARDED, "reason": Reason.USER_DISCARDED, "detail": ""}
    ending = fields | _ending(timezone.now())
    for leader in held.exclude(batch=None).defer(*Delivery.BULKY):
        _take_along(leader, **ending)
    return held.update(**ending, **leases.revoked())


def begin_attempt(
    delivery: Delivery, *, keep_routing: bool, when_busy: str = "", by: User | None = None
) -> None:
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
        batch=None,
        conversation_id=delivery.conversation_id if keep_routing else None,
        **blank | {"replayed_by_id": by and by.pk},
        **leases.revoked(due_at=timezone.now()),
    )
    stream.changed(delivery.workspace_id, "deliveries")
    wake(Delivery)
