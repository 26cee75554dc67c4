"""SIGTERM and Ctrl-C."""

import signal
import threading

import pytest

from sessions_app.queue.worker import GRACE_SECONDS, HAND_BACK_SECONDS
from tests.faults.agent import Moment
from tests.faults.aim import paused
from tests.faults.audit import audit, interrupted
from tests.faults.installation import TIMEOUT
from tests.stack import eventually


def exit_codes(processes, number, timeout=60):
    for process in processes:
        process.send_signal(number)
    return {process.wait(timeout) for process in processes}


@pytest.mark.parametrize(
    "number", [pytest.param(signal.SIGTERM, marks=pytest.mark.faults), signal.SIGINT], ids=repr
)
def test_a_stop_waits_for_a_tool_call_but_not_for_the_model(navi, number):
    # No lease runs out in this test, so work goes on only if it was handed back.
    navi.up(workers=1, forked=False, NAVI_LEASE_SECONDS=3600)
    stuck_at = {navi.new_event(): at for at in (Moment.DISPATCH, Moment.NOTIFY, Moment.SENDING)}
    stopping, stopped = threading.Event(), threading.Event()

    def stick(moment, events):
        if moment == stuck_at[events[0]]:
            (stopping if moment == Moment.SENDING else stopped).wait(TIMEOUT)

    navi.agent.meddle = stick
    for event in stuck_at:
        navi.deliver(event)
    eventually(lambda: all(navi.agent.times(*stuck) for stuck in stuck_at.items()))
    threading.Timer(2, stopping.set).start()
    assert exit_codes(navi.processes, number) == {0}
    stopped.set()

    navi.revive()
    audit(navi)
    assert not interrupted(navi)


def test_a_stop_gives_up_on_a_tool_call_that_hangs(navi):
    navi.up(workers=1, forked=False, NAVI_LEASE_SECONDS=3600)
    with paused(navi, Moment.SENDING) as sending:
        events = navi.send()
        eventually(lambda: sending)
        assert exit_codes(navi.processes, signal.SIGTERM) == {0}
    navi.revive()
    audit(navi)
    assert interrupted(navi) == events


@pytest.mark.parametrize("service", ["redis", "postgres"])
def test_a_frozen_service_does_not_keep_a_process_from_stopping(cluster, service):
    navi = cluster.up(forked=False)
    with paused(navi, Moment.REPLY) as asked:
        navi.send()
        eventually(lambda: asked)
        with getattr(navi, service).frozen():
            navi.post(navi.new_event())
            patience = 3 * (GRACE_SECONDS + HAND_BACK_SECONDS)
            assert exit_codes(navi.processes, signal.SIGTERM, patience) == {0}
    navi.revive()
    audit(navi)
