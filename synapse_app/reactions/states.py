"""Every change of a delivery's status.

A delivery is stored as accepted. It is then waiting, held or running, perhaps several times
over, and ends as finished, failed, skipped or discarded. A replay makes it accepted again.

Until it joins a run, a delivery is moved by the worker that holds its lease, or by its owner.
From then on it follows the run. A constraint ties the four endings to `ended_at`.
"""

from datetime import datetime
from typing import Any

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Value, When
from django.utils import timezone

from sessions_app import bulk, commit_log, prepared
from sessions_app.live import stream
from sessions_app.models import Run, User
from sessions_app.queue import leases
from sessions_app.queue.leases import Lease
from sessions_app.queue.wakeups import wake
from synapse_app.models import Attempt, Batch, Delivery, Reason, Receipt, Status, WhenBusy

RECEIPT_FIELDS = [f for f in Delivery._meta.fields if hasattr(Receipt, f.name)]
OUTCOME_FIELDS = (
    "status",
    "reason",
    "detail",
    "started_at",
    "ended_at",
    "dispatcher_usage",
    "model_tries",
)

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
IN_PARKED_RUN = Q(Exists(Run.objects.filter(pk=OuterRef("run"), ended_at=None)))
"""Of held deliveries: those that follow their run, and are not moved by themselves."""
_FOLLOWING = {"status": Status.WAITING, "reason": Reason.COLLECTING}

# By the worker that holds it


def wait(lease: Lease[Delivery], reason: str, detail: str = "", **fields: Any) -> None:
    """It goes on by itself: at `due_at`, or else when it is the head of its conversation's line."""
    _release(lease, status=Status.WAITING, reason=reason, detail=detail, **fields)
    lease.job.followers.filter(status=Status.HELD).update(**_FOLLOWING)


def hold(lease: Lease[Delivery], reason: str, *, until: datetime | None = None) -> None:
    """A limit stops it. Held events go on together, so they queue to keep their order."""
    fields = {"status": Status.HELD, "reason": reason, "detail": ""}
    fields |= {"when_busy": _queueing(lease.job)}
    _release(lease, due_at=until, **fields)
    _take_along(lease.job, **fields)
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
    if not leader.batch_id:
        return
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
    outcome = {"status": status_of(run), "reason": run.reason, "detail": run.detail}
    prepared.update(Delivery, {"run": run}, outcome | _ending(run.ended_at))
    stream.changed(run.workspace_id, "deliveries")


def status_of(run: Run) -> Status:
    """The status that a run gives its deliveries."""
    if run.status == Run.Status.RUNNING:
        return Status.RUNNING
    if run.status == Run.Status.PARKED:
        is_held = run.reason in (Reason.BUDGET, Reason.ACCOUNT_INACTIVE)
        return Status.HELD if is_held else Status.WAITING
    if run.reason in (Reason.USER_DISCARDED, Reason.REACTIONS_DISABLED):
        return Status.DISCARDED
    return Status.FINISHED if run.status == Run.Status.FINISHED else Status.FAILED


# With a batch


def collect(lease: Lease[Delivery], batch: Batch) -> int:
    """Put it in the batch, with any that follow it. Returns how many that makes."""
    joining = 1 + lease.job.count_followers()
    _take_along(lease.job, batch=batch, **_FOLLOWING)
    wait(lease, Reason.COLLECTING, batch=batch)
    return joining


def rejoin(replayed: list[Delivery], batch_id: int) -> None:
    """In the transaction that replays them: have the first take the others with it again."""
    leader, *others = (each.pk for each in replayed)
    Batch.objects.filter(pk=batch_id).update(leader=leader)
    Delivery.objects.filter(pk=leader).update(batch=batch_id)
    Delivery.objects.filter(pk__in=others).update(batch=batch_id, **_FOLLOWING, **leases.revoked())


def send_on(collected: QuerySet[Delivery], *, workspace_id: int) -> None:
    """Make these due: a batch's leader, or members that no longer have one."""
    collected.update(needs_model=False, **_going_on())
    stream.changed(workspace_id, "deliveries")
    wake(Delivery)


def _going_on() -> dict[str, Any]:
    return leases.revoked(due_at=timezone.now()) | {
        "status": Case(
            When(routed_at=None, then=Value(Status.ACCEPTED)), default=Value(Status.WAITING)
        ),
        "reason": Case(When(routed_at=None, then=Value("")), default=Value(Reason.ORDER)),
        "detail": "",
    }


# By its owner


def resume(held: QuerySet[Delivery], *, workspace_id: int) -> int:
    """Make held deliveries due now. Those that have joined a run are left to follow it."""
    following, others = _by_place(held)
    resumed = bulk.update(following, **_FOLLOWING) + bulk.update(others, **_going_on())
    stream.changed(workspace_id, "deliveries")
    wake(Delivery)
    return resumed


def discard(held: QuerySet[Delivery], *, workspace_id: int) -> int:
    """End held deliveries. Those that have joined a run are left to follow it."""
    fields = {"status": Status.DISCARDED, "reason": Reason.USER_DISCARDED, "detail": ""}
    ending = fields | _ending(timezone.now()) | leases.revoked()
    discarded = sum(bulk.update(each, **ending) for each in _by_place(held))
    stream.changed(workspace_id, "deliveries")
    return discarded


def _by_place(held: QuerySet[Delivery]) -> tuple[QuerySet[Delivery], QuerySet[Delivery]]:
    """Those that follow a leader, and the rest. In this order, none is ever left without one."""
    held = held.filter(~IN_PARKED_RUN, status=Status.HELD)
    led = Batch.objects.filter(pk=OuterRef("batch"), leader__isnull=False)
    follows = Exists(led.exclude(leader=OuterRef("pk")))
    return held.filter(follows), held.filter(~follows)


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
        past_budget=False,
        needs_model=False,
        when_busy=when_busy,
        batch=None,
        conversation_id=delivery.conversation_id if keep_routing else None,
        **blank | {"replayed_by_id": by and by.pk},
        **leases.revoked(due_at=timezone.now()),
    )
    stream.changed(delivery.workspace_id, "deliveries")
    wake(Delivery)
