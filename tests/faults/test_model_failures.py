import threading
import time
from itertools import pairwise

import pytest

from agents.scripted import Answer
from sessions_app.providers.outages import LONGEST_PAUSE
from tests.faults.agent import Moment
from tests.faults.audit import audit
from tests.faults.installation import TIMEOUT
from tests.stack import eventually

RETRY_AFTER = 3
FAILURES = {
    "429": Answer(status=429),
    "500": Answer(status=500),
    "hang": Answer("Too late.", delay=TIMEOUT),
    "cut": Answer("Half of an answer", cut=True),
}


def waits(navi, event, moment):
    return [later - earlier for earlier, later in pairwise(navi.agent.times(event, moment))]


def warnings(navi):
    return [n for n in navi.notifications() if n.startswith("The model is failing")]


def up(navi):
    return navi.up(NAVI_MODEL_TIMEOUT=3, NAVI_RETRY_SECONDS=10)


def test_each_passing_failure_is_retried_at_each_step(navi):
    up(navi)
    failure_of = {navi.new_event(): failure for failure in FAILURES.values()}

    def fail_at_first(moment, events):
        if len(navi.agent.times(events[0], moment)) == 1:
            return failure_of[events[0]]
        return None

    navi.agent.meddle = fail_at_first
    for event in failure_of:
        navi.deliver(event)
        navi.settle()  # Together they would be an outage, which has a pace of its own.
    audit(navi)

    for event in failure_of:
        for moment in (Moment.DISPATCH, Moment.REPLY, Moment.NOTIFY, Moment.FINISH):
            assert waits(navi, event, moment)[0] >= 1
    assert not warnings(navi)


def test_a_cut_stream_leaves_only_the_whole_answer(navi):
    up(navi).model.queue(FAILURES["cut"], "The whole of an answer")
    path = f"/sessions/{navi.owner.post('/sessions', json={}).json()['id']}"
    navi.owner.post(f"{path}/messages", json={"content": "Hello"}).raise_for_status()

    answers = eventually(lambda: navi.owner.get(path).json()["messages"][1:], interval=0.5)
    assert [answer["content"] for answer in answers] == ["The whole of an answer"]
    assert [request.streamed for request in navi.model.requests] == [True, True]


@pytest.mark.parametrize(
    ("failure", "moment", "ending"),
    [
        (Answer(status=401), Moment.DISPATCH, ("skipped", "dispatcher_failed")),
        (Answer(status=401), Moment.NOTIFY, ("failed", "model_failed")),
        (FAILURES["500"], Moment.NOTIFY, ("failed", "model_failed")),
    ],
    ids=["wrong key for the dispatcher", "wrong key in a run", "retries exhausted"],
)
def test_a_lasting_failure_is_told_once_and_replayed_together(navi, failure, moment, ending):
    together = threading.Barrier(4)  # or the first failures would stop the others a step earlier

    def fail(reached, events):
        if reached == moment and len(navi.agent.times(events[0], moment)) == 1:
            together.wait(TIMEOUT)
        return failure if reached == moment else None

    up(navi).agent.meddle = fail
    events = [navi.new_event() for _ in range(together.parties)]
    navi.post_at_once(events)
    assert {(d["status"], d["reason"]) for d in navi.settle()} == {ending}
    assert len(warnings(navi)) == len(navi.notifications()) == 1
    # The events share one probe, whose pause doubles.
    retries = sum(len(waits(navi, event, moment)) for event in events)
    assert retries in ((1, 2, 3) if failure.status == 500 else (0,))

    navi.agent.meddle = lambda moment, events: None
    time.sleep(LONGEST_PAUSE if retries else 0)  # until the next probe is due
    tally = navi.owner.post("/synapse-deliveries/replay", json={"model_failures": True}).json()
    assert tally == {"replayed": 4, "refused": []}
    audit(navi)


@pytest.mark.parametrize(
    "moment", [Moment.DISPATCH, pytest.param(Moment.REPLY, marks=pytest.mark.faults)]
)
def test_retry_after_is_honoured_with_no_worker_held(navi, moment):
    navi.up()
    limited = [navi.new_event() for _ in range(10)]  # more than there are slots
    too_many = Answer(status=429, headers={"Retry-After": str(RETRY_AFTER)})
    # As a provider does, it refuses every call once it has refused one.
    is_limiting = threading.Event()

    def limit(at, events):
        if at == moment:
            is_limiting.set()
        return too_many if is_limiting.is_set() else None

    navi.agent.meddle = limit
    for event in limited:
        navi.deliver(event)
    eventually(lambda: len(navi.deliveries(reason="model_retry")) == len(limited), interval=0.3)

    # Calls that were under way have ended, so from here on there is one probe at a time.
    since = time.monotonic()

    def probes():
        steps = (step for event in limited for step in navi.agent.history[event])
        return sorted(at for at, _ in steps if at > since)

    eventually(lambda: len(probes()) >= 3)
    assert min(later - earlier for earlier, later in pairwise(probes())) >= RETRY_AFTER

    navi.agent.meddle = lambda moment, events: None
    audit(navi)
