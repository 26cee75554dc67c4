"""Bursts, digests and albums: events that wait for each other, and are then handled as one.

On release the oldest goes on, and whatever becomes of it becomes of the others.
"""

from collections import Counter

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
from synapse_app.models import Delivery, Reason
from synapse_app.models.clock import Batch
from synapse_app.reactions import states
from synapse_app.routing.decision import Collecting

MAX_SIZE = 1000
ALBUM_SECONDS = 2
LINES_IN_A_DIGEST = 50


def album_of(delivery: Delivery) -> Collecting | None:
    if delivery.batch_id or delivery.attempt > 1:
        return None
    group = delivery.target.sender.album(delivery.envelope)
    key = f"album:{delivery.target_id}:{delivery.natural_key}:{group}"
    return Collecting(key, "An album", quiet_seconds=ALBUM_SECONDS) if group else None


def collect(lease: Lease[Delivery], how: Collecting) -> None:
    delivery, now = lease.job, timezone.now()
    # Each audience has a batch of its own, unless the batch ends in a notification to the members.
    key = Delivery.digest_of(f"{how.key}:{MEMBERS if how.level else delivery.audience}")
    with locks.named(delivery.workspace_id, "batches"):
        waiting = Batch.objects.filter(workspace=delivery.workspace, key=key, is_open=True)
        batch = waiting.first() or Batch(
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
        elif batch.release_at < planned:  # its rule has been changed
            waiting.update(**leases.revoked(due_at=batch.release_at))
        batch.size += 1 + delivery.followers.update(batch=batch)
        batch.save(update_fields=["release_at", "size"])
        states.wait(lease, Reason.COLLECTING, batch=batch)
        stream.changed(delivery.workspace_id, "timers")
        if batch.size >= MAX_SIZE:
            release(batch=batch)


def release(*, batch: Batch) -> None:
    with locks.named(batch.workspace_id, "batches"):
        members = batch.deliveries.filter(reason=Reason.COLLECTING).defer(*Delivery.BULKY)
        leader = (
            members.exclude(routed_at=None).order_by("id").first() or members.order_by("id").first()
        )
        still_open = Batch.objects.filter(pk=batch.pk, is_open=True)
        if not still_open.update(is_open=False, leader=leader, **leases.revoked()):
            raise Conflict("These events have been released already.", code="released")
        if leader:
            states.lead(leader)
        stream.changed(batch.workspace_id, "timers")


def digest(leader: Delivery) -> str:
    """One notification for all of a batch."""
    later = leader.followers.order_by("id").values_list("task", flat=True)
    texts = Counter([leader.task, *later])
    if texts.total() == 1:
        return leader.task
    lines = [
        f"- {clip(' '.join(text.split()), 180)}" + f" ({n} times)" * (n > 1)
        for text, n in texts.items()
    ]
    left_out = sum(list(texts.values())[LINES_IN_A_DIGEST:])
    more = [f"And {left_out} more."] if left_out else []
    return "\n".join([f"{leader.batch}: {texts.total()} events", *lines[:LINES_IN_A_DIGEST], *more])


def _release_when_due(lease: Lease[Batch]) -> None:
    batch = lease.job
    with locks.named(batch.workspace_id, "batches"):
        lease.write()
        batch.refresh_from_db(fields=["release_at"])
        if batch.release_at > timezone.now():
            lease.release(due_at=batch.release_at)
        else:
            release(batch=batch)


def _give_up(lease: Lease[Batch], reason: str, detail: str) -> None:
    release(batch=lease.job)


queue = Queue(Batch, handle=_release_when_due, give_up=_give_up, lane=Lane.QUICK, by_calendar=True)
