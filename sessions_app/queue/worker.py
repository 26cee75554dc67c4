"""Decides which row a Celery task is started for, and when. Both shapes run this same worker."""

import gc
import math
import os
import secrets
import socket
import threading
import time
from collections import Counter, deque
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import structlog
from celery import Task
from django.conf import settings
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from agents import llm
from sessions_app.models import Job, WorkerProcess
from sessions_app.queue import jobs, lanes, leases, local
from sessions_app.queue.heartbeat import Heartbeat
from sessions_app.queue.lanes import Lane
from sessions_app.queue.leases import Lease, Queue
from sessions_app.queue.pool import Pool

log = structlog.get_logger()

SWEEP_SECONDS = 0.5
PAUSE_AFTER_FAILURE = 1
GRACE_SECONDS = 10
HAND_BACK_SECONDS = 3
FLOOD = 8


def alive() -> QuerySet[WorkerProcess]:
    lease = timedelta(seconds=settings.NAVI_LEASE_SECONDS)
    return WorkerProcess.objects.filter(seen_at__gt=timezone.now() - lease)


def threads_needed(concurrency: int) -> int:
    jobs.tasks()
    # One more for a task that comes through the broker.
    return sum(lanes.slots(concurrency).values()) + len(jobs.chores) + 1


def _without_polls(held: Iterable[Lease[Any]]) -> list[Lease[Any]]:
    """A long poll is always under way, and only waits."""
    queues = jobs.queues()
    return [lease for lease in held if queues[type(lease.job)].lane is not Lane.LONG_POLL]


