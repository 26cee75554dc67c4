import json
import re
from functools import partial
from importlib import import_module
from urllib.parse import urlencode

import pytest
from django.apps import apps
from django.db import connection
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.folding import fold
from agents.scripted import call, route, skip
from sessions_app.conversations import chat
from synapse_app.history import grams, index, matches, queries, search, texts
from synapse_app.models import Delivery, DeliveryWords, MessageWords
from tests import acts
from tests.factories import RuleFactory, TargetFactory
from tests.rest import client_of, listed

ALERT = {
    "host": "db-1.prod.example.com",
    "text": "The disk is full on pgreplica01, in the Tromsø warehouse. See INV10442.",
}
NEAR_MISS = {"host": "db-2.prod.example.com", "text": "1 full backup of the disk is done. db-10"}


def found(user, words, **more):
    return listed(client_of(user), f"/synapse-deliveries?{urlencode({'q': words} | more)}")


def snippets(user, words):
    results = client_of(user).get("/synapse-deliveries", {"q": words}).json()["results"]
    return [row["snippet"] for row in results]


def index_all():
    while not index.catch_up():
        pass


@pytest.fixture
def indexed(target):
    """Has an event ignored and indexed. Its id is a letter, which no search here matches."""
    RuleFactory(workspace=target.workspace, name="Quiet", action="ignore")
    ids = iter("klmnopqrstuvw")

    def send(payload):
        event = acts.react(target, payload, event_id=next(ids))
        index_all()
        return event

    return send


def test_a_search_finds_what_people_type(indexed, user, client):
    alert, other = indexed(ALERT), indexed(NEAR_MISS)
    both = [other, alert]
    wanted = {
        **{
            part: [alert]
            for part in ("pgreplica", "10442", "wareh", "wareh*", "Tromso", "(tromsø),")
        },
        "db-1.prod.example.com": [alert],
        "example.com": both,
        "db-1": both,
        '"db-1"': [alert],
        "disk full": both,
        '"disk is full"': [alert],
        "“Disk  is full”": [alert],
        '"pgreplica01 in the"': [alert],
        '"disk is': both,
        "tromso OR backup": both,
        "tromso or backup": both,
        'tromso "or" backup': [],
        'pgreplica "is full" OR backup': [alert],
        "tromso OR": [alert],
        "2": [other],
        **{nothing: [] for nothing in ('"example.com text"', "load", "ho", "***", '""', "OR")},
    }
    client.force_login(user)
    for words, events in wanted.items():
        assert found(user, words) == [event.pk for event in events], words
        assert client.get("/app/activity", {"q": words}).context["page"].deliveries == events, words


SPELLINGS = {
    "Order from Müller GmbH": "MULLER gmbh",
    "Mu\u0308nchen": "münch",
    "Hauptstraße 5": "STRASSE",
    "Łódź, Đà Nẵng, Ærø": "lodz da nang aero",
    "İSTANBUL Diyarbakır": "istanbul DIYARBAKIR",
    "ΟΔΌΣ Αθηνάς": "οδος ΑΘΗΝ",
    "Заказ от Ёлкиной": "елкин",
    "東京都の山田さん": "山田 都",
    "ＡＢＣ１２３ ｶﾞｲﾄﾞ": "bc12 ガイド",
    "서울특별시": "서울",
    "ग्राहक शर्मा": "शर्मा",
    "مُحَمَّد ٤٥٦": "محمد 456",
    "שָׁלוֹם": "שלום",
    "It’s a ware\xadhouse 🔥": "it's warehouse 🔥",
    "first line\nsecond\0third": '"line second"',
    "mail bob@example.com about c++ and snake_case": "bob@example.com c++ e_c",
    'it is "AND" or NEAR(x) a\\b&c|d': '"and" NEAR( * \' : a\\b&c|d',
}


