import json
import re
from urllib.parse import urlencode

import pytest

from agents.scripted import call, skip
from sessions_app.conversations import chat
from synapse_app.history import search
from synapse_app.models import DeliveryWords
from tests import acts
from tests.factories import RuleFactory, TargetFactory
from tests.rest import client_of, listed


def found(user, words, **more):
    return listed(client_of(user), f"/synapse-deliveries?{urlencode({'q': words} | more)}")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Order from Müller GmbH", "MULLER gmbh"),
        ("Заказ от Иванова", "иванова"),
        ("東京都の山田さん", "山田"),
        ("first line\nsecond", "second"),
        ("mail bob@example.com", "bob@example.com"),
        ("ग्राहक शर्मा", "शर्मा"),
        ('it is "AND" or NEAR(x)', '"and" NEAR( * \' :'),
    ],
)
def test_payload_text_is_found_in_any_script_by_its_owner_alone(target, client, text, words):
    event = acts.send(target, {"deep": [{"text": text}]})
    acts.send(target, {"text": "other"})
    acts.send(TargetFactory(), {"text": text})
    assert found(target.workspace.person, words) == [event.pk]
    client.force_login(target.workspace.person)
    assert client.get("/app/activity", {"q": words}).context["page"].deliveries == [event]


def test_a_receipt_is_found_once_it_has_ended_and_forgotten_with_its_event(target, model):
    event = acts.send(target)
    assert found(target.workspace.person, "gannet") == []
    model.queue(skip("A gannet."))
    acts.work()
    assert found(target.workspace.person, "gannet", status="skipped") == [event.pk]
    event.delete()
    assert list(search._ids(DeliveryWords, target.workspace.person, "gannet")) == []


def test_results_come_in_pages(target, monkeypatch):
    monkeypatch.setattr(search, "CHUNK", 2)
    events = [acts.send(target, {"text": "same"}).pk for _ in range(5)]
    api, url, seen = client_of(target.workspace.person), "/synapse-deliveries?q=same&limit=2", []
    while url:
        page = api.get(url).json()
        url, seen = page["next"], seen + [row["id"] for row in page["results"]]
    assert seen == events[::-1]


def test_the_agent_counts_narrows_and_opens(target, model):
    user = target.workspace.person
    RuleFactory(workspace=user.workspace, action="ignore")
    events = [
        acts.react(target, {"host": host}, event_type="alert.firing")
        for host in ("web", "web", "db")
    ]
    acts.results_of(model, user)
    today, web, none, opened, said = acts.results_of(
        model,
        user,
        call("search_history", query="", since=str(user.workspace.today), event_type="ALERT.*"),
        call("search_history", query="web", target=target.token_ref, status="skipped"),
        call("search_history", query="web", until="2020-01-01"),
        call("search_history", open=f"event:{events[2].pk}"),
        call("search_history", query="go ahead"),
    )
    assert ('"events": 3' in today, '"events": 2' in web, '"events": 0' in none) == (True,) * 3
    assert '"host": "db"' in opened
    assert said.count('"user": "Go ahead."') == 1


def test_the_agents_type_pattern_takes_any_number_of_stars(target, model):
    RuleFactory(workspace=target.workspace, action="ignore")
    for event_type in ("a" * 1600, "a.b.c.d.e", "Сбой\n(диск)", "abab"):
        acts.react(target, event_type=event_type)
    counts = {"*a*a*a*a*a*b": 0, "a*b*c*d*e": 1, "сбой*(*)": 1, "*ab*ab": 1, "*b**": 2, "aba": 0}
    calls = [call("search_history", event_type=glob) for glob in counts]
    results = acts.results_of(model, target.workspace.person, *calls)
    assert [int(re.search(r'"events": (\d+)', each)[1]) for each in results] == [*counts.values()]


@pytest.mark.parametrize(("kind", "total"), [("event", 33), ("message", 12)])
def test_the_agent_is_told_what_is_left_and_pages_on(target, model, kind, total):
    user, pages = target.workspace.person, []
    RuleFactory(workspace=user.workspace, action="ignore")
    model.script = lambda prompt: "A gannet."
    for number in range(total):
        if kind == "event":
            acts.send(target, {"text": "gannet"}, event_type=f"type.{number}")
        else:
            chat.send(session=chat.create(workspace=user.workspace), content="Which bird?")
    acts.work()

    def read_on(prompt):
        pages.append(json.loads(re.search(r"<history>\n(.*)\n", prompt.last)[1]))
        more = pages[-1].get("more") or pages[-1].get("more_messages")
        return call("search_history", query="gannet", before=more.split()[-1]) if more else "Done."

    model.script = read_on
    model.queue(call("search_history", query="gannet"))
    chat.send(session=chat.create(workspace=user.workspace), content="Sum up.")
    acts.work()

    listing = "newest" if kind == "event" else "messages"
    names = [match["name"] for page in pages for match in page[listing]]
    assert (len(pages), len(names), len(set(names))) == (2, total, total)
    if kind == "event":
        assert "not shown: 13." in pages[0]["more"]
        assert pages[0]["of_other_types"] == 13
