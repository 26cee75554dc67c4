"""The threads that claim due rows and work on them. Both shapes run this same worker."""

import itertools
import os
import secrets
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from datetime import timedelta
from queue import SimpleQueue
from typing import Any

import structlog
from django.conf import settings
from django.db import connection
from django.db.models import Model, QuerySet
from django.utils import timezone

from agents import llm
from sessions_app.models import WorkerProcess
from sessions_app.work import jobs, leases, wakeups
from sessions_app.work.leases import Lease, Queue

log = structlog.get_logger()

ERRAND_SLOTS = 4
SWEEP_SECONDS = 0.5
GRACE_SECONDS = 10


def alive() -> QuerySet[WorkerProcess]:
    lease = timedelta(seconds=settings.NAVI_LEASE_SECONDS)
    return WorkerProcess.objects.filter(seen_at__gt=timezone.now() - lease)


class Worker:
    """One thread claims rows, one keeps their leases alive, and each slot works on one row."""

    def __init__(self, concurrency: int) -> None:
        self.name = f"{socket.gethostname()[:70]}:{os.getpid()}:{secrets.token_hex(3)}"
        self.concurrency = concurrency
        self.ready = threading.Event()
        self._queues = jobs.queues()
        self._lock = threading.Lock()
        self._working: set[Lease[Any]] = set()
        self._suspects: deque[Lease[Any]] = deque()
        self._to_slots: SimpleQueue[Lease[Any]] = SimpleQueue()
        self._maybe_due = dict.fromkeys(self._queues)
        self._last_user = dict.fromkeys(self._queues, 0)
        self._nudged = threading.Event()
        self._stopping = threading.Event()
        self._stopped = threading.Event()
        self._claimer = threading.Thread(target=self._claim_forever, daemon=True)

    def start(self) -> None:
        wakeups.listen(self)
        slots = itertools.repeat(self._work_forever, self.concurrency + ERRAND_SLOTS)
        for target in (self._warm_up, self._beat_forever, *slots):
            threading.Thread(target=target, daemon=True).start()
        self._claimer.start()
        log.info("worker.started", worker=self.name, concurrency=self.concurrency)

    def nudge(self, model: type[Model]) -> None:
        with self._lock:
            self._maybe_due[model] = None
        self._nudged.set()

    def stop(self) -> None:
        """Wait briefly for tool calls under way, and hand everything else back at once."""
        self._stopping.set()
        self._nudged.set()
        self._claimer.join(2)
        self._ask_to_yield()
        deadline = time.monotonic() + GRACE_SECONDS
        while any(lease.acting for lease in self._held()) and time.monotonic() < deadline:
            time.sleep(0.02)
        self._stopped.set()
        with suppress(*jobs.DATABASE_DOWN):  # then the leases run out by themselves
            for model in self._queues:
                ours = model._default_manager.filter(due_at__isnull=False, holder=self.name)
                ours.update(**leases.revoked(due_at=timezone.now()))
            WorkerProcess.objects.filter(name=self.name).delete()
        log.info("worker.stopped", worker=self.name)

    def _warm_up(self) -> None:
        if settings.NAVI_MODEL:
            llm.load()
        self.ready.set()

    def _held(self) -> list[Lease[Any]]:
        with self._lock:
            return [*self._working, *self._suspects]

    def _held_of(self, model: type[Model]) -> list[int]:
        return [lease.job.pk for lease in self._held() if type(lease.job) is model]

    def _ask_to_yield(self) -> None:
        with self._lock:
            for lease in self._working:
                lease.should_yield = self._stopping.is_set() or not lease.alone

    def _claim_forever(self) -> None:
        next_sweep = 0.0
        while not self._stopping.is_set():
            self._nudged.clear()
            if time.monotonic() >= next_sweep:
                # This is why a lost wake-up, or a dead broker, only delays.
                next_sweep = time.monotonic() + SWEEP_SECONDS
                with self._lock:
                    self._maybe_due |= dict.fromkeys(self._queues)
            try:
                if self._try_suspect() or self._claim_one():
                    continue
                leases.free_connection()
            except Exception as error:
                log.warning("worker.cannot_claim", error=str(error))
                connection.close()
                self._stopping.wait(1)
            self._nudged.wait(max(0, next_sweep - time.monotonic()))

    def _try_suspect(self) -> bool:
        """Run a row that was there at several crashes alone, so that it harms no other."""
        if not self._suspects:
            return False
        self._ask_to_yield()
        with self._lock:
            if self._working:
                return False
            lease = self._suspects.popleft()
            lease.alone = True
            self._hand_to_slot(lease)
        return True

    def _claim_one(self) -> bool:
        """Try one queue, taking queues in turn and users in turn. False if none is worth trying."""
        with self._lock:
            if self._suspects or any(lease.alone for lease in self._working):
                return False
            model = next((m for m in self._maybe_due if self._has_room(self._queues[m])), None)
            if model is None:
                return False
            del self._maybe_due[model]
        lease = leases.claim(
            self._queues[model],
            holder=self.name,
            after_user=self._last_user[model],
            busy=self._held_of(model),
        )
        if lease:
            self._last_user[model] = lease.job.user_id
            with self._lock:
                self._maybe_due[model] = None
                if jobs.is_suspect(lease):
                    self._suspects.append(lease)
                else:
                    self._hand_to_slot(lease)
        return True

    def _has_room(self, queue: Queue[Any]) -> bool:
        taken = sum(self._queues[type(x.job)].errand == queue.errand for x in self._working)
        return taken < (ERRAND_SLOTS if queue.errand else self.concurrency)

    def _hand_to_slot(self, lease: Lease[Any]) -> None:
        self._working.add(lease)
        self._to_slots.put(lease)

    def _work_forever(self) -> None:
        while True:
            lease = self._to_slots.get()
            successor = jobs.perform(lease)
            with self._lock:
                self._working.remove(lease)
                if successor:
                    successor.should_yield = lease.should_yield
                    self._hand_to_slot(successor)
            self._nudged.set()

    def _beat_forever(self) -> None:
        # This thread keeps its connection, so a busy pool cannot make a live worker look dead.
        while not self._stopped.is_set():
            try:
                for model, queue in self._queues.items():
                    if pks := self._held_of(model):
                        leases.extend(queue.model, pks, holder=self.name)
                WorkerProcess(self.name, self.concurrency, timezone.now()).save()
            except Exception as error:
                log.warning("worker.heartbeat_failed", error=str(error))
                connection.close()
            self._stopped.wait(settings.NAVI_LEASE_SECONDS / 4)
        connection.close()
