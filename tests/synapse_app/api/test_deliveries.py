import pytest

from agents.scripted import Answer, call, route, skip
from synapse_app.models import Delivery
from tests import acts
from tests.factories import RuleFactory, TargetFactory
from tests.rest import client_of, listed, queries_of, refusal

URL = "/synapse-deliveries"
WRONG_KEY = Answer("Wrong key.", status=401)


@pytest.fixture
def acted_on(model, target):
    """A finished delivery whose run called a tool."""
    model.queue(
        route("sysadmin", "Tell them.", "TG:42", "A chat."), call("notify", message="Hi"), "Done."
    )
    return acts.react(target, {"text": "héllo"}, event_id="Été 1", extra=[1])


def test_the_detail_is_the_whole_receipt(hub, user, acted_on):
    shown = client_of(user).get(f"{URL}/{acted_on.pk}").json()
    expected = {
        "event_id": "Été 1",
        "status": "finished",
        "understood": "A chat.",
        "task": "Tell them.",
        "requested_profile_id": "sysadmin",
        "profile_id": "assistant",
        "downgraded": True,
        "session_key": "tg:42",
        "session_id": str(acted_on.session_id),
        "earlier_attempts": [],
    }
    assert shown | expected == shown
    assert (shown["envelope"]["payload"], shown["envelope"]["extra"]) == ({"text": "héllo"}, [1])
    assert [(c["name"], c["status"]) for c in shown["run"]["tool_calls"]] == [("notify", "done")]
    assert [note["message"] for note in shown["notifications"]] == ["Hi"]
    assert [(e["action"], e["status"]) for e in shown["hub_events"]] == [("finished", "delivered")]


def test_the_receipt_shows_what_a_rule_sent(user, target):
    RuleFactory(workspace=user.workspace, action="notify", task="Got {event_type}")
    shown = client_of(user).get(f"{URL}/{acts.react(target).pk}").json()
    assert [note["message"] for note in shown["notifications"]] == ["Got todo.created"]
    assert shown["run"] is None


def test_the_list_is_filtered_however_the_query_is_spelled(model, user, acted_on):
    model.queue(skip())
    other = acts.react(
        TargetFactory(workspace=user.workspace), event_id=" 7", event_type="Build.Failed"
    )
    expected = {
        "status=&event_id=": [other.pk, acted_on.pk],
        "status=%20FINISHED": [acted_on.pk],
        "reason=dispatcher_skip": [other.pk],
        "event_id=Été 1%20": [acted_on.pk],
        "event_id=%207": [other.pk],
        "event_type=build.failed": [other.pk],
        f"target_id={str(other.target_id).upper()}": [other.pk],
        f"session_id={acted_on.session_id}": [acted_on.pk],
        "status=finished&event_id=%207": [],
    }
    api = client_of(user)
    assert {query: listed(api, f"{URL}?{query}") for query in expected} == expected


@pytest.mark.parametrize("query", ["status=done", "target_id=1", "event_type=%00"])
def test_a_bad_filter_is_named(user, query):
    response = client_of(user).get(f"{URL}?{query}")
    assert [*response.json()["field_errors"]] == [query.partition("=")[0]]


def test_the_list_makes_constant_queries_and_loads_no_payload(user, target, acted_on):
    api = client_of(user)
    few = len(queries_of(api, URL))
    for _ in range(3):
        acts.send(target)
    queries = queries_of(api, URL)
    assert len(queries) == few
    assert not [column for column in Delivery.BULKY if f'"{column}"' in str(queries)]


def test_an_unfinished_delivery_cannot_be_replayed(user, target):
    response = client_of(user).post(f"{URL}/{acts.send(target).pk}/replay")
    assert refusal(response) == (409, "unfinished")


def test_starting_over_after_tools_ran_needs_confirming_and_keeps_the_receipt(user, acted_on):
    api, url = client_of(user), f"{URL}/{acted_on.pk}"
    assert refusal(api.post(f"{url}/replay")) == (409, "confirmation_required")
    response = api.post(f"{url}/replay", {"confirm": True})
    assert (response.status_code, response.json()["status"]) == (202, "accepted")
    [earlier] = api.get(url).json()["earlier_attempts"]
    assert (earlier["number"], earlier["status"]) == (1, "finished")
    assert earlier["run"]["tool_calls"][0]["name"] == "notify"


@pytest.mark.parametrize("from_start", [False, True])
def test_a_failed_run_goes_on_unless_it_is_started_over(model, user, target, from_start):
    model.queue(route(), WRONG_KEY)
    url = f"{URL}/{acts.react(target).pk}/replay"
    replayed = client_of(user).post(url, {"from_start": from_start}).json()
    assert (replayed["session_id"] is None) == from_start


def test_model_failures_are_replayed_together(model, user, target, admin_target):
    model.queue(WRONG_KEY, route(), WRONG_KEY, skip(), WRONG_KEY)
    for each in target, target, target, admin_target:
        acts.react(each)
    response = client_of(user).post(f"{URL}/replay", {"model_failures": True})
    assert response.json() == {"replayed": 2, "refused": []}
    assert [*Delivery.objects.order_by("id").values_list("attempt", flat=True)] == [2, 2, 1, 1]


def test_a_list_of_ids_is_replayed_and_each_refusal_is_named(model, user, target, admin_target):
    model.queue(skip(), skip())
    ended, foreign, waiting = acts.react(target), acts.react(admin_target), acts.send(target)
    ids = [ended.pk, foreign.pk, waiting.pk]
    assert client_of(user).post(f"{URL}/replay", {"ids": ids}).json() == {
        "replayed": 1,
        "refused": [
            {"id": foreign.pk, "detail": "You have no such delivery."},
            {"id": waiting.pk, "detail": "The delivery is still accepted."},
        ],
    }


@pytest.mark.parametrize("fields", [{}, {"ids": [1], "model_failures": True}])
def test_a_bulk_replay_must_say_which(user, fields):
    assert "either ids" in client_of(user).post(f"{URL}/replay", fields).json()["detail"]
