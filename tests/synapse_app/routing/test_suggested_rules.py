import re
from html import unescape

import pytest
from django.utils import timezone

from agents.scripted import Answer, route, skip
from synapse_app.backtests import pins, report
from synapse_app.models import Backtest, Delivery
from tests import acts
from tests.factories import TargetFactory
from tests.rest import client_of

SKIPPED = {"status": "skipped", "reason": "dispatcher_skip"}


def decided(target, count, *, event_type="ping", key="", **receipt):
    """Events as the dispatcher leaves them, without the cost of asking it."""
    usage = {"model": "m", "prompt_tokens": 90, "completion_tokens": 10, "cost": None, "seconds": 1}
    for number in range(count):
        delivery = acts.send(target, {"from": 1, "chat": number % 3 + 1}, event_type=event_type)
        Delivery.objects.filter(pk=delivery.pk).update(
            due_at=None,
            ended_at=timezone.now(),
            dispatcher_usage=usage,
            session_key=key.format(chat=number % 3 + 1, number=number),
            **receipt if "status" in receipt else SKIPPED | receipt,
        )
    return delivery


def suggested(user):
    return client_of(user).get("/synapse-rules/suggestions").json()["results"]


def test_twenty_like_decisions_suggest_a_rule_that_can_be_posted_back(user, admin, target, model):
    model.script = lambda prompt: Answer(skip().text, tokens=100)
    events = [acts.react(target, event_type="ping") for _ in range(19)]
    assert suggested(user) == []
    events.append(acts.react(target, event_type="ping"))
    (rule,) = suggested(user)
    assert (rule["event_type"], rule["action"], user.workspace.rules.count()) == (
        "ping",
        "ignore",
        0,
    )
    assert (rule["evidence"]["events"], rule["evidence"]["tokens"]) == (20, 2000)
    assert rule["evidence"]["delivery_ids"] == [event.pk for event in reversed(events)]
    assert suggested(admin) == []

    assert client_of(user).post("/synapse-rules", rule).status_code == 201
    assert acts.react(target, event_type="ping").reason == "rule"
    assert suggested(user) == []


@pytest.mark.parametrize(
    ("key", "templates"),
    [("tg:{chat}", ["tg:{payload.chat}"]), ("all", ["all"]), ("", [""]), ("x{number}", [])],
)
def test_a_route_is_suggested_only_with_a_template_that_gives_the_same_keys(target, key, templates):
    decided(target, 22, key=key, status="finished", profile_id="assistant")
    assert [rule["session_key"] for rule in suggested(target.workspace.person)] == templates


@pytest.mark.parametrize(
    "objection",
    [
        lambda event: decided(event.target, 1, status="finished", profile_id="assistant"),
        lambda event: pins.pin(delivery=event, action="react"),
        lambda event: acts.configure(
            event.workspace.person, dispatcher_instructions="React to pings."
        ),
        lambda event: event.workspace.rules.create(action="ignore", is_active=False),
        lambda event: Delivery.objects.update(reason="dispatcher_unparseable"),
    ],
    ids=["one was wanted", "a pin", "new instructions", "a rule that is off", "unusable answers"],
)
def test_nothing_is_suggested_against_the_evidence(target, objection):
    event = decided(target, 20)
    assert suggested(target.workspace.person)
    objection(event)
    assert suggested(target.workspace.person) == []


def test_a_suggestion_spares_another_senders_events_of_that_type(user, target, model):
    decided(target, 20, event_type="message")
    model.queue(route(), "ok")
    acts.post(
        TargetFactory(workspace=user.workspace, scheme="telegram"),
        {"update_id": 1, "message": {"a": 1}},
    )
    acts.work()
    assert [rule["condition"] for rule in suggested(user)] == ["source != 'telegram'"]


def test_the_page_shows_the_evidence_with_a_backtest_one_click_away(client, user, target, model):
    decided(target, 20, routed_at="2026-01-01T00:00Z")
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
    section = client.get("/app/settings/rules").text.partition('id="suggestions"')[2]
    assert "All 20 such events" in section
    form = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', section))
    client.post("/app/settings/rules/new", form | {"backtest": ""})
    acts.work()
    found = report.of(Backtest.objects.get())
    assert (found.compared, found.changes, user.workspace.rules.count()) == (20, [], 0)

    link = unescape(re.search(r'href="(/app/settings/rules/new\?.*?)"', section)[1])
    assert client.get(link).context["form"].initial["event_type"] == "ping"
