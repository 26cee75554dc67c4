import pytest

from synapse_app.backtests import lifecycle, pins
from synapse_app.preferences import user_settings
from tests import acts
from tests.factories import RuleFactory
from tests.rest import client_of, listed, refusal
from tests.synapse_app.backtests.scenes import obedient

URL = "/synapse-backtests"


@pytest.fixture
def api(user):
    return client_of(user)


@pytest.fixture
def event(model, target):
    model.script = obedient
    return acts.react(target, event_type="deploy", event_id="d1")


def test_a_plain_post_runs_to_its_result(api, event):
    pin = api.post("/synapse-pins", {"delivery_id": event.pk, "action": "react"}).json()
    made = api.post(URL, {"dispatcher_instructions": "skip deploy", "limit": 5})
    assert (made.status_code, made.json()["result"]) == (201, None)
    acts.work()
    backtest = api.get(f"{URL}/{made.json()['id']}").json()
    assert backtest["status"] == "finished"
    [change], [verdict] = backtest["result"]["changes"], backtest["result"]["pins"]
    assert (change["event_id"], change["aspects"]) == ("d1", ["action"])
    assert (change["before"]["action"], change["after"]["action"]) == ("react", "skip")
    assert (verdict["pin_id"], verdict["verdict"]) == (pin["id"], "broken")
    assert listed(api, URL) == [backtest["id"]]


def test_estimate_start_and_save(api, user, event):
    url = f"{URL}/{api.post(URL, {'instructions': 'New.', 'estimate_only': True}).json()['id']}"
    acts.work()
    estimated = api.get(url).json()
    assert (estimated["status"], estimated["estimated_calls"]) == ("estimated", 1)
    assert api.post(f"{url}/start").json()["status"] == "running"
    acts.work()
    assert api.post(f"{url}/save").json()["saved_at"]
    assert user_settings.of(user.workspace).instructions == "New."


def test_a_cancelled_backtest_keeps_its_draft_and_cannot_start(api, event):
    url = f"{URL}/{api.post(URL, {'rules': [{'action': 'ignore'}]}).json()['id']}"
    cancelled = api.post(f"{url}/cancel").json()
    assert (cancelled["status"], len(cancelled["draft"]["rules"])) == ("cancelled", 1)
    assert refusal(api.post(f"{url}/start")) == (409, "ended")


def test_a_bad_draft_rule_is_refused_with_its_place(api):
    response = api.post(URL, {"rules": [{"action": "ignore"}, {"action": "ignore", "task": "{"}]})
    assert response.status_code == 400
    assert response.json()["detail"].startswith("Rule 2, task: At position 1")
    forbidden = api.post(URL, {"rules": [{"action": "route", "profile_id": "sysadmin"}]})
    assert refusal(forbidden) == (403, "admin_only")


def test_a_draft_cannot_take_over_another_users_rule(api, user):
    theirs = RuleFactory(name="theirs")
    made = api.post(URL, {"rules": [{"id": theirs.pk, "action": "notify"}]}).json()
    api.post(f"{URL}/{made['id']}/save")
    theirs.refresh_from_db()
    assert (theirs.action, user.workspace.rules.get().name) == ("ignore", "")


def test_pinning_again_corrects_the_pin(api, event):
    for action in ("react", " SKIP "):
        pin = api.post("/synapse-pins", {"delivery_id": event.pk, "action": action}).json()
    assert listed(api, "/synapse-pins", "action") == ["skip"]
    assert api.delete(f"/synapse-pins/{pin['id']}").status_code == 204
    assert listed(api, "/synapse-pins") == []


def test_another_users_backtests_and_pins_do_not_exist(admin, user, event):
    api, url = client_of(admin), f"{URL}/{lifecycle.create(workspace=user.workspace).pk}"
    responses = [
        api.get(url),
        *(api.post(f"{url}/{verb}") for verb in ("start", "cancel", "save")),
        api.delete(f"/synapse-pins/{pins.pin(delivery=event, action='skip').pk}"),
        api.post("/synapse-pins", {"delivery_id": event.pk, "action": "skip"}),
    ]
    assert {response.status_code for response in responses} == {404}
    assert listed(api, URL) == listed(api, "/synapse-pins") == []
    assert lifecycle.create(workspace=admin.workspace).total == 0


def test_too_many_draft_rules_are_refused_before_any_is_read(api):
    response = api.post(URL, {"rules": [{}] * 201})
    assert response.json()["field_errors"] == {
        "rules": ["Ensure this field has no more than 200 elements."]
    }
