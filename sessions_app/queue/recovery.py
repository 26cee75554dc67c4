"""Lets a restarted worker go on without waiting for its predecessor's leases to run out."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog
from django.conf import settings
from django.db import connection, transaction
from django.db.models import F

from sessions_app.models import WorkerProcess
from sessions_app.queue import jobs

log = structlog.get_logger()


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
