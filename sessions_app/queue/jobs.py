"""Works on one claimed row, and decides what a failure in it means for the row."""

from functools import cache
from typing import Any

import structlog
from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError, connection
from django.utils.module_loading import import_string

from sessions_app.models import Job
from sessions_app.queue.leases import Lease, LeaseLost, Queue, free_connection

log = structlog.get_logger()

# PostgreSQL raises InternalError on a standby, and in a transaction that it ended for idling.
DATABASE_DOWN = (OperationalError, InterfaceError, InternalError)
SUSPECT_AFTER_CRASHES = 2
MAX_STRIKES = 2


@cache
def queues() -> dict[type[Job], Queue[Any]]:
    return {queue.model: queue for queue in map(import_string, settings.NAVI_QUEUES)}


def is_suspect(lease: Lease[Any]) -> bool:
    return bool(lease.job.crashes >= SUSPECT_AFTER_CRASHES)


def perform(lease: Lease[Any]) -> Lease[Any] | None:
    """Returns the lease to go on with, if any. A row that could not be released falls due again."""
    job = {"job": lease.job._meta.model_name, "id": lease.job.pk}
    try:
        return _handle(lease)
    except LeaseLost:
        log.info("work.lease_lost", **job)
    except DATABASE_DOWN as error:
        log.warning("work.abandoned", error=str(error), **job)
        connection.close()
    finally:
        free_connection()
    return None


def _handle(lease: Lease[Any]) -> Lease[Any] | None:
    queue = queues()[type(lease.job)]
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
        # The failed transaction may have left the instance ahead of its row.
        lease.job = queue.load(lease.job.pk).get()
        detail = f"An error in navi ({type(error).__name__}). The server's log has the details."
        queue.give_up(lease, "internal_error", detail)
        return None
