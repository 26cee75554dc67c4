"""Prices, the budget in dollars, and the cost by target, rule and day."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps

from agents.scripted import call, route, skip
from navi_project.settings.environment import prices
from sessions_app.models import DailyUsage, Run
from synapse_app import replay
from synapse_app.routing import rulebook
from tests import acts
from tests.factories import TargetFactory
from tests.rest import client_of

A_DOLLAR_A_TOKEN = "1000000/1000000"


@pytest.fixture
def api(user):
    return client_of(user)


@pytest.fixture(autouse=True)
def reacting(model):
    model.script = lambda prompt: route() if prompt.is_dispatch else "Done."


@pytest.fixture
def priced(model, settings):
    settings.NAVI_MODEL_PRICES = prices(f"{model.name}={A_DOLLAR_A_TOKEN}")


def test_prices_are_read_as_people_type_them():
    typed = " OpenAI/My-Model = $0.15 / 0.6 ,\n ollama_chat/qwen3:8b=0/0,"
    assert prices(typed) == {"openai/my-model": (0.15, 0.6), "ollama_chat/qwen3:8b": (0, 0)}


@pytest.mark.parametrize(
    "typed", ["a", "a=1", "=1/2", "a=-1/2", "a=nan/1", "a=0,5/1", "a=1/2 b=3/4"]
)
def test_a_mistake_in_the_prices_is_refused(typed):
    with pytest.raises(ValueError, match="NAME=IN/OUT"):
        prices(typed)


def test_a_given_price_replaces_the_listed_one(target, model, settings):
    settings.NAVI_MODEL = "openai/gpt-4o"
    settings.NAVI_MODEL_PRICES = prices("openai/gpt-4o=1000000/0")
    spent = acts.react(target).dispatcher_usage
    assert spent["cost"] == spent["prompt_tokens"]


@pytest.mark.usefixtures("priced")
def test_the_cost_budget_holds_events_until_it_is_raised_or_resumed(
    target, api, user, model, django_capture_on_commit_callbacks
):
    api.put("/synapse-settings", {"daily_cost_budget": 0.5})
    parked, held = acts.react(target), acts.react(target)
    assert [(each.status, each.reason) for each in (parked, held)] == [("held", "budget")] * 2
    [told] = acts.told(user)
    assert "cost budget is spent" in told
    assert api.get("/synapse-settings").data["cost_today"] == parked.dispatcher_usage["cost"]

    api.post("/synapse-holds/resume")
    acts.work()
    assert len(model.requests) == 2  # One more budget is one more call.

    with django_capture_on_commit_callbacks(execute=True):
        api.put("/synapse-settings", {"daily_cost_budget": None})
    acts.work(parked, held)
    assert (parked.status, held.status) == ("finished", "finished")


@pytest.mark.parametrize("budget", [-1, "nan", "inf", "a lot"])
def test_a_budget_is_a_sum_of_money(api, budget):
    assert api.put("/synapse-settings", {"daily_cost_budget": budget}).status_code == 400


def test_a_model_with_no_price_is_never_shown_as_free(target, api, user, client):
    api.put("/synapse-settings", {"daily_cost_budget": 1})
    assert [acts.react(target).status for _ in range(2)] == ["finished"] * 2
    [told] = acts.told(user)
    assert "NAVI_MODEL_PRICES" in told
    assert api.get("/synapse-settings").data["cost_today"] is None
    [line] = api.get("/synapse-costs").data["targets"]
    assert line["spent"]["cost"] is None
    assert line["spent"]["unpriced_tokens"] == line["spent"]["tokens"] > 0
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
    for page in ("/app/activity/costs", "/app/settings"):
        assert ("unknown" in (shown := client.get(page).text), "$0.00" in shown) == (True, False)


def test_an_upgrade_finds_what_was_unpriced_and_what_the_budget_counts(target, api, user, clock):
    unpriced = acts.react(target)
    Run.objects.update(unpriced_tokens=0)
    DailyUsage.objects.update(unpriced_tokens=0, unattended_unpriced_tokens=0)
    days, today = user.workspace.daily_usage, user.workspace.today
    days.create(day=today - timedelta(days=1))
    days.create(day=today + timedelta(days=1), tokens=400, unattended_tokens=100, cost=2)

    import_module("sessions_app.migrations.0031_costs").fill(apps, None)

    assert api.get("/synapse-settings").data["cost_today"] is None
    clock.advance(days=1)
    assert api.get("/synapse-settings").data["cost_today"] == 0.5
    report = api.get("/synapse-costs").data
    assert [each["spent"]["cost"] for each in report["days"]] == [2, None, 0]
    [line] = report["targets"]
    assert line["spent"]["unpriced_tokens"] == line["spent"]["tokens"] > unpriced.run.tokens


def test_a_run_that_is_priced_only_in_part_says_so(target, api, model, settings):
    def learn_the_price(prompt):
        settings.NAVI_MODEL_PRICES = prices(f"{model.name}={A_DOLLAR_A_TOKEN}")
        model.script = lambda prompt: "Done."
        return call("notify", message="Hello")

    model.script = learn_the_price
    model.queue(route())
    run = acts.react(target).run
    assert run.cost == run.tokens - run.unpriced_tokens < run.tokens
    total = api.get("/synapse-costs").data["total"]
    assert (total["cost"], total["known_cost"]) == (None, run.cost)


@pytest.mark.usefixtures("priced")
def test_targets_and_rules_add_up_to_the_days(target, api, user, model, clock):
    alerts = TargetFactory(workspace=user.workspace, token_ref="alerts")
    rulebook.create(
        workspace=user.workspace, name="Burst", event_type="alert", action="route", wait_seconds=5
    )
    burst = [acts.react(alerts, event_type="alert") for _ in range(3)]
    clock.advance(seconds=10)
    acts.work(*burst)
    model.queue(skip())
    replay.replay(delivery=acts.react(target))
    acts.work()
    report = api.get("/synapse-costs").json()
    assert report["other"]["tokens"] == 0
    by_rule = {line["rule"]: line["spent"] for line in report["rules"]}
    by_target = {line["name"]: line["spent"] for line in report["targets"]}
    assert by_rule["Burst"]["cost"] == by_target["alerts"]["cost"] == burst[0].run.cost
    assert sum(each["cost"] for each in by_rule.values()) == report["total"]["cost"]

    acts.results_of(model, user)
    assert api.get("/synapse-costs").data["other"]["cost"] > 0
    clock.advance(days=1)
    assert api.get("/synapse-costs?days=1").data["total"]["tokens"] == 0