@pytest.mark.parametrize(("text", "words"), SPELLINGS.items(), ids=range(len(SPELLINGS)))
def test_text_is_found_in_any_script_by_its_owner_alone(target, indexed, user, text, words):
    acts.send(TargetFactory(), {"text": text})
    event = indexed({"deep": [{"text": text}]})
    indexed({"text": "other"})
    assert found(user, words) == [event.pk]


TRICKY = st.text("abØß1 -._'山田कि्🔥\u0301\xad½ﬁ", min_size=1, max_size=12)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(TRICKY, TRICKY, TRICKY, st.booleans())
def test_the_index_names_every_text_that_matches(before, typed, after, quoted):
    text = texts.line(before + typed + after)
    query = queries.parse(f'"{typed}"' if quoted else typed)
    if query and (match := matches.match(1, {texts.Part.EVENT: text}, query)):
        assert {gram for [term] in query for gram in term.grams} <= {*grams.to_index(fold(text))}
        assert any(piece.is_hit for piece in match.snippet().pieces)


def test_a_snippet_quotes_what_matched_as_it_was_written(indexed, user, client, model):
    indexed({"note": f"{'Straße ' * 30}<b>Tromsø</b> warehouse{' and so on' * 30}", "n": 17})

    [snippet] = snippets(user, "tromso 17 wareh")
    assert re.fullmatch("….{20,40}<b>Tromsø</b> warehouse.{40,60}… · n: 17", snippet)
    client.force_login(user)
    page = client.get("/app/activity", {"q": "tromso wareh"}).text
    assert "&lt;b&gt;<mark>Tromsø</mark>&lt;/b&gt; <mark>wareh</mark>ouse" in page
    [result] = acts.results_of(model, user, call("search_history", query='"n 17" OR nothing'))
    assert '"snippet": "n: 17"' in result


def test_an_event_is_found_by_the_agents_answer(target, user, model, client):
    model.queue(route(), "I **restarted** the `exporter`.")
    event = acts.react(target, ALERT)
    index_all()

    assert snippets(user, "db-1.prod export") == [
        "host: db-1.prod.example.com · Answer: I restarted the exporter."
    ]
    client.force_login(user)
    assert client.get("/app/activity", {"q": "restart"}).context["page"].deliveries == [event]
    [result] = acts.results_of(model, user, call("search_history", query="restart"))
    assert '"events": 1' in result
    assert '"snippet": "I **restarted** the `exporter`."' in result


def test_an_event_is_found_by_what_the_agent_notified(target, user, model):
    refused = call("notify", message="Puffins.", level="no such level")
    model.queue(route(), refused, call("notify", message="The **gannets** left."), "Done.")
    acts.react(target, ALERT)
    index_all()
    assert snippets(user, "gannet") == ["Answer: The gannets left."]
    assert snippets(user, "puffin") == []


def test_a_receipt_is_found_while_its_event_waits(target, user, model, clock):
    event = acts.send(target)
    clock.advance(seconds=60)
    index_all()
    assert DeliveryWords.objects.exists()
    model.queue(route(task="Count the gannets."), acts.LATER)
    acts.work()
    assert found(user, "gannet", status="waiting") == [event.pk]


def test_a_receipt_is_found_once_it_has_ended_and_forgotten_with_its_event(target, user, model):
    event = acts.send(target)
    assert found(user, "gannet") == []
    model.queue(skip("A gannet."))
    acts.work()
    index_all()
    assert found(user, "gannet", status="skipped") == [event.pk]
    event.delete()
    assert found(user, "gannet") == []


def test_the_start_of_a_huge_event_is_found(indexed, user):
    event = indexed({"file": "Zm9v" * 20_000, "name": "gannet", "rest": "é\n" * 200_000})
    assert found(user, "gannet") == [event.pk]


