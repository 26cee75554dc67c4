import pytest

from agents.scripted import call
from synapse_app.preferences import user_settings
from synapse_app.routing import rulebook
from tests import acts
from tests.rest import client_of


def rewrite(content="Restart."):
    return call("synapse_instructions", op="update", content=content)


@pytest.fixture
def waiting(target, model):
    rulebook.create(
        workspace=target.workspace, action="route", session_key="alert", when_busy="reconsider"
    )
    model.queue(rewrite())
    return acts.react(target, {"state": "firing"})


def test_a_newer_event_joins_the_run_and_the_stale_call_is_dropped(waiting, model):
    model.queue("It has resolved.")
    newer = acts.react(waiting.target, {"state": "resolved"})
    waiting.refresh_from_db()
    assert (newer.run_id, newer.status, waiting.status) == (waiting.run_id, "finished", "finished")
    assert waiting.workspace.approvals.get().status == "cancelled"


def test_the_same_call_keeps_its_approval_and_notifies_nobody_anew(waiting, model, client):
    model.queue(rewrite(), "Done.")
    newer = acts.react(waiting.target, event_type="still.firing")
    assert len(acts.told(waiting.workspace.person)) == 1
    client.force_login(waiting.workspace.person)
    assert "still.firing" in client.get("/app/approvals").text
    acts.decide(waiting.workspace.approvals.get(), decision="allow")
    acts.work(newer)
    assert (newer.status, user_settings.of(waiting.workspace).instructions) == (
        "finished",
        "Restart.",
    )


def test_another_call_needs_another_approval(waiting, model):
    model.queue(rewrite("Reboot."))
    acts.react(waiting.target)
    assert [each.status for each in waiting.workspace.approvals.order_by("id")] == [
        "cancelled",
        "pending",
    ]


def test_a_denial_carries_a_correction(waiting, model):
    model.queue("Understood.")
    answer = {"decision": "deny", "comment": "Reload it instead."}
    client_of(waiting.workspace.person).post(
        f"/approvals/{waiting.workspace.approvals.get().pk}", answer
    )
    acts.work()
    assert "Reload it instead." in model.requests[-1].last
