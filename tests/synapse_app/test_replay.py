import pytest

from agents.scripted import Answer, call, route, skip
from sessions_app.conversations import chat
from sessions_app.errors import Conflict
from sessions_app.models import User
from sessions_app.runs.repeats import ALREADY_MADE
from synapse_app.replay import replay
from tests import acts


@pytest.fixture
def failed(target, model):
    """A delivery whose run called a tool and then failed."""
    model.queue(route(task="Tell me."), call("notify", message="Once"), Answer(status=401))
    return acts.react(target)


def told(delivery):
    return delivery.workspace.notifications.filter(message="Once").count()


def test_a_replay_is_a_new_attempt_and_the_old_one_keeps_its_receipt(target, model):
    model.queue(skip("Noise."), route(), "Done.")
    delivery = acts.react(target)
    replay(delivery=delivery)
    acts.work(delivery)
    first = delivery.earlier_attempts.get()
    assert (first.number, first.reason, first.understood) == (1, "dispatcher_skip", "Noise.")
    assert (delivery.attempt, delivery.status, delivery.reason) == (2, "finished", "")


def test_an_unfinished_delivery_cannot_be_replayed(target):
    with pytest.raises(Conflict, match="still accepted"):
        replay(delivery=acts.send(target))


def test_a_failed_run_goes_on_from_its_transcript(failed, model):
    session = failed.session
    model.queue("Done.")
    replay(delivery=failed)
    acts.work(failed)
    assert (failed.status, failed.session, told(failed)) == ("finished", session, 1)
    assert model.requests[-1].last.startswith("Delivered: app")


def test_going_on_answers_a_completed_call_with_its_earlier_result(failed, model):
    model.queue(call("notify", message="Once"), call("notify", message="More"), "Done.")
    replay(delivery=failed)
    acts.work(failed)
    assert (
        acts.told(failed.workspace.person).count("Once")
        == acts.told(failed.workspace.person).count("More")
        == 1
    )
    assert model.requests[-2].last.startswith(f"{ALREADY_MADE} Its result was:\nDelivered: app")


def test_a_run_that_goes_on_after_later_turns_is_reminded_of_its_task(failed, model):
    model.queue("Hello.", "Done.")
    chat.send(session=failed.session, content="Hello?")
    acts.work()
    replay(delivery=failed)
    acts.work(failed)
    assert "Task: Tell me." in model.requests[-1].last


def test_starting_over_where_tools_ran_needs_confirmation(failed, model):
    with pytest.raises(Conflict, match="Tools have already run"):
        replay(delivery=failed, from_start=True)
    model.queue(route(), call("notify", message="Once"), "Done.")
    replay(delivery=failed, from_start=True, confirm=True)
    acts.work(failed)
    assert (failed.status, told(failed)) == ("finished", 2)


def test_deleting_the_session_does_not_hide_that_tools_ran(failed):
    chat.delete(session=failed.session)
    failed.refresh_from_db()
    with pytest.raises(Conflict, match="Tools have already run"):
        replay(delivery=failed)


def test_a_replay_that_the_gate_discards_does_not_hide_that_tools_ran(failed):
    acts.configure(failed.workspace.person, reactions_enabled=False)
    replay(delivery=failed)
    acts.work(failed)
    with pytest.raises(Conflict, match="Tools have already run"):
        replay(delivery=failed)


def test_going_on_resolves_the_profile_by_the_role_of_today(admin_target, model):
    model.queue(route("sysadmin"), Answer(status=401), "Done.")
    delivery = acts.react(admin_target)
    User.objects.update(role="user")
    replay(delivery=delivery)
    acts.work(delivery)
    assert (delivery.status, delivery.profile_id) == ("finished", "assistant")
