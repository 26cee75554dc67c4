"""Bursts, digests and albums: events that wait for each other, and are then handled as one.

On release the oldest goes on as their leader, and takes the others with it. Whatever concerns only
some of them, such as a deleted bot or a discard, first splits those off into a batch of their own.
"""

from collections import Counter
from datetime import timedelta

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from agents.text import clip
from sessions_app import locks
from sessions_app.errors import Conflict
from sessions_app.live import stream
from sessions_app.queue import leases
from sessions_app.queue.lanes import Lane
from sessions_app.queue.leases import Lease, Queue
from sessions_app.queue.wakeups import wake
from sessions_app.trust.parties import MEMBERS
from synapse_app.clock import split_messages
from synapse_app.models import Delivery, Reason, Status, WhenBusy
from synapse_app.models.clock import Batch
from synapse_app.reactions import states
from synapse_app.routing.decision import Collecting

MAX_SIZE = 1000
LINES_IN_A_DIGEST = 50
DIGEST_LENGTH = 9000
LOOK_AGAIN = timedelta(seconds=0.5)


def collect(lease: Lease[Delivery], how: Collecting) -> None:
    delivery, now = lease.job, timezone.now()
    # Each audience has a batch of its own, unless the batch ends in a notification to the members.
    key = Delivery.digest_of(f"{how.key}:{MEMBERS if how.level else delivery.audience}")
    with locks.named(delivery.workspace_id, "batches"):
        waiting = Batch.objects.filter(workspace=delivery.workspace, key=key, is_open=True)
        batch = waiting.first()
        if batch is None and how.joins_late and _catch_up(lease, key):
            return
        batch = batch or Batch(
            workspace=delivery.workspace, key=key, name=how.name, level=how.level
        )
        planned = batch.release_at
        batch.release_at = how.release_at(
            first=batch.created_at, latest=now, zone=delivery.workspace.zone
        )
        if batch.pk is None:
            batch.due_at = batch.release_at
            batch.save()
            wake(Batch)
        elif batch.release_at < planned:  # a changed rule, or a message's last piece
            waiting.update(**leases.revoked(due_at=batch.release_at))
        batch.size += states.collect(lease, batch)
        batch.save(update_fields=["release_at", "size"])
        stream.changed(delivery.workspace_id, "timers")
        if batch.size >= MAX_SIZE:
            release(batch=batch)


def release(*, batch: Batch) -> None:
    with locks.named(batch.workspace_id, "batches"):
        leader = _first(_members(batch))
        still_open = Batch.objects.filter(pk=batch.pk, is_open=True)
        if not still_open.update(is_open=False, leader=leader, **leases.revoked()):
            raise Conflict("These events have been released already.", code="released")
        if leader:
            states.send_on(_only(leader), workspace_id=batch.workspace_id)
        stream.changed(batch.workspace_id, "timers")


def split_off(chosen: QuerySet[Delivery], *, workspace_id: int) -> None:
    """Part these events from the rest of their released batches, so that each side goes its way."""
    with locks.named(workspace_id, "batches"):
        batches = Batch.objects.filter(pk__in=chosen.values("batch"), leader__isnull=False)
        leaders = Delivery.objects.filter(pk__in=batches.values("leader"), ended_at=None, run=None)
        for leader in leaders.select_for_update(no_key=True).defer(*Delivery.BULKY).order_by("id"):
            is_chosen = Q(pk__in=chosen.values("pk"))
            leaving = ~is_chosen if chosen.filter(pk=leader.pk).exists() else is_chosen
            _move_to_new_batch(leader.followers.filter(leaving), leader)


def scatter(lease: Lease[Delivery]) -> bool:
    """Have a leader and its followers go on one by one. False if it has no followers."""
    leader = lease.job
    if not leader.batch:
        return False
    with locks.named(leader.workspace_id, "batches"):
        lease.write()
        if not leader.followers.exists():
            return False
        members = _members(leader.batch)
        members.filter(when_busy="").update(when_busy=WhenBusy.QUEUE)
        states.send_on(members, workspace_id=leader.workspace_id)
        Batch.objects.filter(pk=leader.batch.pk).update(leader=None)
    return True


