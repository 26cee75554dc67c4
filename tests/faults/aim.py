"""Stops an event at a chosen moment, so that a fault lands exactly there."""

import threading
import time
from contextlib import ExitStack, contextmanager

from tests.faults.agent import Moment
from tests.faults.installation import TIMEOUT
from tests.stack import eventually

FINALISING = "finalising"
"""The model has given its last answer, and the transaction that ends the run cannot commit."""


@contextmanager
def paused(navi, moment):
    """Whatever reaches the moment waits there until the block ends. Yields those events."""
    waiting, go_on = [], threading.Event()

    def pause(reached, events):
        if reached == moment and not go_on.is_set():
            waiting.extend(events)
            go_on.wait(TIMEOUT)

    navi.agent.meddle = pause
    try:
        yield waiting
    finally:
        go_on.set()


@contextmanager
def event_at(navi, moment):
    """Send one event, and yield the process that works on it once it has come that far."""
    with ExitStack() as block:
        with paused(navi, Moment.FINISH if moment == FINALISING else moment) as waiting:
            navi.send()
            eventually(lambda: waiting)
            worker = navi.busy_worker()
            if moment != FINALISING:
                yield worker
                return
            block.enter_context(navi.commits_blocked())
        time.sleep(1)  # for the answer to arrive
        yield worker
