"""The threads that claim due rows and work on them. Both shapes run this same worker."""

import gc
import itertools
import os
import secrets
import socket
import threading
import time
from collections import deque
from datetime import timedelta
from queue import SimpleQueue
from typing import Any

import structlog
from django.conf import settings
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from agents import llm
from sessions_app.models import Job, WorkerProcess
from sessions_app.queue import jobs, leases, recovery, wakeups
from sessions_app.queue.leases import Lease, Queue

log = structlog.get_logger()

SHORT_JOB_SLOTS = 4
SWEEP_SECONDS = 0.5
GRACE_SECONDS = 10
HAND_BACK_SECONDS = 3
FORGET_AFTER = timedelta(days=1)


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
        self._next_sweep = 0.0
        self._nudged = threading.Event()
        self._stopping = threading.Event()
        self._stopped = threading.Event()
        self._claiming = threading.Lock()

    def start(self) -> None:
        wakeups.listen(self)
        slots = itertools.repeat(self._work_forever, self.concurrency + SHORT_JOB_SLOTS)
        for target in (self._claim_forever, self._beat_forever, *slots):
            threading.Thread(target=target, daemon=True).start()
        log.info("worker.started", worker=self.name, concurrency=self.concurrency)

    def nudge(self, model: type[Job]) -> None:
        with self._lock:
            self._maybe_due[model] = None
        self._nudged.set()

    def stop(self) -> None:
        """Wait briefly for tool calls under way, and hand everything else back at once."""
        self._stopping.set()
        self._nudged.set()
        # In a thread, since a frozen database never answers. The leases then run out by themselves.
        leaving = threading.Thread(target=self._leave, daemon=True)
        leaving.start()
        leaving.join(GRACE_SECONDS + HAND_BACK_SECONDS)
        self._stopped.set()
        log.info("worker.stopped", worker=self.name)

    def _leave(self) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        with self._claiming, self._lock:
            for lease in self._working:
                lease.recalled = lease.should_yield = True
        try:
            for model in self._queues:
                acting = [x.job.pk for x in self._held() if x.acting and type(x.job) is model]
                leases.hand_back(model, holder=self.name, keep=acting)
            while any(lease.acting for lease in self._held()) and time.monotonic() < deadline:
                time.sleep(0.02)
            self._stopped.set()
            # This also finds a run that a delivery started during the first pass.
            for model in self._queues:
                leases.hand_back(model, holder=self.name)
            WorkerProcess.objects.filter(name=self.name).delete()
        except jobs.DATABASE_DOWN as error:
            log.warning("worker.cannot_hand_back", error=str(error))
        finally:
            connection.close()

    def _held(self) -> list[Lease[Any]]:
        with self._lock:
            return [*self._working, *self._suspects]

    def _held_of(self, model: type[Job]) -> list[int]:
        return [lease.job.pk for lease in self._held() if type(lease.job) is model]

    def _warm_up(self) -> None:
        try:
            if settings.NAVI_MODEL:
                llm.load()
        except Exception:
            log.exception("worker.cannot_load_litellm")
        # What was imported lives for ever. Collecting it would cost pauses, and seconds at exit.
        gc.freeze()
        self.ready.set()
        log.info("worker.ready", worker=self.name)

    def _claim_forever(self) -> None:
        # First, or a warm worker's rows would wait here, and be blamed if the import killed us.
        self._warm_up()
        while not self._stopping.is_set():
            self._nudged.clear()
            self._sweep_if_due()
            try:
                with self._claiming:
                    if self._stopping.is_set() or self._try_suspect() or self._claim_one():
                        continue
                leases.free_connection()
            except Exception as error:
                log.warning("worker.cannot_claim", error=str(error))
                connection.close()
                self._stopping.wait(1)
            self._nudged.wait(max(0, self._next_sweep - time.monotonic()))
        connection.close()

    def _sweep_if_due(self) -> None:
        """This is why a lost wake-up, or a dead broker, only delays."""
        with self._lock:
            if time.monotonic() >= self._next_sweep:
                self._next_sweep = time.monotonic() + SWEEP_SECONDS
                self._maybe_due |= dict.fromkeys(self._queues)

    def _try_suspect(self) -> bool:
        """Run a row that was there at several crashes alone, so that it harms no other."""
        if not self._suspects:
            return False
        with self._lock:
            for other in self._working:
                other.should_yield = not other.alone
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
        taken = sum(self._queues[type(x.job)].short_job == queue.short_job for x in self._working)
        return taken < (SHORT_JOB_SLOTS if queue.short_job else self.concurrency)

    def _hand_to_slot(self, lease: Lease[Any]) -> None:
        self._working.add(lease)
        self._to_slots.put(lease)

    def _work_forever(self) -> None:
        while True:
            lease = self._to_slots.get()
            successor = None
            try:
                successor = jobs.perform(lease)
            except BaseException:
                # If this thread died, its lease would be kept alive for ever.
                log.exception("work.abandoned", job=lease.job._meta.model_name, id=lease.job.pk)
            with self._lock:
                self._working.remove(lease)
                if successor:
                    successor.should_yield, successor.recalled = lease.should_yield, lease.recalled
                    self._hand_to_slot(successor)
                if lease.job.due_at:
                    wait = (lease.job.due_at - timezone.now()).total_seconds()
                    self._next_sweep = min(self._next_sweep, time.monotonic() + wait)
            self._nudged.set()

    def _beat_forever(self) -> None:
        # This thread keeps its connection, so a busy pool cannot make a live worker look dead.
        with recovery.present():
            while not self._stopped.is_set():
                try:
                    self._beat()
                except Exception as error:
                    log.warning("worker.heartbeat_failed", error=str(error))
                    connection.close()
                self._stopped.wait(settings.NAVI_LEASE_SECONDS / 4)
        connection.close()

    def _beat(self) -> None:
        for model, queue in self._queues.items():
            if pks := self._held_of(model):
                leases.extend(queue.model, pks, holder=self.name)
        now = timezone.now()
        if not WorkerProcess.objects.filter(name=self.name).update(seen_at=now):
            WorkerProcess.objects.filter(seen_at__lt=now - FORGET_AFTER).delete()
            WorkerProcess.objects.create(name=self.name, concurrency=self.concurrency, seen_at=now)
