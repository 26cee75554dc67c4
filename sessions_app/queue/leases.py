"""A worker's claim on a row, which fences every write that it makes."""

import random
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from sessions_app.models import Job

J = TypeVar("J", bound=Job)

LONGEST_BACKOFF = 300
FRESH = {"crashes": 0, "strikes": 0, "retries": 0, "retrying_since": None}


class LeaseLost(BaseException):
    """The row has passed to somebody else.

    Like a cancellation, it is no Exception, so that no handler of ordinary failures swallows it.
    """


class Lease(Generic[J]):
    def __init__(self, job: J) -> None:
        self.job = job
        self.holder = job.holder
        self.alone = False
        """It has the worker to itself, until it makes progress."""
        self.should_yield = False
        """The worker would like it back at the next safe point."""
        self.recalled = False
        """The worker is stopping, and hands the row back itself."""
        self.acting = False
        """A side effect is under way, so a stopping worker waits for it."""
        self._row = type(job)._default_manager.filter(pk=job.pk, epoch=job.epoch, holder=job.holder)

    def write(self, **fields: Any) -> None:
        """Update the row if it is still ours. In a transaction, that fences all of it."""
        if not self._row.update(**fields or {"holder": self.holder}):
            raise LeaseLost
        for name, value in fields.items():
            setattr(self.job, name, value)

    @contextmanager
    def act(self) -> Iterator[None]:
        """Around a side effect and its record: a stopping worker waits for it or prevents it."""
        # Set before `recalled` is read; the worker does the reverse. So one sees the other.
        self.acting = True
        try:
            if self.recalled:
                raise LeaseLost
            yield
        finally:
            self.acting = False

    def progress(self, **fields: Any) -> None:
        """Write a step forward, which clears the row of any suspicion."""
        self.write(**FRESH | fields)
        transaction.on_commit(lambda: setattr(self, "alone", False))

    def release(self, *, due_at: datetime | None = None, **fields: Any) -> None:
        """Let go, until `due_at` or for good."""
        self.write(holder="", due_at=due_at, **{"crashes": 0, "strikes": 0} | fields)

    def next_try(self, *, retry_after: float | None, patience: float) -> dict[str, Any] | None:
        """The fields with which to release it for a retry, or None once patience has run out."""
        now = timezone.now()
        since = self.job.retrying_since or now
        if (now - since).total_seconds() >= patience:
            return None
        backoff = min(2 ** min(self.job.retries, 10), LONGEST_BACKOFF) * random.uniform(1, 1.25)
        delay = max(backoff, min(retry_after or 0, patience))
        return {
            "due_at": now + timedelta(seconds=delay),
            "retries": self.job.retries + 1,
            "retrying_since": since,
        }


@dataclass(frozen=True)
class Queue(Generic[J]):
    model: type[J]
    handle: Callable[[Lease[J]], Lease[Any] | None]
    """Works on the row and releases it. It may return a new row's lease, to go straight on with."""
    give_up: Callable[[Lease[J], str, str], None]
    """Ends the row as failed, with a reason code and a sentence."""
    short_job: bool = False
    """Short work with slots of its own, so that it never waits behind a reaction."""
    related: tuple[str, ...] = ("user",)
    deferred: tuple[str, ...] = ()

    def load(self, pk: int) -> QuerySet[J]:
        rows = self.model._default_manager.select_related(*self.related).defer(*self.deferred)
        return rows.filter(pk=pk)


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.NAVI_LEASE_SECONDS)


def held_by(holder: str) -> dict[str, Any]:
    """The fields of a new row that its maker claims at once."""
    return {"holder": holder, "due_at": lease_end()}


def revoked(*, due_at: datetime | None = None) -> dict[str, Any]:
    """The fields that take a row away from whoever holds it."""
    return FRESH | {"holder": "", "epoch": F("epoch") + 1, "due_at": due_at}


def claim(
    queue: Queue[J], *, holder: str, after_user: int = 0, busy: Collection[int] = ()
) -> Lease[J] | None:
    """Claim the oldest due row of the next user in turn."""
    rows = queue.model._default_manager
    while True:
        due = rows.filter(due_at__lte=timezone.now())
        line = due.order_by("user_id", "due_at", "id").values_list(
            "id", "user_id", "epoch", "holder"
        )
        head = line.first()
        if head and head[1] <= after_user:
            head = line.filter(user_id__gt=after_user).first() or head
        if head is None:
            return None
        pk, _, epoch, last_holder = head
        unchanged = due.filter(pk=pk, epoch=epoch, holder=last_holder)
        if last_holder == holder and pk in busy:
            # Our own heartbeat is late, and the work is going on.
            unchanged.update(due_at=lease_end())
            continue
        crashed = {"crashes": F("crashes") + 1} if last_holder else {}
        if unchanged.update(epoch=epoch + 1, **held_by(holder), **crashed) and (
            job := queue.load(pk).filter(epoch=epoch + 1).first()
        ):
            return Lease(job)


def extend(model: type[Job], pks: Collection[int], *, holder: str) -> None:
    rows = model._default_manager
    with transaction.atomic():
        ours = rows.filter(pk__in=pks, holder=holder)
        unlocked = ours.select_for_update(skip_locked=True, no_key=True)
        rows.filter(pk__in=unlocked.values("pk")).update(due_at=lease_end())


def hand_back(model: type[Job], *, holder: str, keep: Collection[int] = ()) -> None:
    """Make a holder's rows due at once, with no crash counted against them."""
    ours = model._default_manager.filter(due_at__isnull=False, holder=holder)
    ours.exclude(pk__in=keep).update(**revoked(due_at=timezone.now()))


def free_connection() -> None:
    """Give a pooled connection back before a long wait. SQLite's is cheaper to keep."""
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()
