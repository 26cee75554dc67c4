import pytest

from agents.scripted import call, route
from sessions_app.errors import Refusal
from sessions_app.queue import jobs, leases
from synapse_app.backtests import lifecycle, pins, report
from synapse_app.models import Backtest
from synapse_app.reactions import steps
from tests import acts


def verdicts(user, **draft):
    backtest = lifecycle.create(workspace=user.workspace, **draft)
    acts.work(backtest)
    return [pin.verdict for pin in reversed(report.of(backtest).pins)]


def propose(model, target, content):
    """Has the agent ask to rewrite the dispatcher instructions, and stops at its approval."""
    edit = call("synapse_instructions", op="update", doc="dispatcher", content=content, reason="r")
    model.queue(route(), edit)
    acts.send(target)
    jobs.perform(jobs.perform(leases.claim(steps.queue, holder="test")))
    return target.workspace.approvals.get()


def test_a_pin_survives_its_event_and_joins_every_backtest(model, user, target):
    event = acts.react(target, event_type="deploy")
    pins.pin(delivery=event, action="react")
    event.delete()
    assert verdicts(user, limit=0) == ["holds"]
    assert verdicts(user, dispatcher_instructions="skip deploy") == ["broken"]
    assert verdicts(user, rules=[{"action": "ignore"}]) == ["broken"]


def test_a_recent_event_that_is_pinned_is_asked_about_once(model, user, target):
    pins.pin(delivery=acts.react(target), action="skip")
    model.requests.clear()
    assert verdicts(user, instructions="New.") == ["broken"]
    assert len(model.requests) == 1


def test_a_pin_checks_the_profile(model, admin, admin_target):
    pins.pin(delivery=acts.react(admin_target), action="react", profile_id="sysadmin")
    assert verdicts(admin) == ["broken"]
    assert verdicts(admin, dispatcher_instructions="profile sysadmin") == ["holds"]


@pytest.mark.parametrize(
    ("names", "keys", "expected"),
    [
        (["a", " A ", "b"], ["x", "x", "y"], ["holds"] * 3),
        (["a", "a", "b"], ["x", "y", "z"], ["broken", "broken", "holds"]),
        (["a", "b", ""], ["x", "x", "x"], ["broken", "broken", "holds"]),
        (["a"], [None], ["broken"]),
        ([None, None], ["x", None], ["holds", "holds"]),
        ([None, ""], ["x", "x"], ["broken", "holds"]),
    ],
)
def test_a_pin_checks_who_shares_its_conversation(model, user, target, names, keys, expected):
    for name, key in zip(names, keys, strict=True):
        event = acts.react(target, {"topic": key})
        pins.pin(delivery=event, action="react", session_key=name or "", stands_alone=name is None)
    assert verdicts(user, dispatcher_instructions="key topic") == expected


def test_an_echo_cannot_be_pinned(target):
    with pytest.raises(Refusal, match="never routed"):
        pins.pin(delivery=acts.react(target, source="navi"), action="react")


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (
            "skip deploy",
            "Breaks 1 of 1 pinned case.\ndeploy (7): Pinned to react, but it would skip.",
        ),
        ("skip ping", "Keeps 1 pinned case."),
    ],
)
def test_pins_are_checked_when_the_agent_proposes_an_edit(model, target, content, note):
    pins.pin(delivery=acts.react(target, event_type="deploy", event_id=7), action="react")
    approval = propose(model, target, content)
    assert approval.note == "Checking your pinned cases…"
    acts.work(approval)
    assert (approval.status, approval.note) == ("pending", note)
    with pytest.raises(Refusal, match="approval"):
        lifecycle.save_draft(by=target.workspace.person, backtest=Backtest.objects.get())


def test_an_answered_approval_is_checked_no_further(model, target):
    pins.pin(delivery=acts.react(target), action="react")
    acts.decide(propose(model, target, "New."), decision="deny")
    acts.work()
    assert Backtest.objects.values_list("status", "calls").get() == ("cancelled", 0)


def test_with_no_pins_a_proposal_costs_nothing(model, target):
    assert propose(model, target, "New.").note == ""
    assert not Backtest.objects.exists()
