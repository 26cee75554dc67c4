from sessions_app.queue import jobs, leases
from synapse_app.models import Delivery
from synapse_app.reactions import screening
from synapse_app.routing import rulebook
from tests import acts


def screen():
    lease = leases.claim(screening.queue, holder="test")
    jobs.perform(lease, screening.queue)
    return lease.pause_after


def test_a_burst_is_read_in_one_step_and_then_left_in_peace(target, model):
    for _ in range(5):
        acts.send(target)
    assert screen() == screening.PAUSE_SECONDS
    assert [event.needs_model for event in Delivery.objects.all()] == [True] * 5


def test_no_pause_keeps_an_event_that_needs_no_model_waiting(target, model):
    rulebook.create(workspace=target.workspace, event_type="urgent", action="notify", task="Now!")
    for event_type in ("slow", "slow", "urgent"):
        acts.send(target, event_type=event_type)
    assert (screen(), screen()) == (0, 0)
    assert (acts.told(target.workspace.person), model.requests) == (["Now!"], [])
