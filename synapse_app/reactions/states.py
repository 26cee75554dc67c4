"""How a worker leaves a delivery that starts no run: ended, held or waiting."""

from datetime import datetime
from typing import Any

import structlog
from django.utils import timezone

from sessions_app.live import stream
from sessions_app.queue.leases import Lease
from synapse_app.models import Delivery, Status

log = structlog.get_logger()


def end(lease: Lease[Delivery], status: str, reason: str, detail: str = "", **fields: Any) -> None:
    _leave(lease, status=status, reason=reason, detail=detail, ended_at=timezone.now(), **fields)


def hold(lease: Lease[Delivery], reason: str, *, until: datetime | None = None) -> None:
    _leave(lease, status=Status.HELD, reason=reason, detail="", due_at=until)
    log.info("synapse.reaction_held", delivery=lease.job.pk, reason=reason)


def wait(lease: Lease[Delivery], reason: str, detail: str = "", **fields: Any) -> None:
    _leave(lease, status=Status.WAITING, reason=reason, detail=detail, **fields)


def _leave(lease: Lease[Delivery], **fields: Any) -> None:
    lease.release(**fields)
    stream.changed(lease.job.user_id, "deliveries")
