"""A worker's claim on a row, which fences every write that it makes."""

import random
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from sessions_app import prepared
from sessions_app.models import Job
from sessions_app.queue import sql
from sessions_app.queue.lanes import Lane

J = TypeVar("J", bound=Job)

LONGEST_BACKOFF = 300
FRESH = {"crashes": 0, "strikes": 0, "retries": 0, "retrying_since": None}


class LeaseLost(BaseException):
    """The row has passed to somebody else.

    Like a cancellation, it is no Exception, so that no handler of ordinary failures swallows it.
    """


class Failure(Protocol):
    """An error that says whether, and when, another try is worth making."""

    permanent: bool
    retry_after: float | None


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
        self.pause_after = 0.0
        """The seconds for which the worker then leaves its queue alone."""
        self._staged: dict[str, Any] = {}
        self._ours = {"pk": job.pk, "epoch": job.epoch, "holder": job.holder}

    def write(self, **fields: Any) -> None:
        """Update the row if it is still ours. In a transaction, that fences all of it."""
        self.stage(**fields)
        changes, self._staged = self._staged, {}
        if not prepared.update(type(self.job), self._ours, changes or {"holder": self.holder}):
            raise LeaseLost

    def stage(self, **fields: Any) -> None:
        """Change the instance now, and its row with the next write of the same transaction."""
        self._staged |= fields
        for name, value in fields.items():
            setattr(self.job, name, value)

    def reload(self, job: J) -> None:
        """After a failed transaction, which may have left the instance ahead of its row."""
        self.job, self._staged = job, {}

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
        self.stage_progress(**fields)
        self.write()

    def stage_progress(self, **fields: Any) -> None:
        self.stage(**FRESH | fields)
        transaction.on_commit(lambda: setattr(self, "alone", False))

    def release(self, *, due_at: datetime | None = None, **fields: Any) -> None:
        """Let go, until `due_at` or for good."""
        self.write(holder="", due_at=due_at, **{"crashes": 0, "strikes": 0} | fields)

    def next_try(
        self, error: Failure, *, patience: float, was_tried: bool = True
    ) -> dict[str, Any] | None:
        """The fields with which to release it for a retry, or None if it is time to give up.

        A row that was not even tried is woken when its turn comes, so it backs off in full.
        """
        now = timezone.now()
        since = self.job.retrying_since or now
        left = patience - (now - since).total_seconds()
        if error.permanent or left <= 0:
            return None
        backoff = min(2 ** min(self.job.retries, 10), LONGEST_BACKOFF) * random.uniform(1, 1.25)
        delay = max(backoff, min(error.retry_after or 0, patience))
        return {
            "due_at": now + timedelta(seconds=delay if was_tried else min(LONGEST_BACKOFF, left)),
            "retries": self.job.retries + was_tried,
            "retrying_since": since,
        }


@dataclass(frozen=True, eq=False)
class Queue(Generic[J]):
    """A kind of job. An app's `tasks.py` makes a Celery task of it."""

    model: type[J]
    handle: Callable[[Lease[J]], Lease[Any] | None]
    """Works on the row and releases it. It may return a new row's lease, to go straight on with."""
    give_up: Callable[[Lease[J], str, str], None]
    """Ends the row as failed, with a reason code and a sentence."""
    lane: Lane = Lane.MODEL
    related: tuple[str, ...] = ("workspace",)
    """The relations that are read together with the row."""
    deferred: tuple[str, ...] = ()
    """The fields that are not read with it."""
    by_calendar: bool = False
    """Its due times are dates, not delays, so they stay as they are if the clock is set back."""
    while_full: Lane | None = None
    """It is a second way to work on another queue's rows, used while that one's lane is full."""
    unless: str = ""
    """A boolean field. It leaves alone the rows in which that is set."""
    waiting_for_model: Q | None = None
    """Its rows that the end of a model's outage wakes."""

    @cached_property
    def load(self) -> Callable[[int], list[J]]:
        """The row with this id, in a list that is empty if it is gone."""
        rows: QuerySet[J] = QuerySet(self.model).select_related(*self.related).defer(*self.deferred)
        return prepared.query(lambda pk: rows.filter(pk=pk).order_by())


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.NAVI_LEASE_SECONDS)


def held_by(holder: str) -> dict[str, Any]:
    """The fields of a new row that its maker claims at once."""
    return {"holder": holder, "due_at": lease_end()}


def revoked(*, due_at: datetime | None = None) -> dict[str, Any]:
    """The fields that take a row away from whoever holds it."""
    return FRESH | {"holder": "", "epoch": F("epoch") + 1, "due_at": due_at}


def next_due(queue: Queue[Any], *, after_workspace: int = 0) -> int | None:
    if queue.by_calendar:
        return sql.earliest_due(queue.model)
    return sql.next_due(queue.model, after_workspace=after_workspace, unless=queue.unless)


def claim(queue: Queue[J], *, holder: str, after_workspace: int = 0) -> Lease[J] | None:
    """Claim the oldest due row of the next user in turn."""
    while pk := next_due(queue, after_workspace=after_workspace):
        if lease := claim_row(queue, pk, holder=holder):
            return lease
    return None


def claim_row(queue: Queue[J], pk: int, *, holder: str, busy: bool = False) -> Lease[J] | None:
    """None if it is not due any more. `busy` says that the holder is already working on it."""
    epoch = sql.claim(queue.model, pk, holder=holder, until=lease_end(), from_others_only=busy)
    if epoch is None:
        if busy:
            # The holder's heartbeat is late, and the work is going on.
            queue.model._default_manager.filter(pk=pk, holder=holder).update(due_at=lease_end())
        return None
    job = next(iter(queue.load(pk)), None)
    return Lease(job) if job and job.epoch == epoch else None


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
