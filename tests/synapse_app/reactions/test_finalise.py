"""What the owner and the hub are told, and what a failing model or hub leads to."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from agents.scripted import Answer, call, route
from synapse_app import replay
from synapse_app.models import Delivery, OutboxEvent
from tests import acts
from tests.factories import TargetFactory

RUNS = {
    "clean": ["Done."],
    "tool error": [call("no_such_tool"), "Done."],
    "failed": [call("list_profiles")] * 2,
}


@pytest.mark.parametrize(
    ("choice", "told_of"),
    [("always", [*RUNS]), ("important", ["tool error", "failed"]), ("never", [])],
)
def test_completion_is_announced_as_the_user_chose(target, model, settings, choice, told_of):
    settings.NAVI_RUN_MAX_MODEL_CALLS = 2
    acts.configure(target.workspace.person, completion_notify=choice)
    for name, answers in RUNS.items():
        model.queue(route(), *answers)
        acts.react(target, event_type=name)
    told = [
        notification.session.name for notification in target.workspace.notifications.order_by("id")
    ]
    assert told == [f"Synapse: {name}" for name in told_of]


def test_the_end_is_logged_only_once_it_has_been_committed(
    target, model, logs, django_capture_on_commit_callbacks
):
    model.queue(route(), "Done.")
    with django_capture_on_commit_callbacks(execute=True):
        assert acts.react(target).status == "finished"
        assert "synapse.reaction_finished" not in [entry["event"] for entry in logs]
    assert [entry["event"] for entry in logs].count("synapse.reaction_finished") == 1


@pytest.mark.parametrize(
    ("answer", "action"), [("Done.", "finished"), (Answer(status=401), "failed")]
)
def test_the_hub_is_told_how_a_reaction_ended(target, model, hub, answer, action):
    model.queue(route(), answer)
    delivery = acts.react(target, event_id="e1")
    (event,) = hub.events
    assert (event["source"], event["subject"], event["action"]) == ("navi", "reaction", action)
    assert event["payload"]["event_id"] == "e1"
    assert event["payload"]["session_id"] == str(delivery.session_id)


def test_without_a_source_key_nothing_goes_out(target, model, hub, settings):
    settings.SYNAPSE_SOURCE_API_KEY = ""
    model.queue(route(), "Done.")
    assert acts.react(target).status == "finished"
    assert (hub.tries, OutboxEvent.objects.count()) == ([], 0)


def test_the_outbox_drains_under_the_same_key_once_the_hub_is_back(target, model, hub):
    hub.status = 503
    model.queue(route(), "Done.")
    assert acts.react(target).status == "finished"
    hub.status = 200
    acts.skip_waits()
    acts.work()
    assert hub.tries == hub.events * 2
    assert OutboxEvent.objects.get().status == "delivered"


def test_navis_own_events_start_no_reaction_when_the_hub_echoes_them(target, model, hub):
    model.queue(route(), "Done.")
    acts.react(target)
    (sent,) = hub.events
    echoes = [
        acts.react(target, source="Navi"),
        acts.react(target, sent["payload"]),
        acts.react(TargetFactory(workspace=target.workspace, scheme="bearer"), sent),
    ]
    assert {(echo.status, echo.reason) for echo in echoes} == {("skipped", "echo")}


@pytest.mark.parametrize("before", [[], [route()]], ids=["dispatcher", "agent"])
def test_a_transient_model_error_is_retried_when_the_provider_says(target, model, before):
    model.queue(*before, Answer(status=429, headers={"Retry-After": "90"}))
    delivery = acts.react(target)
    job = delivery.run or delivery
    assert (delivery.status, delivery.reason, job.holder) == ("waiting", "model_retry", "")
    assert job.due_at > timezone.now() + timedelta(seconds=60)

    model.script = lambda prompt: route() if prompt.is_dispatch else "Done."
    acts.skip_waits()
    acts.work(delivery)
    assert (delivery.status, delivery.reason) == ("finished", "")
    assert not target.workspace.notifications.exists()


def test_retries_end_after_an_hour(target, model):
    model.script = lambda prompt: Answer(status=500)
    delivery = acts.react(target)
    Delivery.objects.update(retrying_since=timezone.now() - timedelta(hours=1))
    acts.skip_waits()
    acts.work(delivery)
    assert (delivery.status, delivery.reason) == ("skipped", "dispatcher_failed")


@pytest.mark.parametrize("dispatcher_works", [False, True])
def test_a_wrong_key_is_told_once_and_its_events_replay_together(target, model, dispatcher_works):
    model.script = lambda prompt: (
        route() if prompt.is_dispatch and dispatcher_works else Answer("bad key", status=401)
    )
    events = [acts.react(target) for _ in range(3)]
    assert "bad key" in target.workspace.notifications.get().message

    model.script = lambda prompt: route() if prompt.is_dispatch else "Done."
    assert (
        replay.replay_all(deliveries=Delivery.objects.filter(replay.MODEL_FAILURES)).replayed == 3
    )
    acts.work(*events)
    assert [event.status for event in events] == ["finished"] * 3

    model.script = lambda prompt: Answer("bad again", status=401)
    acts.react(target)
    assert target.workspace.notifications.count() == 2


@pytest.mark.parametrize(("finish_reason", "cause"), [("stop", "empty"), ("length", "cut")])
def test_an_empty_or_cut_off_answer_is_an_error_to_tell_of(target, model, finish_reason, cause):
    choice = {"index": 0, "delta": {"role": "assistant", "content": ""}}
    chunk = {"choices": [choice | {"finish_reason": finish_reason}]}
    model.queue(route(), Answer(raw=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"))
    assert cause in acts.react(target).detail
    assert cause in target.workspace.notifications.get().message
