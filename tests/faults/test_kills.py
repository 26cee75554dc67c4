import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import httpx2
import pytest

from tests.faults.agent import Moment
from tests.faults.aim import FINALISING, event_at, paused
from tests.faults.audit import audit, interrupted, longest_stall
from tests.faults.installation import TIMEOUT
from tests.stack import eventually

BURST_SECONDS = 3


def storm(navi, random, *, events, kills):
    """Bursts of events, each with a kill -9 at a random time in it."""

    def dawdle(moment, events):
        if moment != Moment.ACKED:
            time.sleep(random.uniform(0, 0.2))

    def deliver(delay, event):
        time.sleep(delay)
        navi.deliver(event)

    def have_reached(moment, events):
        navi.deny_repeats()
        return all(navi.agent.times(event, moment) for event in events)

    # Drawn beforehand, since the order in which threads dawdle is not ours to seed.
    kill_times = [random.uniform(0, BURST_SECONDS) for _ in range(kills)]
    plan = [(random.uniform(0, BURST_SECONDS), random.randrange(12)) for _ in range(events)]
    navi.agent.meddle = dawdle
    with ThreadPoolExecutor(100) as senders:
        for burst, kill_after in enumerate(kill_times):
            earlier = [*navi.acked]
            # A third of the events share a conversation with others.
            sent = [
                senders.submit(deliver, delay, navi.new_event(f"{burst}:{n}" if n < 4 else None))
                for delay, n in plan[burst::kills]
            ]
            time.sleep(kill_after)
            # Every third kill is the server's, which in the embedded shape is all there is.
            navi.kill(navi.workers[0] if burst % 3 < 2 else navi.stack.server)
            navi.revive()
            for delivery in sent:
                delivery.result()
            # What this kill has stranded may meet the next one, but no backlog builds up.
            eventually(partial(have_reached, Moment.FINISH, earlier), TIMEOUT, interval=0.5)
            eventually(partial(have_reached, Moment.DISPATCH, navi.acked), TIMEOUT, interval=0.5)
    audit(navi)
    print(
        f"\n{navi.shape}: {len(navi.acked):,} events acknowledged and finished, "
        f"{len(navi.kills)} kills, {len(interrupted(navi))} interrupted calls, none made twice; "
        f"work went on after {longest_stall(navi):.1f} s at most"
    )


@pytest.mark.faults
def test_random_kills_lose_and_repeat_nothing(navi, random):
    storm(navi.up(), random, events=45, kills=3)


def test_the_big_run(navi, random):
    events = int(os.environ.get("NAVI_TEST_EVENTS", 1000))
    kills = int(os.environ.get("NAVI_TEST_KILLS", 20))
    storm(navi.up(quick=False, forked=False), random, events=events, kills=kills)
    assert longest_stall(navi) <= 30


def test_an_event_outlives_every_process_right_after_its_ack(navi):
    with paused(navi.up(), Moment.DISPATCH):
        navi.send()
        navi.kill(*navi.processes)
    navi.revive()
    audit(navi)


@pytest.mark.parametrize(
    "moment",
    [Moment.DISPATCH, pytest.param(Moment.SENDING, marks=pytest.mark.faults), FINALISING],
)
def test_work_goes_on_after_an_aimed_kill(navi, moment):
    with event_at(navi.up(), moment) as worker:
        navi.kill(worker)
    if not navi.is_cluster:  # there, the other worker takes over
        navi.revive()
    audit(navi)

    [event] = navi.acked
    assert len(navi.agent.times(event, Moment.SENDING)) == 1
    if moment == Moment.SENDING:
        assert interrupted(navi) == [event]
        assert navi.rows("/approvals")[0]["status"] == "denied"
    else:
        asked_again = Moment.FINISH if moment == FINALISING else moment
        assert len(navi.agent.times(event, asked_again)) == 2


@pytest.mark.parametrize("moment", [Moment.DISPATCH, Moment.REPLY])
def test_an_event_that_kills_its_worker_fails_without_its_neighbours(navi, moment):
    navi.up(workers=1)
    poison, *neighbours = events = [navi.new_event() for _ in range(4)]

    def is_met_by_all(times):
        met = [e for e in navi.acked if len(navi.agent.times(e, moment)) >= times]
        return len(met) == len(events)

    def meddle(reached, events):
        if reached != moment:
            return
        # The neighbours are caught in the first two crashes, which makes suspects of them all.
        [worker], tries = navi.workers, len(navi.agent.times(events[0], moment))
        if events == [poison]:
            eventually(lambda: tries > 2 or is_met_by_all(tries))
            navi.kill(worker)
        elif tries <= 2:
            eventually(lambda: worker.poll() is not None)

    def has_failed():
        navi.revive(wait=False)
        with suppress(httpx2.TransportError):
            return navi.deliveries(status="failed")

    navi.agent.meddle = meddle
    for event in events:
        navi.deliver(event)
    [failed] = eventually(has_failed, TIMEOUT, interval=0.5)

    audit(navi, unfinished=[poison])
    assert (failed["event_id"], failed["reason"]) == (str(poison), "worker_crashed")
    assert len(navi.kills) == 4
    assert all(len(navi.agent.times(event, moment)) == 3 for event in neighbours)
    assert len([n for n in navi.notifications() if "Its worker died" in n]) == 1
