import pytest

from synapse_app.routing import rulebook
from tests import acts
from tests.factories import RuleFactory
from tests.rest import client_of, listed, refusal

URL = "/synapse-rules"


@pytest.fixture
def api(user):
    return client_of(user)


def add(api, **fields):
    return api.post(URL, {"action": "ignore"} | fields)


def test_positions_stay_dense_through_adding_moving_and_deleting(api):
    a, b, _ = (add(api, name=name).json()["id"] for name in "abc")
    assert add(api, name="first", position=0).json()["position"] == 0
    assert api.patch(f"{URL}/{a}", {"position": 10**30}).json()["position"] == 3
    assert api.delete(f"{URL}/{b}").status_code == 204
    assert listed(api, URL, "name") == ["first", "c", "a"]
    assert listed(api, URL, "position") == [0, 1, 2]


def test_a_patch_leaves_the_other_fields(api):
    rule = add(api, condition="payload.a", name="kept").json()
    assert api.patch(f"{URL}/{rule['id']}", {"is_active": False}).json() == rule | {
        "is_active": False
    }


def test_input_is_taken_as_people_type_it(api):
    rule = add(api, action=" Route ", event_type="", task="\ufeffone\r\ntwo ").json()
    assert (rule["action"], rule["event_type"], rule["task"]) == ("route", "*", "one\ntwo")
    assert rule["profile_id"] == "assistant"


@pytest.mark.parametrize(
    ("field", "text", "message"),
    [
        ("condition", "payload.a = 'x'", "At position 11: write == to compare."),
        ("condition", "payload.a ==", "At position 13: the expression ends too early."),
        ("condition", "payload.n > 5", "At position 13: “5” cannot stand here. Numbers go in"),
        ("condition", "a == 'x", "At position 6: this ' is not closed"),
        ("condition", "a && lenght(b)", "At position 6: there is no function lenght()."),
        ("condition", "a[?contains([b, c])]", "At position 4: contains() takes 2 arguments, not 1"),
        ("condition", "not_null()", "At position 1: not_null() takes at least 1 argument, not 0"),
        ("condition", "!" * 1500 + "a", "At position 1: the expression is more than 150 levels"),
        ("session_key", "tg:{payload..id}", "At position 13: “.” cannot stand here"),
        ("session_key", "tg:{payload.id", "At position 4: this { has no partner."),
        ("task", "Say {}", "At position 6: an expression is missing."),
        ("task", "Say {upper(a)}", "At position 6: there is no function upper()."),
    ],
    ids=range(12),
)
def test_a_bad_expression_is_refused_with_its_position(api, user, field, text, message):
    response = add(api, **{field: text})
    assert refusal(response) == (400, "bad_expression")
    assert response.json()["field_errors"][field][0].startswith(message)
    assert not user.workspace.rules.exists()


def test_a_rule_can_name_only_a_profile_that_the_account_may_use(api):
    assert refusal(add(api, action="route", profile_id="sysadmin")) == (403, "admin_only")
    assert add(api, action="route", profile_id="dispatcher").status_code == 400
    dormant = add(api, profile_id="sysadmin").json()["id"]
    assert api.patch(f"{URL}/{dormant}", {"action": "route"}).status_code == 403


def test_the_number_of_rules_is_limited(api, user):
    RuleFactory.create_batch(rulebook.MAX_RULES, workspace=user.workspace)
    assert refusal(add(api)) == (400, "too_many_rules")


def test_another_users_rule_does_not_exist(api):
    url = f"{URL}/{RuleFactory().pk}"
    assert {api.get(url).status_code, api.patch(url, {}).status_code} == {404}
    assert api.delete(url).status_code == 404
    assert listed(api, URL) == []


def test_a_route_needs_nothing_else_and_what_was_read_can_be_sent_back(api, model, target):
    rule = api.post(URL, {"action": "route"}).json()
    assert api.patch(f"{URL}/{rule['id']}", rule).json() == rule
    model.queue("Done.")
    assert (acts.react(target).status, len(model.requests)) == ("finished", 1)
    tried = api.post("/synapse-backtests", {"rules": api.get(URL).json()["results"]}).json()
    acts.work()
    result = api.get(f"/synapse-backtests/{tried['id']}").json()["result"]
    assert (result["compared"], result["changes"]) == (1, [])
