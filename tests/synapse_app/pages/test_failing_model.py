"""What the pages say while a model hangs, fails and comes back, and when its run is stopped."""

import json
from datetime import timedelta

import pytest
from bs4 import BeautifulSoup

from agents.llm import ModelError, completion, exchange
from agents.llm.model_errors import Cause
from agents.scripted import Answer, route
from sessions_app.models import DailyUsage, ModelOutage, Run
from sessions_app.providers import calls, catalogue, outages, tries
from sessions_app.runs import drafts, runner
from synapse_app import replay
from synapse_app.pages.activity import banners
from tests import acts
from tests.factories import RuleFactory

LIMITED = Answer(status=429, headers={"Retry-After": "600"})


@pytest.fixture
def read(client, user):
    client.force_login(user)
    return lambda url: " ".join(BeautifulSoup(client.get(url).text, "html.parser").text.split())


@pytest.fixture
def after(monkeypatch):
    """Runs a step of the test each time that a method has returned, in the worker's thread."""

    def after(owner, name, step):
        original = getattr(owner, name)

        def method(*args, **kwargs):
            result = original(*args, **kwargs)
            step()
            return result

        monkeypatch.setattr(owner, name, method)

    return after


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(exchange, "TICK_SECONDS", 0.05)
    monkeypatch.setattr(tries, "SLOW_SECONDS", 0)
    monkeypatch.setattr(banners, "SLOW_AFTER", timedelta())


def working(prompt):
    return route() if prompt.is_dispatch else "Done."


@pytest.mark.parametrize("asker", ["dispatcher", "agent"])
def test_a_silent_model_is_explained_beside_the_earlier_tries(
    read, model, target, after, quick, asker
):
    if asker == "agent":
        RuleFactory(workspace=target.workspace, action="react")
    model.queue(Answer("Overloaded.", status=503))
    event = acts.react(target)
    urls = [
        event.get_absolute_url(),
        *([event.session.get_absolute_url()] if event.session else []),
    ]
    pages = {}

    def look():
        if not pages:
            pages.update({url: read(url) for url in [*urls, "/app/activity"]})

    after(tries.TryRecorder, "note_silence", look)
    model.queue(Answer(route().text, delay=0.5), "Done.")
    acts.skip_waits()
    acts.work(event)
    for url in urls:
        assert "Try 1 · openai/scripted" in pages[url]
        assert "Overloaded." in pages[url]
        assert "Waiting for the model, try 2. openai/scripted was asked at" in pages[url]
    assert "1 event is waiting for an answer from the model" in pages["/app/activity"]
    assert event.status == "finished"
    assert "Overloaded." in read(urls[0])
    assert "Waiting for the model" not in read(urls[0])


def test_each_attempt_keeps_its_own_failed_tries(client, read, model, target):
    model.queue(Answer("Bad key.", status=401), route(), Answer("No credit.", status=402))
    event = acts.react(target)
    replay.replay(delivery=event, by=target.workspace.person)
    acts.work()
    receipt = client.get(f"/synapse-deliveries/{event.pk}").json()
    assert receipt["failed_tries"] == []
    assert "Bad key." in receipt["earlier_attempts"][0]["failed_tries"][0]["error"]
    assert "No credit." in receipt["run"]["failed_tries"][0]["error"]


@pytest.mark.parametrize(
    "change", [{"NAVI_MODEL": "openai/other"}, {"NAVI_MODEL_API_KEY": "new-key"}]
)
def test_a_change_of_model_ends_the_outage(read, model, target, settings, change):
    model.queue(LIMITED)
    event = acts.react(target)
    outages.watch()
    assert "went down" in read("/app/activity")
    for name, value in change.items():
        setattr(settings, name, value)
    model.script = working
    outages.watch()
    assert "went down" not in read("/app/activity")
    acts.work(event)
    assert event.status == "finished"


@pytest.mark.parametrize("recovered", ["here", "in another worker"])
def test_a_timeout_that_outlasts_the_outage_does_not_bring_it_back(read, model, target, recovered):
    model.queue(LIMITED)
    acts.react(target)
    model.script = working

    def hang(chosen):
        if recovered == "here":
            acts.skip_waits()
            acts.work()
        else:
            ModelOutage.objects.all().delete()
            outages.watch()
        raise ModelError("Timed out.", cause=Cause.TIMEOUT)

    outages.try_now()
    with pytest.raises(ModelError, match="Timed out"):
        calls.ask(catalogue.models_in_use()[model.name], hang, workspace_id=target.workspace_id)
    assert "went down" not in read("/app/activity")


