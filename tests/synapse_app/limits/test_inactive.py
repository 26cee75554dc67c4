"""A deactivated account's events are kept, and go on when it is active again."""

from agents.scripted import Answer, call
from sessions_app.models import User
from synapse_app import replay
from synapse_app.limits import inactive
from synapse_app.routing import rulebook
from tests import acts


def set_active(user, is_active):
    User.objects.filter(pk=user.pk).update(is_active=is_active)
    inactive.watch()


def test_events_at_every_stage_are_held_and_then_go_on(user, admin, target, model, clock):
    rulebook.create(workspace=user.workspace, action="route", event_type="push", wait_seconds=5)
    rulebook.create(workspace=user.workspace, action="route")
    model.queue(
        acts.LATER, Answer(status=401), call("synapse_instructions", op="update", content="x")
    )
    retrying, replayed, allowed = (acts.react(target) for _ in range(3))
    collected = [acts.react(target, event_type="push") for _ in range(2)]
    replay.replay(delivery=replayed)
    acts.decide(user.workspace.approvals.get(), "allow")
    set_active(user, False)
    events = [retrying, replayed, allowed, *collected, acts.send(target)]
    clock.advance(hours=1)
    acts.work(*events)
    assert {(event.status, event.reason) for event in events} == {("held", "account_inactive")}
    assert len(model.requests) == 3

    inactive.watch()
    inactive.watch()
    [told] = acts.told(admin)
    assert f"“{user}”, whose account is deactivated" in told

    model.script = lambda prompt: "Done."
    set_active(user, True)
    acts.work(*events)
    assert {event.status for event in events} == {"finished"}
    assert collected[0].run_id == collected[1].run_id
    assert user.workspace.instruction_versions.get().content == "x"


def test_admins_are_told_again_the_next_time(user, admin, target):
    rulebook.create(workspace=user.workspace, action="ignore")
    for _ in range(2):
        set_active(user, False)
        acts.react(target)
        inactive.watch()
        set_active(user, True)
        acts.work()
    assert len(acts.told(admin)) == 2
