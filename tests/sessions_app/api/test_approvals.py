import pytest

from agents.scripted import call, route
from synapse_app.preferences import user_settings
from tests import acts
from tests.rest import client_of, listed, queries_of, refusal

EDIT = {"op": "update", "content": "Be brief.", "reason": "Asked to."}


def propose(model, target):
    model.queue(route(session_key="chat"), call("synapse_instructions", **EDIT))
    return acts.react(target)


@pytest.fixture
def url(model, user, target):
    propose(model, target)
    return f"/approvals/{user.workspace.approvals.get().pk}"


def test_a_pending_approval_shows_exactly_what_would_run(user, url):
    [approval] = client_of(user).get("/approvals?status=%20Pending").json()["results"]
    assert (approval["tool"], approval["arguments"]) == ("synapse_instructions", EDIT)
    assert "+Be brief." in approval["diff"]
    assert client_of(user).get(url).json() == approval


def test_an_approval_counts_the_events_that_came_after_it(model, user, target, url):
    assert client_of(user).get(url).json()["newer_events"] == 0
    model.queue(route(session_key="chat"), "Done.")
    acts.react(target)
    assert client_of(user).get(url).json()["newer_events"] == 1


@pytest.mark.parametrize(
    ("decision", "status", "text", "grants"),
    [
        ("allow", "allowed", "Be brief.", []),
        (" ALWAYS ", "allowed", "Be brief.", [False]),
        ("deny", "denied", "", []),
    ],
)
def test_a_decision_is_carried_out_once(model, user, url, decision, status, text, grants):
    api = client_of(user)
    assert api.post(url, {"decision": decision}).json()["status"] == status
    model.queue("Done.")
    acts.work()
    assert user_settings.of(user.workspace).instructions == text
    assert listed(api, "/grants", "every_call") == grants
    assert listed(api, "/approvals?status=pending") == []
    assert refusal(api.post(url, {"decision": "allow"})) == (409, "decided")


def test_an_unknown_decision_is_answered_with_the_choices(user, url):
    response = client_of(user).post(url, {"decision": "yes"})
    assert response.json()["detail"] == "decision: Choose from: allow, always, deny."


def test_the_list_makes_a_constant_number_of_queries(model, user, target, url):
    api = client_of(user)
    few = len(queries_of(api, "/approvals"))
    propose(model, target)
    assert len(listed(api, "/approvals")) == 2
    assert len(queries_of(api, "/approvals")) == few


def test_asking_is_switched_off_for_a_tool_and_on_again(model, user, target):
    api = client_of(user)
    grant = api.post("/grants", {"tool": " synapse_instructions "}).json()
    assert grant["every_call"]
    model.queue(route(), call("synapse_instructions", op="update", content="Free."), "Done.")
    assert acts.react(target).status == "finished"
    assert api.delete(f"/grants/{grant['id']}").status_code == 204
    assert propose(model, target).reason == "approval"