class Worker:
    """Its scheduler thread starts a task for each due row whose lane has a free slot."""

    def __init__(self, concurrency: int, pool: Pool) -> None:
        self.name = f"{socket.gethostname()[:70]}:{os.getpid()}:{secrets.token_hex(3)}"
        self.concurrency = concurrency
        self.ready = threading.Event()
        self._pool = pool
        self._tasks = jobs.tasks()
        self._heartbeat = Heartbeat(self.name, concurrency, self._held)
        self._nudged = threading.Event()
        self._stopping = threading.Event()
        self._next_sweep = 0.0
        self._chores_due = dict.fromkeys(jobs.chores, 0.0)

        self._state = threading.Condition()
        """Guards all of the following."""
        self._free: Counter[Lane] = Counter(lanes.slots(concurrency))
        self._maybe_due = dict.fromkeys(self._tasks)
        """The queues that are worth a look, in the order of their turns."""
        self._last_workspace = dict.fromkeys(self._tasks, 0)
        self._found_in_a_row = dict.fromkeys(self._tasks, 0)
        self._paused_until = dict.fromkeys(self._tasks, 0.0)
        self._offered: dict[Queue[Any], int] = {}
        """For each queue, the row for which a task was started that has not begun yet."""
        self._claiming: set[type[Job]] = set()
        """One claim at a time for each model keeps its rows in order."""
        self._working: set[Lease[Any]] = set()
        self._suspects: deque[Lease[Any]] = deque()

    def start(self) -> None:
        local.worker = self
        self._heartbeat.start()
        threading.Thread(target=self._schedule_forever, name="scheduler", daemon=True).start()
        log.info("worker.started", worker=self.name, concurrency=self.concurrency)

    def nudge(self, model: type[Job]) -> None:
        with self._state:
            self._maybe_due |= {queue: None for queue in self._tasks if queue.model is model}
        self._nudged.set()

    def at_work_on(self, model: type[Job]) -> list[int]:
        return [lease.job.pk for lease in self._held() if type(lease.job) is model]

    def is_flooded(self) -> bool:
        """Many rows that need a model are under way, or have been waiting for their turn."""
        in_a_row = (n for queue, n in self._found_in_a_row.items() if queue.lane is Lane.MODEL)
        return max(self.concurrency - self._free[Lane.MODEL], *in_a_row) > FLOOD

    def _held(self) -> list[Lease[Any]]:
        with self._state:
            return [*self._working, *self._suspects]

    # The scheduler thread

    def _schedule_forever(self) -> None:
        # First, or a warm worker's rows would wait here, and be blamed if the import killed us.
        self._warm_up()
        while not self._stopping.is_set():
            self._nudged.clear()
            try:
                while queue := self._next_queue():
                    self._start_task(queue)
                self._start_chores()
            except Exception as error:
                self._cannot_claim(error)
            self._nudged.wait(max(0, self._next_sweep - time.monotonic()))
        connection.close()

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

    def _next_queue(self) -> Queue[Any] | None:
        with self._state:
            # The sweep is why a lost wake-up, or a dead broker, only delays.
            if time.monotonic() >= self._next_sweep:
                self._next_sweep = time.monotonic() + SWEEP_SECONDS
                self._maybe_due |= dict.fromkeys(self._tasks)
            queue = next(filter(self._may_start, self._maybe_due), None)
            if queue:
                del self._maybe_due[queue]
            return queue

    def _may_start(self, queue: Queue[Any]) -> bool:
        return (
            self._free[queue.lane] > 0
            and not (queue.while_full and self._free[queue.while_full])
            and self._paused_until[queue] <= time.monotonic()
            and queue.model not in self._claiming
            and not (self._stopping.is_set() or self._suspects)
            and not any(lease.alone for lease in self._working)
        )

    def _start_task(self, queue: Queue[Any]) -> None:
        pk = leases.next_due(queue, after_workspace=self._last_workspace[queue])
        with self._state:
            self._found_in_a_row[queue] = self._found_in_a_row[queue] + 1 if pk else 0
            if pk and self._may_start(queue):
                self._pool.start_task(self._tasks[queue], pk)
                self._free[queue.lane] -= 1
                self._offered[queue] = pk
                self._claiming.add(queue.model)
                if queue.while_full:
                    self._paused_until[queue] = math.inf  # one at a time

    def _start_chores(self) -> None:
        for chore, due in self._chores_due.items():
            if due <= time.monotonic():
                self._chores_due[chore] = math.inf
                self._pool.start_task(chore)

    def _cannot_claim(self, error: Exception) -> None:
        log.warning("worker.cannot_claim", error=str(error))
        connection.close()
        self._stopping.wait(PAUSE_AFTER_FAILURE)

    # The threads of Celery's pool

    def work_on(self, queue: Queue[Any], pk: int | None) -> str:
        """What each task does. It returns a line for Celery's monitors."""
        with self._state:
            if pk is None or self._offered.get(queue) != pk:
                # It came through the broker, and so has no slot.
                self.nudge(queue.model)
                return "Woke the worker."
            del self._offered[queue]
        lease = None
        try:
            if lease := self._claim(queue, pk):
                return ", then ".join(self._perform(lease, queue))
            return "Not claimed."
        finally:
            with self._state:
                self._free[queue.lane] += 1
                self._paused_until[queue] = time.monotonic() + (lease.pause_after if lease else 0)
            self._nudged.set()

    def chore_ended(self, chore: Task) -> None:
        self._chores_due[chore] = time.monotonic() + jobs.chores[chore]

    def _claim(self, queue: Queue[Any], pk: int) -> Lease[Any] | None:
        busy = any((type(x.job), x.job.pk) == (queue.model, pk) for x in self._held())
        try:
            lease = leases.claim_row(queue, pk, holder=self.name, busy=busy)
        except Exception as error:
            lease = None
            self._cannot_claim(error)
        with self._state:
            if lease:
                self._last_workspace[queue] = lease.job.workspace_id
                lease.recalled = lease.should_yield = self._stopping.is_set()
                (self._suspects.append if jobs.is_suspect(lease) else self._working.add)(lease)
            self._claiming.remove(queue.model)
            self._state.notify_all()
            self.nudge(queue.model)
        return lease

    def _wait_until_alone(self, suspect: Lease[Any]) -> None:
        """A row that was there at several crashes runs alone, so that it harms no other."""
        with self._state:
            while (
                _without_polls(self._working) or self._claiming or self._suspects[0] is not suspect
            ):
                for other in self._working:
                    other.should_yield = other.recalled or not other.alone
                self._state.wait()
            suspect.alone = True
            self._working.add(self._suspects.popleft())

    def _perform(self, first: Lease[Any], first_queue: Queue[Any]) -> list[str]:
        """Work on the row, and on any that it leads straight to. Returns their names."""
        if jobs.is_suspect(first):
            self._wait_until_alone(first)
        names, lease = [], first
        while True:
            names.append(f"{lease.job._meta.model_name} {lease.job.pk}")
            successor = None
            try:
                if not lease.recalled:
                    successor = jobs.perform(lease, first_queue if lease is first else None)
            except BaseException:
                # Whatever it was, the lease must not be kept alive for ever.
                log.exception("work.abandoned", job=lease.job._meta.model_name, id=lease.job.pk)
            self._replace(lease, successor)
            if successor is None:
                return names
            lease = successor

    def _replace(self, lease: Lease[Any], successor: Lease[Any] | None) -> None:
        with self._state:
            self._working.remove(lease)
            if successor:
                successor.should_yield, successor.recalled = lease.should_yield, lease.recalled
                self._working.add(successor)
            if lease.job.due_at:
                wait = (lease.job.due_at - timezone.now()).total_seconds()
                if wait > 0:
                    self._next_sweep = min(self._next_sweep, time.monotonic() + wait)
                else:
                    self.nudge(type(lease.job))
            self._state.notify_all()

    # Stopping

    def stop(self) -> None:
        """Wait briefly for tool calls under way, and hand everything else back at once."""
        self._stopping.set()
        self._nudged.set()
        # In a thread, since a frozen database never answers. The leases then run out by themselves.
        leaving = threading.Thread(target=self._leave, daemon=True)
        leaving.start()
        leaving.join(GRACE_SECONDS + HAND_BACK_SECONDS)
        self._heartbeat.cancel()
        log.info("worker.stopped", worker=self.name)

    def _leave(self) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        with self._state:
            for lease in self._held():
                lease.recalled = lease.should_yield = True
            self._state.wait_for(lambda: not self._claiming)
        try:
            for model in jobs.queues():
                acting = [x.job.pk for x in self._held() if x.acting and type(x.job) is model]
                leases.hand_back(model, holder=self.name, keep=acting)
            while any(lease.acting for lease in self._held()) and time.monotonic() < deadline:
                time.sleep(0.02)
            self._heartbeat.cancel()
            # This also finds a run that a delivery started during the first pass.
            for model in jobs.queues():
                leases.hand_back(model, holder=self.name)
            if self._heartbeat.is_alive():
                self._heartbeat.join()  # A beat that is under way would list this worker again.
            WorkerProcess.objects.filter(name=self.name).delete()
        except jobs.DATABASE_DOWN as error:
            log.warning("worker.cannot_hand_back", error=str(error))
        finally:
            connection.close()