def test_the_end_of_a_text_with_more_n_grams_than_are_indexed_is_found(indexed, user):
    varied = "".join(chr(0x4E00 + number) for number in range(grams.MOST_GRAMS))
    event, other = indexed({"text": f"{varied} gannet"}), indexed({"text": "puffin"})
    assert found(user, "gannet") == found(user, f"{varied[:3]} gannet OR auk") == [event.pk]
    assert found(user, "puffin") == [other.pk]
    for end in range(len(varied), len(varied) - grams.FAMILIES_PER_LENGTH, -1):
        assert found(user, varied[end - 3 : end]) == [event.pk]


def test_such_a_text_is_not_read_for_every_search(indexed, user, monkeypatch):
    indexed(
        {"text": "".join(chr(0x4E00 + n // 200) + chr(0x5E00 + n % 200) for n in range(20_000))}
    )
    monkeypatch.setattr(matches, "match", lambda *_: pytest.fail("It was read."))
    assert found(user, "gannet") == found(user, "東京都") == []


def test_a_search_that_finds_nothing_says_how_far_it_has_read(indexed, user, client, model):
    indexed({"text": "a " * texts.MOST_CHARACTERS + "gannet"})
    client.force_login(user)
    limit = f"first {texts.MOST_CHARACTERS:,} characters"
    assert limit in client.get("/app/activity", {"q": "gannet"}).text
    assert limit in acts.results_of(model, user, call("search_history", query="gannet"))[0]


@pytest.mark.parametrize("words", ["word " * 31, "w" * 501])
def test_a_search_past_its_limits_is_refused_everywhere(user, client, model, words):
    client.force_login(user)
    assert client.get("/app/activity", {"q": words}).status_code == 400
    assert client_of(user).get("/synapse-deliveries", {"q": words}).status_code == 400
    assert "at most" in acts.results_of(model, user, call("search_history", query=words))[0]


def test_an_old_index_is_rebuilt_by_a_worker_and_searches_say_so(
    indexed, user, client, model, monkeypatch
):
    monkeypatch.setattr(index, "ROWS_AT_ONCE", 2)
    events = [indexed(ALERT).pk for _ in range(5)]
    acts.results_of(model, user)
    index_all()
    for words in (DeliveryWords, MessageWords):
        words.objects.update(words=f"§{user.workspace.pk} pgreplica01 ahead")
    import_module("synapse_app.migrations.0022_index_rebuild").note_outdated(apps, None)
    client.force_login(user)

    def warnings():
        [result] = acts.results_of(model, user, call("search_history", query="replica"))
        return {
            "being indexed" in result,
            "still indexing" in client.get("/app/activity?q=replica").text,
            "Navi-Still-Indexing" in client_of(user).get("/synapse-deliveries?q=replica"),
        }

    assert warnings() == {True}
    index_all()
    assert warnings() == {False}
    assert found(user, "replica") == events[::-1]
    assert not MessageWords.objects.filter(words__contains="ahead").exists()


def test_results_come_in_pages_whether_indexed_or_not(target, indexed, monkeypatch):
    monkeypatch.setattr(search, "CHUNK", 2)
    senders = [indexed, partial(acts.send, target)] * 4
    events = [send({"text": "same"}).pk for send in senders]
    DeliveryWords.objects.filter(pk=events[1]).delete()
    Delivery.objects.filter(pk=events[1]).update(to_index=True)
    api, url, seen = client_of(target.workspace.person), "/synapse-deliveries?q=same&limit=2", []
    while url:
        page = api.get(url).json()
        url, seen = page["next"], seen + [row["id"] for row in page["results"]]
    assert seen == events[::-1]


@pytest.mark.django_db(transaction=True)
def test_the_agents_search_holds_up_no_ack(indexed, user, model):
    indexed(ALERT)
    in_transaction = []

    def note(execute, sql, *more):
        if "synapse_app_deliverywords" in sql:
            in_transaction.append(connection.in_atomic_block)
        return execute(sql, *more)

    with connection.execute_wrapper(note):
        acts.results_of(model, user, call("search_history", query="replica"))
    assert in_transaction == [False]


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
