"""A clock that is set back leaves no row waiting for the hour to come round again."""

import time

from agents.scripted import route
from sessions_app.queue.recovery import ClockWatch
from tests import acts


def test_a_step_under_a_running_worker(target, model, clock, monkeypatch):
    model.queue(route(), "Done.")
    watch = ClockWatch()
    watch()
    delivery = acts.send(target)
    clock.advance(hours=-1)
    acts.work(delivery)
    assert delivery.status == "accepted"
    with monkeypatch.context() as stepped:
        stepped.setattr(time, "time", lambda now=time.time: now() - 3600)
        watch()
    acts.work(delivery)
    assert delivery.status == "finished"


def test_a_step_while_no_worker_ran(target, model, clock):
    model.queue(route(), "Done.")
    delivery = acts.send(target)
    clock.advance(hours=-1)
    ClockWatch()()
    acts.work(delivery)
    assert delivery.status == "finished"


def test_a_steady_clock_shortens_no_wait(target, model):
    model.queue(acts.LATER)
    delivery = acts.react(target)
    due_at, watch = delivery.due_at, ClockWatch()
    watch()
    watch()
    delivery.refresh_from_db()
    assert delivery.due_at == due_at
