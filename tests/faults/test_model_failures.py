import threading
import time
from itertools import pairwise

import pytest

from agents.scripted import Answer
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
    up(navi).agent.meddle = lambda reached, events: failure if reached == moment else None
    events = navi.send(6)
    assert {(d["status"], d["reason"]) for d in navi.settle()} == {ending}
    assert len(warnings(navi)) == len(navi.notifications()) == 1
    for event in events:
        backoff = waits(navi, event, moment)
        assert bool(backoff) == (failure.status == 500)
        assert all(wait >= 2**number for number, wait in enumerate(backoff))

    navi.agent.meddle = lambda moment, events: None
    tally = navi.owner.post("/synapse-deliveries/replay", json={"model_failures": True}).json()
    assert tally == {"replayed": 6, "refused": []}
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
