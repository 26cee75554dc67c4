"""Redis, the database and the hub go away and come back, and no process of navi is restarted."""

from contextlib import ExitStack, contextmanager
from statistics import median

import pytest
import redis

from tests.faults.agent import Moment
from tests.faults.aim import paused
from tests.faults.audit import audit
from tests.stack import eventually

BROKER_TIMEOUT = 2
in_short_run = pytest.mark.faults


@contextmanager
def flushed_at_every_step(navi):
    with redis.Redis.from_url(navi.redis.url) as client:
        navi.agent.meddle = lambda moment, events: client.flushall() and None
        yield
        navi.agent.meddle = lambda moment, events: None


def is_woken_by_an_event(navi):
    """Every worker hears of a new event through Redis, rather than finding it in a sweep."""
    heard = len(navi.stack.logged("worker.woken"))
    navi.send()
    navi.settle()
    return len(navi.stack.logged("worker.woken")) >= heard + len(navi.workers)


@pytest.mark.parametrize(
    "outage",
    [
        pytest.param(lambda navi: navi.redis.stopped(), id="stopped", marks=in_short_run),
        pytest.param(lambda navi: navi.redis.frozen(), id="frozen"),
        pytest.param(flushed_at_every_step, id="flushed"),
    ],
)
def test_events_are_acked_and_finished_without_redis(cluster, outage):
    navi = cluster.up()
    eventually(lambda: is_woken_by_an_event(navi))
    with outage(navi):
        acks = [navi.post(navi.new_event()) for _ in range(15)]
        assert {ack.status_code for ack in acks} == {200}
        assert median(ack.elapsed.total_seconds() for ack in acks) < BROKER_TIMEOUT
        audit(navi)
        assert navi.sender.get("/healthz").status_code == 200
    eventually(lambda: is_woken_by_an_event(navi))
    audit(navi)


def test_a_cluster_starts_without_redis_and_finds_it_later(cluster):
    navi = cluster.up()
    with navi.redis.stopped():
        navi.kill(*navi.processes)
        navi.revive()
        navi.send(3)
        audit(navi)
    eventually(lambda: is_woken_by_an_event(navi))


@pytest.mark.parametrize(
    ("shape", "outage"),
    [
        pytest.param("cluster", lambda n: n.postgres.stopped(), id="stopped", marks=in_short_run),
        pytest.param("cluster", lambda n: n.postgres.frozen(), id="frozen"),
        pytest.param("embedded", lambda n: n.commits_blocked(), id="sqlite-locked"),
    ],
)
def test_no_event_is_acked_without_the_database(install, shape, outage):
    navi = install(shape).up()
    with ExitStack() as fault:
        with paused(navi, Moment.SENDING) as sending:
            navi.send(10)
            eventually(lambda: sending)
            fault.enter_context(outage(navi))
        refused = [navi.new_event() for _ in range(8)]
        answers = navi.post_at_once(refused)
    assert {(a.status_code, a.headers["Retry-After"]) for a in answers} == {(503, "5")}

    for event in refused:
        navi.deliver(event)
    eventually(lambda: navi.sender.get("/healthz").is_success)
    audit(navi)
    assert all(process.poll() is None for process in navi.processes)


@in_short_run
def test_the_outbox_drains_under_the_same_keys_when_the_hub_is_back(navi):
    hub = navi.up().hub
    tried, taken = len(hub.tries), len(hub.events)

    def keys(events):
        return {event["dedup_key"] for event in events}

    hub.status = 503
    try:
        navi.send(4)
        assert {delivery["status"] for delivery in navi.settle()} == {"finished"}
        eventually(lambda: hub.tries[tried:])  # The others wait for this one to get through.
        refused = keys(hub.tries[tried:])
    finally:
        hub.status = 200
    audit(navi)
    eventually(lambda: len(keys(hub.events[taken:])) == 8)
    assert refused <= keys(hub.events[taken:])
