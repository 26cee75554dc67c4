"""The worker's own threads, on rows that they see committed."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from sessions_app.models import Probe, WorkerProcess
from sessions_app.queue import heartbeat, local, recovery, wakeups, worker
from sessions_app.queue.leases import claim
from tests.stack import eventually

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def go_on():
    event = threading.Event()
    yield event
    event.set()


class Threads:
    """In place of Celery's pool, which a process can have only one of."""

    def start_task(self, queue, pk):
        def work():
            try:
                self.worker.work_on(queue, pk)
            finally:
                connection.close()

        threading.Thread(target=work, daemon=True).start()


@pytest.fixture
def start(bench):
    started = []

    def start(concurrency=2):
        pool = Threads()
        pool.worker = worker.Worker(concurrency, pool)
        started.append(pool.worker)
        started[-1].start()
        return started[-1]

    yield start
    for each in started:
        each.stop()
    local.worker = None


def wait_for_results(bench, *jobs):
    eventually(lambda: all(bench.row(job).results for job in jobs))
    return [bench.row(job).results for job in jobs]


def test_a_wake_up_reaches_a_worker_that_is_not_sweeping(bench, user, start, monkeypatch):
    monkeypatch.setattr(worker, "SWEEP_SECONDS", 3600)
    first = bench.add(user)
    start()
    wait_for_results(bench, first)
    second = bench.add(user)
    wakeups.wake(Probe)
    assert wait_for_results(bench, second) == ["done"]


def test_a_row_can_ask_for_a_pause_before_the_next(bench, user, start):
    began = []

    def handle(lease):
        began.append(time.monotonic())
        lease.pause_after = 0.3
        lease.release(results="done")

    bench.handle = handle
    rows = [bench.add(user), bench.add(user)]
    start(concurrency=1)
    wait_for_results(bench, *rows)
    assert began[1] - began[0] >= 0.3


def test_a_row_is_found_without_a_wake_up(bench, user, start):
    start().ready.wait()
    assert wait_for_results(bench, bench.add(user)) == ["done"]


def test_racing_claims_give_each_row_to_one_worker(bench, user):
    jobs = [bench.add(user).pk for _ in range(40)]

    def claim_all(holder):
        try:
            return [lease.job.pk for lease in iter(lambda: claim(bench.queue, holder=holder), None)]
        finally:
            connection.close()

    with ThreadPoolExecutor() as workers:
        assert sorted(pk for won in workers.map(claim_all, "abcd") for pk in won) == jobs


def test_a_worker_takes_no_more_than_its_slots_and_keeps_their_leases(
    bench, user, start, go_on, settings
):
    settings.NAVI_LEASE_SECONDS = 1
    bench.handle = lambda lease: go_on.wait() and lease.release(results="done")
    jobs = [bench.add(user) for _ in range(3)]
    name = start(concurrency=2).name
    first_end = eventually(lambda: bench.row(jobs[1]).holder and bench.row(jobs[1]).due_at)
    eventually(lambda: bench.row(jobs[1]).due_at > first_end)
    assert [bench.row(job).holder for job in jobs] == [name, name, ""]

    go_on.set()
    wait_for_results(bench, *jobs)
    assert [bench.row(job).epoch for job in jobs] == [1, 1, 1]


@pytest.fixture
def stranded(bench, user):
    """A row whose lease has an hour to go, held by a worker that is listed but silent."""
    if connection.vendor != "sqlite":
        pytest.skip("Only SQLite's workers are sure to share a folder.")

    def strand():
        WorkerProcess.objects.create(name="silent", concurrency=1, seen_at=timezone.now())
        return bench.add(user, holder="silent", due_at=timezone.now() + timedelta(hours=1))

    return strand


def test_a_restarted_worker_goes_on_at_once_and_counts_the_crash(bench, stranded, start):
    bench.handle = lambda lease: lease.release(results={"crashes": lease.job.crashes})
    job = stranded()
    name = start().name
    assert wait_for_results(bench, job) == [{"crashes": 1}]
    assert [process.name for process in eventually(worker.alive)] == [name]


def test_a_second_worker_leaves_the_rows_of_a_frozen_one_alone(bench, stranded, start):
    with recovery.present():
        job = stranded()
        name = start().name
        eventually(worker.alive().filter(name=name).exists)
    assert (bench.row(job).holder, bench.row(job).due_at) == ("silent", job.due_at)


def test_a_slot_outlives_anything_that_a_row_raises(bench, user, start, settings):
    settings.NAVI_LEASE_SECONDS = 1

    def handle(lease):
        if lease.job.epoch == 1:
            raise asyncio.CancelledError
        lease.release(results="done")

    bench.handle = handle
    start(concurrency=1)
    assert wait_for_results(bench, bench.add(user)) == ["done"]


def test_a_suspect_runs_alone_once_the_others_have_yielded(bench, user, start):
    steps = []

    def handle(lease):
        steps.append(("in", lease.job.pk))
        if lease.job == slow:
            eventually(lambda: lease.should_yield)
        time.sleep(0.1)
        steps.append(("out", lease.job.pk))
        lease.release(results="done")

    bench.handle = handle
    slow, _, _ = jobs = [bench.add(user), bench.add(user, crashes=2), bench.add(user)]
    start(concurrency=8)
    wait_for_results(bench, *jobs)
    assert steps == [(step, job.pk) for job in jobs for step in ("in", "out")]


def test_a_stop_hands_work_back_at_once_and_waits_for_a_side_effect(bench, user, start, go_on):
    under_way = threading.Barrier(3)

    def handle(lease):
        if lease.job == thinking:
            under_way.wait()
            go_on.wait()
            return
        with lease.act():
            under_way.wait()
            eventually(lambda: not bench.row(thinking).holder)
            lease.release(results="done")

    bench.handle = handle
    thinking, acting = bench.add(user), bench.add(user)
    running = start()
    under_way.wait(60)
    eventually(worker.alive().exists)
    running.stop()

    assert bench.row(acting).results == "done"
    assert claim(bench.queue, holder="heir").job.crashes == 0
    assert not worker.alive()


def test_a_worker_that_stops_during_a_heartbeat_is_not_listed_again(start, go_on, monkeypatch):
    beating, beat = threading.Event(), heartbeat.Heartbeat._beat

    def slow_beat(self):
        beating.set()
        time.sleep(1)
        beat(self)
        go_on.set()

    monkeypatch.setattr(heartbeat.Heartbeat, "_beat", slow_beat)
    running = start()
    beating.wait(60)
    running.stop()
    go_on.wait(60)
    assert not worker.alive()
