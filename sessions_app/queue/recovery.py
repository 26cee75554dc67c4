"""Keeps rows from waiting for nothing: for a dead worker, or for a clock that was set back."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog
from django.conf import settings
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from sessions_app.models import WorkerProcess
from sessions_app.queue import jobs, leases

log = structlog.get_logger()

LEAST_STEP_SECONDS = 2


@contextmanager
def present() -> Iterator[None]:
    """Around the time in which a worker is listed as a `WorkerProcess`.

    All of SQLite's workers have one data folder, and share a lock in it that ends with their
    process. So one that can have the lock to itself knows that the others are dead, not frozen.
    """
    if connection.vendor != "sqlite":
        yield
        return
    with (settings.NAVI_DATA_DIR / "workers.lock").open("a") as lock:
        with suppress(BlockingIOError, *jobs.DATABASE_DOWN):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            requeue_dead_workers()
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield


@transaction.atomic
def requeue_dead_workers() -> None:
    """Make dead workers' rows due now, ahead of newer ones.

    The rows keep their holder, so that the next claim counts the crash.
    """
    dead = WorkerProcess.objects.all()
    for model in jobs.queues():
        stranded = model._default_manager.filter(due_at__isnull=False, holder__in=dead.values("pk"))
        if count := stranded.update(due_at=F("created_at")):
            log.info("worker.inherited", job=model._meta.model_name, count=count)
    dead.delete()


class ClockWatch:
    """A due time that was "now" lies in the future once the clock has been set back."""

    def __init__(self) -> None:
        self._offset: float | None = None

    def __call__(self) -> None:
        offset = time.time() - time.monotonic()
        if self._offset is None:
            # It may have been set back while no worker ran.
            _bring_forward(created_at__gt=timezone.now())
        elif offset < self._offset - LEAST_STEP_SECONDS:
            log.warning("worker.clock_set_back", seconds=round(self._offset - offset))
            _bring_forward()
        self._offset = offset


def _bring_forward(**chosen: object) -> None:
    """A row that has a reason to wait finds it again, and goes back to waiting."""
    now, lease_end = timezone.now(), leases.lease_end()
    for model, queue in jobs.queues().items():
        if not queue.by_calendar:
            rows = model._default_manager.filter(**chosen)
            rows.filter(due_at__gt=now, holder="").update(due_at=now)
            rows.filter(due_at__gt=lease_end).update(due_at=lease_end)