@pytest.mark.parametrize("then", ["time passes", "try now"])
def test_the_banner_goes_when_no_event_is_left_to_try_the_model(
    client, read, model, target, clock, then
):
    model.queue(LIMITED)
    acts.react(target).delete()
    assert "went down" in read("/app/activity")
    if then == "try now":
        model.script = acts.pass_the_model_test
        client.post("/app/activity/outage/try")
        acts.work()
    else:
        clock.advance(minutes=15)
    assert "went down" not in read("/app/activity")


def test_an_unwatched_run_shows_its_text_and_keeps_it_when_stopped(
    client, read, model, target, after, quick
):
    RuleFactory(workspace=target.workspace, action="react")
    model.queue(Answer("Sofar and never", chunk_delay=3))
    pages = []

    def open_and_stop():
        if (run := Run.objects.get()).draft:
            pages.append(read(run.session.get_absolute_url()))
            client.post(f"/app/sessions/{run.session_id}/stop")

    after(drafts.Draft, "flush", open_and_stop)
    event = acts.react(target)
    assert "Sofar" in pages[0]
    assert "Sofar Stopped here." in read(event.session.get_absolute_url())
    receipt = read(event.get_absolute_url())
    assert "Sofar Stopped here." in receipt
    assert receipt.count("was stopped") == 1


def test_a_waiting_runs_receipt_says_when_it_goes_on_and_stops_only_that_run(
    client, read, model, target
):
    RuleFactory(workspace=target.workspace, action="react")
    model.queue(LIMITED)
    event = acts.react(target)
    assert "or as soon as the model is back." in read(event.get_absolute_url())
    stop = BeautifulSoup(client.get(event.get_absolute_url()).text, "html.parser").find(id="stop")
    client.post(stop["hx-post"], {"run": event.run_id - 1})
    assert Run.objects.get().ended_at is None
    client.post(stop["hx-post"], json.loads(stop["hx-vals"]))
    assert "The run was stopped" in read(event.get_absolute_url())


def test_a_stop_just_as_the_reply_ends_counts_its_cost_once(
    client, read, model, target, after, monkeypatch
):
    monkeypatch.setattr(completion, "price", lambda *args, **kwargs: 0.25)
    RuleFactory(workspace=target.workspace, action="react")
    model.queue(Answer("Done.", tokens=100))
    after(
        runner.Runner,
        "ask_model",
        lambda: client.post(f"/app/sessions/{Run.objects.get().session_id}/stop"),
    )
    event = acts.react(target)
    assert (event.reason, event.run.tokens, event.run.cost) == ("stopped", 100, 0.25)
    assert DailyUsage.objects.get().cost == 0.25
    assert "$0.25" in read(event.get_absolute_url())


def test_a_placeholder_key_is_hidden_and_spoils_no_word_of_an_error(read, model, target, settings):
    settings.NAVI_MODEL_API_KEY = "x"
    model.queue(Answer("The proxy expects more than x.", status=503))
    receipt = read(acts.react(target).get_absolute_url())
    assert "The proxy expects more than [redacted]." in receipt


def test_a_timeout_is_told_once_and_plainly(read, model, target, settings):
    settings.NAVI_MODEL_TIMEOUT = 0.3
    RuleFactory(workspace=target.workspace, action="react")
    model.queue(Answer("Late.", delay=1))
    receipt = read(acts.react(target).get_absolute_url())
    assert "(Timeout): Request timed out." in receipt
    assert "Error_str" not in receipt


def test_a_receipt_says_that_the_dispatchers_answer_was_cut_off(read, model, target):
    message = {"role": "assistant", "content": '{"profile_id": "assi'}
    choice = {"index": 0, "message": message, "finish_reason": "length"}
    model.queue(Answer(raw=json.dumps({"choices": [choice]})))
    assert "The provider cut the answer off" in read(acts.react(target).get_absolute_url())


def test_the_inbox_does_not_go_on_saying_that_the_model_is_down(read, model, target, clock):
    model.queue(LIMITED)
    acts.react(target)
    clock.advance(minutes=2)
    outages.watch()
    assert "is down" in read("/app/notifications")
    assert "This is over" not in read("/app/notifications")
    model.script = working
    acts.skip_waits()
    acts.work()
    assert "This is over" in read("/app/notifications")


def test_a_model_that_repeats_itself_on_one_event_is_not_down(read, model, target):
    RuleFactory(workspace=target.workspace, action="react")
    chunk = json.dumps({"choices": [{"index": 0, "delta": {"content": "again "}}]})
    model.script = lambda prompt: Answer(raw=f"data: {chunk}\n\n" * 200)
    event = acts.react(target)
    for _ in range(3):
        acts.skip_waits()
        acts.work(event)
    assert "The model is repeating the same chunk" in read(event.get_absolute_url())
    assert "went down" not in read("/app/activity")
    assert event.run.tokens