def digest(leader: Delivery) -> str:
    """One notification for all of a batch."""
    later = leader.followers.order_by("id").values_list("task", flat=True)
    texts = Counter([leader.task, *later])
    if texts.total() == 1:
        return leader.task
    shown = [(" ".join(text.split()), n) for text, n in texts.items()][:LINES_IN_A_DIGEST]
    fit = sum(len(text) for text, _ in shown) <= DIGEST_LENGTH
    longest = DIGEST_LENGTH if fit else DIGEST_LENGTH // len(shown)
    lines = [f"- {clip(text, longest)}" + f" ({n} times)" * (n > 1) for text, n in shown]
    left_out = sum(list(texts.values())[LINES_IN_A_DIGEST:])
    more = [f"And {left_out} more."] if left_out else []
    return "\n".join([f"{leader.batch}: {texts.total()} events", *lines, *more])


def _members(batch: Batch) -> QuerySet[Delivery]:
    return batch.deliveries.filter(ended_at=None, run=None)


def _first(members: QuerySet[Delivery]) -> Delivery | None:
    oldest_first = members.defer(*Delivery.BULKY).order_by("id")
    return oldest_first.exclude(routed_at=None).first() or oldest_first.first()


def _only(event: Delivery) -> QuerySet[Delivery]:
    return Delivery.objects.filter(pk=event.pk)


def _catch_up(lease: Lease[Delivery], key: str) -> bool:
    """Have a message's late part follow the others, if they have started no run yet."""
    leaders = Delivery.objects.filter(
        workspace=lease.job.workspace_id,
        status__in=(Status.ACCEPTED, Status.WAITING, Status.HELD),
        run=None,
        batch__key=key,
        batch__leader=F("pk"),
    )
    leader = leaders.select_for_update(of=["self"], no_key=True).defer(*Delivery.BULKY).last()
    if leader is None:
        return False
    lease.stage(batch_id=leader.batch_id)
    if leader.status == Status.HELD:
        states.hold(lease, leader.reason)
    else:
        states.wait(lease, Reason.COLLECTING)
    Batch.objects.filter(deliveries=leader).update(size=F("size") + 1)
    return True


def _move_to_new_batch(leaving: QuerySet[Delivery], old_leader: Delivery) -> None:
    old, leader = old_leader.batch, _first(leaving)
    if old is None or leader is None:
        return
    alike = {name: getattr(old, name) for name in ("workspace_id", "key", "name", "level")}
    new = Batch.objects.create(
        **alike, release_at=old.release_at, is_open=False, leader=leader, size=leaving.count()
    )
    leaving.update(batch=new)
    Batch.objects.filter(pk=old.pk).update(size=F("size") - new.size)
    if leader.status == Status.HELD:
        _only(leader).update(due_at=old_leader.due_at)
    else:
        states.send_on(_only(leader), workspace_id=leader.workspace_id)


def _release_when_due(lease: Lease[Batch]) -> None:
    batch = lease.job
    with locks.named(batch.workspace_id, "batches"):
        lease.write()
        batch.refresh_from_db(fields=["release_at"])
        if batch.release_at > timezone.now():
            lease.release(due_at=batch.release_at)
        elif _is_incomplete(batch):
            lease.release(due_at=timezone.now() + LOOK_AGAIN)
        else:
            release(batch=batch)


def _is_incomplete(batch: Batch) -> bool:
    """Only a split message is collected before it is routed."""
    part = batch.deliveries.filter(routed_at=None).defer("body").last()
    return part is not None and split_messages.has_parts_on_the_way(part)


def _give_up(lease: Lease[Batch], reason: str, detail: str) -> None:
    release(batch=lease.job)


queue = Queue(Batch, handle=_release_when_due, give_up=_give_up, lane=Lane.QUICK, by_calendar=True)
