import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.scripted import Answer, route, skip
from synapse_app.models import Delivery
from synapse_app.routing import dispatcher
from tests import acts
from tests.factories import TargetFactory

ANSWER = '{"profile_id": "Assistant ", "task": "Do it.", "session_key": " TG:42 \\t A"}'


def test_the_dispatcher_is_one_call_at_temperature_0_2_with_no_tools(target, model):
    model.queue(skip())
    acts.react(target)
    (request,) = model.requests
    assert (request.body["temperature"], request.tool_names) == (0.2, [])


def test_its_answer_is_constrained_to_the_profiles_that_the_account_may_use(target, model):
    model.queue(skip())
    acts.react(target)
    constraint = model.requests[0].body["response_format"]["json_schema"]
    assert constraint["strict"]
    assert constraint["schema"]["properties"]["profile_id"]["enum"] == ["assistant", "skip"]


def test_it_sees_both_documents_and_the_envelope(target, model):
    acts.configure(
        target.workspace.person, instructions="WHAT TO DO", dispatcher_instructions="WHERE TO"
    )
    model.queue(skip())
    acts.react(target, {"title": "Water the plants"})
    (request,) = model.requests
    assert "WHAT TO DO" in request.system
    assert "WHERE TO" in request.system
    assert "Water the plants" in request.last


def test_it_sees_the_reachable_profiles_by_id_name_and_description(target, admin_target, model):
    model.queue(skip(), skip())
    acts.react(target)
    acts.react(admin_target)
    listed = [
        request.system.split("[Profiles]\n")[1].split("\n\n")[0].splitlines()
        for request in model.requests
    ]
    assert [line.split(" — ")[0] for line in listed[0]] == ["assistant (Assistant)"]
    assert {line.split()[0] for line in listed[1]} == {"assistant", "secretary", "sysadmin"}


def test_it_sees_its_owners_recent_keys_and_the_senders_own(user, target, admin_target, model):
    model.queue(route(session_key="ticket:7"), "ok", route(session_key="theirs:7"), "ok", skip())
    acts.react(target)
    acts.react(admin_target)
    update = {"update_id": 1, "message": {"chat": {"id": 42}, "text": "About ticket 7"}}
    acts.post(TargetFactory(workspace=user.workspace, scheme="telegram"), update)
    acts.work()
    assert '["ticket:7"]' in model.requests[-1].last
    assert f'"{Delivery.objects.latest("id").natural_key}"' in model.requests[-1].last


@pytest.mark.parametrize("key", ["42", "yes", '["a"]', '"quoted"', "тикет:7"])
def test_a_recent_key_is_shown_as_text_and_no_key_not_at_all(target, model, key):
    model.queue(route(session_key=key), "ok", route(), "ok", skip())
    for _ in range(3):
        acts.react(target, {"about": key})
    assert f"keys]\n{json.dumps([key], ensure_ascii=False)}" in model.requests[-1].last


def test_it_can_have_a_model_of_its_own(target, model, settings):
    settings.NAVI_DISPATCHER_MODEL = "openai/small"
    model.queue(route(), "ok")
    acts.react(target)
    assert [request.body["model"] for request in model.requests] == ["small", "scripted"]


def test_a_long_envelope_is_shortened_for_the_model_and_stored_whole(target, model):
    model.queue(route(), "ok")
    delivery = acts.react(target, {"log": "x" * 500_000, "verdict": "red"})
    for request in model.requests:
        shown = json.loads(request.last.split("<event>")[1].split("</event>")[0])
        assert shown["payload"]["verdict"] == "red"
        assert len(request.last) < 30_000
    assert len(delivery.envelope["payload"]["log"]) == 500_000


@pytest.mark.parametrize(
    "text",
    [
        ANSWER,
        f"\ufeff```json\r\n{ANSWER}\r\n```",
        f'<think>Perhaps {{"skip": true}}?</think>\n{ANSWER}',
        f"Here is {{my}} decision: {ANSWER} I hope it helps.",
    ],
)
def test_an_answer_is_read_through_fences_and_reasoning_and_its_key_folded(text):
    decision = dispatcher.parse(text)
    assert (decision.action, decision.profile_id, decision.task) == ("react", "assistant", "Do it.")
    assert decision.session_key == "tg:42 a"


@pytest.mark.parametrize(
    ("key", "folded"), [(None, ""), ("null", ""), (" ", ""), ({"a": 1}, ""), (-42, "-42")]
)
def test_what_is_no_key_never_becomes_a_shared_one(key, folded):
    assert dispatcher.parse(json.dumps({"task": "x", "session_key": key})).session_key == folded


json_values = st.recursive(st.none() | st.booleans() | st.floats() | st.text(), st.lists)
fields = st.sampled_from(["skip", "task", "profile_id", "session_key", "understood"])


@given(st.text() | st.dictionaries(fields, json_values).map(json.dumps))
def test_any_answer_is_either_a_skip_or_has_a_task(text):
    decision = dispatcher.parse(text)
    assert decision.action == "skip" or decision.task.strip()


@pytest.mark.parametrize(
    ("answer", "reason", "explanation"),
    [
        (skip("Only a ping."), "dispatcher_skip", "Only a ping."),
        ('{"profile_id": " Skip", "understood": "Noise."}', "dispatcher_skip", "Noise."),
        ("I am a teapot", "dispatcher_unparseable", "I am a teapot"),
        ("{" * 5000, "dispatcher_unparseable", "{{{"),
        (Answer("bad key", status=401), "dispatcher_failed", "bad key"),
    ],
    ids=["skip", "skip as the profile", "prose", "braces", "failure"],
)
def test_each_kind_of_skip_is_recorded_and_logged(
    target, model, logs, answer, reason, explanation, django_capture_on_commit_callbacks
):
    model.queue(answer)
    with django_capture_on_commit_callbacks(execute=True):
        delivery = acts.react(target)
    assert (delivery.status, delivery.reason, delivery.session) == ("skipped", reason, None)
    assert explanation in delivery.understood + delivery.detail
    assert (logs[-1]["event"], logs[-1]["reason"]) == ("synapse.reaction_skipped", reason)


def test_unusable_answers_are_told_once_and_replayed_together(client, user, target, model):
    model.queue("I am a teapot", "So am I")
    events = [acts.react(target), acts.react(target)]
    (notification,) = user.workspace.notifications.all()
    assert "answer was unusable" in notification.message
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
    assert "The model failed on 2 events" in client.get("/app/activity").text

    model.queue(skip(), skip(), "A teapot again")
    client.post("/app/activity/failures/replay")
    acts.work(*events)
    assert [event.reason for event in events] == ["dispatcher_skip"] * 2
    acts.react(target)
    assert user.workspace.notifications.count() == 2
