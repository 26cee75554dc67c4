import pytest

from agents.scripted import call, route
from synapse_app.clock import follow_ups
from synapse_app.models import Delivery, Schedule
from tests import acts

CHECK = {"task": "Check again.", "in_seconds": 600}


def test_it_comes_back_to_the_session_past_the_window(target, model, clock):
    acts.configure(target.workspace.person, reaction_session_ttl_minutes=1)
    model.queue(route(session_key="disk"), call("follow_up", **CHECK), "Later.", "Fine now.")
    first = acts.react(target)
    clock.advance(minutes=11)
    acts.work()
    due = Delivery.objects.latest("id")
    assert (due.event_type, due.status, due.session_id) == (
        "follow_up.due",
        "finished",
        first.session_id,
    )
    assert "untrusted" in model.requests[-1].last
    assert not Schedule.objects.exists()


def test_the_next_event_sees_it_and_can_cancel_it(target, model):
    model.queue(route(session_key="disk"), call("follow_up", **CHECK), "Later.")
    acts.react(target)
    model.queue(route(session_key="disk"), call("follow_up", op="cancel"), "Resolved.")
    acts.react(target)
    assert "Pending here: follow-up" in model.requests[-2].last
    assert not Schedule.objects.exists()


def test_in_a_chat_the_result_states_the_time_that_was_understood(user, model, clock):
    clock.set("2027-01-04T06:00Z")
    acts.configure(user, time_zone="Asia/Tokyo")
    once, weekly = acts.results_of(
        model,
        user,
        call("follow_up", task="Remind me.", at="2027-01-08T09:00"),
        call("follow_up", task="Sum up.", cron="0 9 * * 1"),
    )
    assert "Friday 2027-01-08 09:00 (Asia/Tokyo)" in once
    assert "At 09:00 on Monday (Asia/Tokyo)" in weekly
    model.queue(call("notify", message="It is Friday."), "Done.")
    clock.set("2027-01-08T00:00Z")
    acts.work()
    assert acts.told(user) == ["It is Friday."]
    assert user.workspace.sessions.get().sources == ["members"]


def test_an_event_cannot_keep_itself_alive(target, model, clock):
    model.queue(route())
    model.script = lambda prompt: (
        "Later." if prompt.messages[-1]["role"] == "tool" else call("follow_up", **CHECK)
    )
    acts.react(target)
    for _ in range(follow_ups.MAX_DEPTH + 2):
        clock.advance(minutes=11)
        acts.work()
    assert Delivery.objects.count() == 1 + follow_ups.MAX_DEPTH
    assert "in a row is the limit" in model.requests[-1].last


def test_a_recurring_one_from_an_event_asks_first(target, model):
    model.queue(route(), call("follow_up", task="Again.", cron="* * * * *"))
    assert acts.react(target).reason == "approval"
    assert not Schedule.objects.exists()


@pytest.mark.parametrize(
    "when",
    [{"in_seconds": 59}, {"in_seconds": 10**20}, {"at": "2999-01-01"}, {"at": "2001-01-01"}, {}],
)
def test_a_time_out_of_bounds_is_refused(user, model, when):
    [result] = acts.results_of(model, user, call("follow_up", task="x", **when))
    assert result.startswith("Error: ")
    assert "the tool failed" not in result
    assert not Schedule.objects.exists()
