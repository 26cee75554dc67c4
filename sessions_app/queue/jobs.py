"""The kinds of job, and what a failure in the work on a claimed row means for the row."""

from collections.abc import Callable
from functools import cache
from typing import Any

import structlog
from celery import Task, shared_task
from django.db import InterfaceError, InternalError, OperationalError, connection
from django.utils.module_loading import autodiscover_modules

from sessions_app.models import Job
from sessions_app.queue import local
from sessions_app.queue.leases import Lease, LeaseLost, Queue

log = structlog.get_logger()

# PostgreSQL raises InternalError on a standby, and in a transaction that it ended for idling.
DATABASE_DOWN = (OperationalError, InterfaceError, InternalError)
SUSPECT_AFTER_CRASHES = 2
MAX_STRIKES = 2


_declared: dict[Queue[Any], Task] = {}
chores: dict[Task, float] = {}
"""The tasks that each worker runs again and again, with the seconds between two runs."""


def task(name: str, queue: Queue[Any]) -> Task:
    """The Celery task that claims one of the queue's rows and works on it."""

    def work(pk: int | None = None) -> str:
        if local.worker is None:
            raise RuntimeError(f"{name} runs only in a worker.")
        return local.worker.work_on(queue, pk)

    _declared[queue] = shared_task(name=name)(work)
    return _declared[queue]


def chore(name: str, do: Callable[[], object], *, every: float) -> Task:
    """A Celery task that no row asks for. It must be safe for all workers to run at once."""

    def work() -> None:
        try:
            do()
        except DATABASE_DOWN as error:
            log.warning("chore.failed", chore=name, error=str(error))
            connection.close()
        finally:
            if local.worker:
                local.worker.chore_ended(celery_task)

    celery_task = shared_task(name=name)(work)
    chores[celery_task] = every
    return celery_task


@cache
def tasks() -> dict[Queue[Any], Task]:
    autodiscover_modules("tasks")
    return _declared


def queues() -> dict[type[Job], Queue[Any]]:
    return {queue.model: queue for queue in tasks() if not queue.while_full}


def is_suspect(lease: Lease[Any]) -> bool:
    return bool(lease.job.crashes >= SUSPECT_AFTER_CRASHES)


def perform(lease: Lease[Any], queue: Queue[Any] | None = None) -> Lease[Any] | None:
    """Returns the lease to go on with, if any. A row that could not be released falls due again."""
    job = {"job": lease.job._meta.model_name, "id": lease.job.pk}
    try:
        return _handle(lease, queue or queues()[type(lease.job)])
    except LeaseLost:
        log.info("work.lease_lost", **job)
    except DATABASE_DOWN as error:
        log.warning("work.abandoned", error=str(error), **job)
        connection.close()
    return None


def _handle(lease: Lease[Any], queue: Queue[Any]) -> Lease[Any] | None:
    if is_suspect(lease):
        if lease.job.strikes >= MAX_STRIKES:
            log.error("work.poisonous", job=lease.job._meta.model_name, id=lease.job.pk)
            detail = "Its worker died each time that it was tried, even when it ran alone."
            queue.give_up(lease, "worker_crashed", detail)
            return None
        lease.write(strikes=lease.job.strikes + 1)
    try:
        return queue.handle(lease)
    except DATABASE_DOWN:
        raise
    except Exception as error:
        log.exception("work.failed", job=lease.job._meta.model_name, id=lease.job.pk)
        [row] = queue.load(lease.job.pk)
        lease.reload(row)
        detail = f"An error in navi ({type(error).__name__}). The server's log has the details."
        queue.give_up(lease, "internal_error", detail)
        return None
