"""Keeps a worker's leases from running out, and lists the worker as alive."""

import threading
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import structlog
from django.conf import settings
from django.db import connection
from django.utils import timezone

from sessions_app.models import WorkerProcess
from sessions_app.queue import jobs, leases, recovery
from sessions_app.queue.leases import Lease

log = structlog.get_logger()

FORGET_AFTER = timedelta(days=1)


class Heartbeat(threading.Thread):
    """It keeps its connection, so that a busy pool cannot make a live worker look dead."""

    def __init__(self, holder: str, concurrency: int, held: Callable[[], list[Lease[Any]]]) -> None:
        super().__init__(name="heartbeat", daemon=True)
        self._holder = holder
        self._concurrency = concurrency
        self._held = held
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    def run(self) -> None:
        with recovery.present():
            while not self._cancelled.is_set():
                try:
                    self._beat_on_one_connection()
                except Exception as error:
                    log.warning("worker.heartbeat_failed", error=str(error))
                    connection.close()
                    self._pause()
        connection.close()

    def _beat_on_one_connection(self) -> None:
        with connection.cursor():  # While a cursor is open, its connection stays out of the pool.
            while not self._cancelled.is_set():
                self._beat()
                self._pause()

    def _pause(self) -> None:
        self._cancelled.wait(settings.NAVI_LEASE_SECONDS / 4)

    def _beat(self) -> None:
        for model in jobs.queues():
            if pks := [lease.job.pk for lease in self._held() if type(lease.job) is model]:
                leases.extend(model, pks, holder=self._holder)
        now, workers = timezone.now(), WorkerProcess.objects
        if not workers.filter(name=self._holder).update(seen_at=now):
            workers.filter(seen_at__lt=now - FORGET_AFTER).delete()
            workers.create(name=self._holder, concurrency=self._concurrency, seen_at=now)
