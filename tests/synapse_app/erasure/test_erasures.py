import pytest
from django.db import connection
from django.test import Client

from agents.scripted import Answer, call, route
from sessions_app.conversations import chat
from sessions_app.errors import Conflict
from sessions_app.memory import notes
from sessions_app.models import Message
from synapse_app import replay
from synapse_app.erasure import erasures, wiping
from synapse_app.erasure.plan import ERASED
from synapse_app.history import index
from synapse_app.models import Delivery, Erasure, Schedule
from synapse_app.routing import rulebook
from tests import acts, admin_site
from tests.factories import TargetFactory, UserFactory
from tests.rest import client_of, listed, refusal
from tests.storage import columns_with, files_with
from tests.synapse_app.erasure import story
from tests.synapse_app.erasure.story import KEPT, MARK


def erase(user, event):
    return client_of(user).delete(f"/synapse-deliveries/{event.pk}")


def search(user, q, **more):
    answer = client_of(user).post("/erasures", {"q": q, **more})
    assert answer.status_code == 200, answer.text
    return answer.json()


def counted(answer):
    return {name: count for name, count in answer["counts"].items() if count}


def said(session):
    return list(session.messages.filter(is_display=True).values_list("content", flat=True))


def answered(model, target, text, *answers, key=None):
    model.queue(route(session_key=key), *answers or [f"About {text}."])
    return acts.react(target, {"text": text})


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("by_search", [False, True])
def test_no_table_and_no_file_has_the_words_afterwards(user, model, hub, clock, by_search):
    told = story.tell(model, user)
    tables = {column.partition(".")[0] for column in columns_with(MARK)}
    assert len(tables) >= 18, tables
    assert files_with(MARK)

    if by_search:
        search(user, MARK.upper(), confirm=True)
    else:
        assert erase(user, told.event).status_code == 204

    assert columns_with(MARK) == set()
    assert columns_with(MARK[::-1]) == set()
    assert files_with(MARK) == set()
    clock.advance(seconds=11)
    acts.work()
    assert not Erasure.objects.exists()
    assert not [column for column in columns_with(MARK[:3]) if "words" in column]
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT relname FROM pg_stat_user_tables WHERE last_vacuum IS NOT NULL")
            assert tables <= {name for (name,) in cursor.fetchall()}

    # What was not about it is as it was, and goes on.
    api, others = client_of(user), [told.taught, told.later, told.earlier]
    assert listed(api, "/synapse-deliveries") == [each.pk for each in others]
    index.catch_up()
    assert listed(api, f"/synapse-deliveries?q={KEPT}") == [told.later.pk, told.earlier.pk]
    assert said(told.session)[1] == f"Earlier {KEPT}."
    assert said(told.bystander) == ["What is for breakfast?", f"Toast and {KEPT}."]
    assert said(told.noted) == ["Who likes post?", ERASED]
    assert [each.task for each in Schedule.objects.all()] == [f"Order {KEPT}."]
    browser = Client()
    browser.force_login(user)
    pages = [told.later, told.taught, told.session, told.reader]
    for url in [
        *(each.get_absolute_url() for each in pages),
        "/app/notifications",
        "/app/approvals",
    ]:
        assert browser.get(url).status_code == 200
    model.queue("Hello again.")
    chat.send(session=told.session, content="Still there?")
    acts.work()
    assert said(told.session)[-1] == "Hello again."
    assert MARK not in str(model.requests[-1].body)
    acts.post(told.target, story.ENVELOPE)
    assert Delivery.objects.count() == len(others)


@pytest.mark.django_db(transaction=True)
def test_the_reader_sees_a_new_table_and_what_is_packed_or_encrypted(user):
    target = TargetFactory(workspace=user.workspace, secret=f"secret-{KEPT}-of-enough-length")
    acts.send(target, {"text": f"{'word ' * 1000}{KEPT}"})
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE newcomer AS SELECT '{KEPT}' AS words")
        found = columns_with(KEPT)
        cursor.execute("DROP TABLE newcomer")
    delivery = {"synapse_app_delivery.body", "synapse_app_delivery.envelope_json"}
    assert found >= {"newcomer.words", "synapse_app_target.secret", *delivery}


def test_a_search_counts_first_and_the_trail_has_only_the_counts(user, target, model):
    event = answered(model, target, MARK, call("notify", message=MARK), "Told.")
    other = UserFactory()
    notes.add(workspace=other.workspace, text=MARK)

    before = columns_with(MARK)
    answer = search(user, MARK)
    expected = {"events": 1, "sessions": 1, "messages": 5, "notifications": 1}
    assert (answer["erased"], counted(answer)) == (False, expected)
    assert counted(client_of(user).post("/erasures", {"ids": [event.pk]}).json()) == expected
    assert columns_with(MARK) == before

    assert counted(search(user, MARK, confirm=True, fingerprint=answer["fingerprint"])) == expected
    entry = user.workspace.audit_entries.get(action="data.erased")
    assert (entry.actor, entry.subject, entry.details) == (user.username, "by a search", expected)
    assert columns_with(MARK) == {"sessions_app_note.text"}
    assert not user.workspace.sessions.exists()
    assert not user.workspace.notifications.exists()
    assert counted(search(user, MARK, confirm=True)) == {}


def test_no_more_is_erased_than_was_shown(user, target, model):
    answered(model, target, MARK)
    shown = search(user, MARK)["fingerprint"]
    answered(model, target, MARK)
    answer = client_of(user).post("/erasures", {"q": MARK, "confirm": True, "fingerprint": shown})
    assert refusal(answer) == (409, "changed")
    assert Delivery.objects.count() == 2


@pytest.mark.parametrize("body", [{}, {"q": " "}, {"q": "*"}, {"q": '""'}, {"q": "a", "ids": [1]}])
def test_an_empty_search_erases_nothing(user, body):
    assert client_of(user).post("/erasures", body | {"confirm": True}).status_code == 400


def test_a_search_reads_what_the_index_does_not(user, target, model):
    answered(model, target, f"{'word ' * 50_000}Zoë\nMüller", "Read.")
    chatted = story.ask(model, user.workspace, "Hi", call("notify", message="Zoë Müller"), "Told.")
    assert counted(search(user, '"zoe muller"', confirm=True))["events"] == 1
    assert said(chatted) == ["Hi", ERASED, ERASED, ERASED]
    assert columns_with("müller") == columns_with("m\\u00fcller") == set()


def test_an_event_that_is_only_mentioned_in_its_answer_stays(user, target, model):
    event = answered(model, target, KEPT, f"Ask {MARK}.")
    expected = {"other_sessions": 1, "messages": 1, "other_events": 1}
    assert counted(search(user, MARK, confirm=True)) == expected
    assert said(event.session) == ["Handle the event.", ERASED]


def test_the_set_up_stays_and_is_named(user):
    acts.configure(user, instructions=f"Greet {MARK}.")
    rulebook.create(workspace=user.workspace, name="VIP", action="notify", task=MARK)
    assert search(user, MARK, confirm=True)["left"] == [
        "The reaction instructions",
        "The rule “VIP”",
    ]

    user.workspace.rules.all().delete()
    acts.configure(user, instructions="Greet everybody.")
    assert counted(search(user, MARK, confirm=True)) == {"instruction_versions": 1}
    assert columns_with(MARK) == set()


def test_instructions_that_the_agent_rewrote_go_once_they_are_out_of_force(user, target, model):
    rewrite = call("synapse_instructions", op="update", content=f"Greet {MARK}.", reason=MARK)
    event = answered(model, target, MARK, rewrite, "Done.")
    acts.decide(user.workspace.approvals.get(), "allow")
    acts.work()
    answered(model, target, KEPT)
    shown = client_of(user).post("/erasures", {"ids": [event.pk]}).json()
    assert shown["left"] == ["The reaction instructions"]

    acts.configure(user, instructions="Greet everybody.")
    assert "instruction_versions=1" in erase(user, event)["Navi-Erased"]
    assert columns_with(MARK) == set()


def test_a_reply_that_quotes_an_erased_notification_goes_too(user, target, model):
    event = answered(model, target, MARK, call("notify", message=f"{MARK} is here."), "Told.")
    answered(model, target, f"> {MARK} is here.")
    other = answered(model, target, KEPT)
    Delivery.objects.exclude(pk=event.pk).update(wanted_session=event.session)
    assert "events=2" in erase(user, event)["Navi-Erased"]
    assert list(Delivery.objects.all()) == [other]
    assert columns_with(MARK) == set()


@pytest.mark.parametrize("action", ["notify", "route"])
@pytest.mark.parametrize("place", [0, 1])
def test_one_event_of_a_batch_goes_and_the_others_stay(user, target, model, action, place):
    model.script = lambda prompt: "Seen."
    texts = [KEPT, KEPT]
    texts[place] = MARK
    events = story.collected(target, action, *texts)
    assert erase(user, events.pop(place)).status_code == 204
    assert columns_with(MARK) == set()
    receipt = client_of(user).get(f"/synapse-deliveries/{events[0].pk}")
    assert receipt.json()["status"] == "finished"
    assert KEPT in receipt.text


def test_copies_are_found_after_their_session_was_deleted(user, target, model):
    calls = [call("notify", message=MARK), call("notes", op="add", text=MARK), "Done."]
    event = answered(model, target, MARK, *calls, key="case")
    answered(model, target, KEPT, call("notify", message=f"And {MARK}"), "Done.", key="case")
    chat.delete(session=event.session)
    assert erase(user, event).status_code == 204
    assert columns_with(MARK) == set()


@pytest.mark.parametrize("is_session_deleted", [False, True])
def test_a_later_permission_goes_if_it_quotes_the_event(user, target, model, is_session_deleted):
    event = answered(model, target, MARK, key="case")
    for task in (f"{'Look. ' * 100}{MARK}", "Look."):
        answered(model, target, KEPT, call("follow_up", task=task, cron="0 8 * * *"), key="case")
        model.queue("Done.")
        acts.decide(user.workspace.approvals.get(status="pending"), "always")
        acts.work()
    Schedule.objects.all().delete()
    if is_session_deleted:
        chat.delete(session=event.session)
    assert "sessions_app_grant.scope" in columns_with(MARK)
    assert "permissions=1" in erase(user, event)["Navi-Erased"]
    assert columns_with(MARK) == set()


def test_nothing_is_erased_beside_work_that_has_read_the_words(user, target, model):
    first = answered(model, target, MARK, key="case")
    asking = call("follow_up", task="Look.", cron="0 8 * * *")
    parked = answered(model, target, KEPT, asking, key="case")
    before = columns_with(MARK)

    assert refusal(erase(user, parked)) == refusal(erase(user, first)) == (409, "unfinished")
    answer = search(user, MARK)
    assert answer["unfinished_events"] == [parked.pk]
    assert answer["busy_sessions"] == [str(first.session_id)]
    assert columns_with(MARK) == before

    model.queue("Then not.")
    acts.decide(user.workspace.approvals.get(), "deny")
    acts.work()
    erased = erase(user, first)["Navi-Erased"]
    assert "other_events=1" in erased
    assert "approvals=1" in erased


def test_a_failed_run_does_not_go_on_from_a_transcript_that_lost_its_calls(user, target, model):
    first = answered(model, target, MARK, key="case")
    calls = [call("notify", message="Once."), Answer("No.", status=400)]
    failed = answered(model, target, KEPT, *calls, key="case")
    erase(user, first)
    answer = client_of(user).post(f"/synapse-deliveries/{failed.pk}/replay")
    assert refusal(answer) == (409, "confirmation_required")


def test_a_replay_that_comes_first_stops_the_erasure(user, target, model):
    event = answered(model, target, MARK)
    surveyed = erasures.survey(workspace=user.workspace, ids=[event.pk])
    assert not surveyed.obstacle
    replay.replay(delivery=event)
    with pytest.raises(Conflict, match="just been replayed"):
        erasures.erase(surveyed)


class Crash(BaseException):
    pass


@pytest.mark.parametrize("step", ["_delete_events", "wipe_messages", "_forget_keys"])
def test_a_worker_finishes_after_a_crash(user, target, model, monkeypatch, step):
    event = answered(model, target, MARK, call("notify", message=MARK), MARK, key=MARK)

    def crash(rows):
        raise Crash

    with monkeypatch.context() as patch:
        patch.setattr(wiping, step, crash)
        with pytest.raises(Crash):
            erasures.erase(erasures.survey(workspace=user.workspace, ids=[event.pk]))
    assert columns_with(MARK)
    with pytest.raises(Conflict, match="An erasure is at work"):
        replay.replay(delivery=event, confirm=True)

    acts.skip_waits()
    acts.work()
    assert columns_with(MARK) == set()


def test_a_run_that_begins_meanwhile_is_stopped_and_erased_too(user, target, model):
    event = answered(model, target, MARK, key="case")
    surveyed = erasures.survey(workspace=user.workspace, ids=[event.pk])
    assert not surveyed.obstacle
    calls = [call("notify", message=MARK), call("follow_up", task=MARK, cron="0 8 * * *")]
    late = answered(model, target, KEPT, *calls, key="case")

    erasures.erase(surveyed)
    acts.work(late)

    assert columns_with(MARK) == set()
    assert (late.status, late.reason) == ("failed", "stopped")
    assert user.workspace.audit_entries.filter(action="data.erased").count() == 2


@pytest.mark.django_db(transaction=True)
def test_so_is_what_a_search_finds_meanwhile(user, target, model, clock):
    event = answered(model, target, MARK)
    surveyed = erasures.survey(workspace=user.workspace, ids=[event.pk])
    story.ask(
        model, user.workspace, "News?", call("search_history", open=f"event:{event.pk}"), MARK
    )

    erasures.erase(surveyed)
    clock.advance(seconds=11)
    acts.work()

    assert columns_with(MARK) == set()
    assert Message.objects.filter(content="News?").exists()


def test_the_pages_count_and_then_erase(user, target, model, client):
    first, second = (answered(model, target, text) for text in (MARK, KEPT))
    client.force_login(user)
    for url, fields in (
        (f"/app/activity/{first.pk}/erase", {}),
        ("/app/settings/data", {"q": KEPT}),
    ):
        shown = client.post(url, fields)
        assert "Erase for good" in shown.text
        stale = client.post(url, fields | {"fingerprint": "stale"})
        assert "has changed since it was counted" in stale.text
        assert Delivery.objects.filter(pk=second.pk).exists()
        fingerprint = shown.context["survey"].plan.fingerprint
        assert client.post(url, fields | {"fingerprint": fingerprint}).status_code == 302
    assert not Delivery.objects.exists()


def test_a_superuser_erases_in_the_admin(target, model, client):
    event = answered(model, target, MARK)
    client.force_login(UserFactory(admin=True))
    url, chosen = admin_site.url(Delivery, "changelist"), {"_selected_action": event.pk}
    asked = client.post(url, chosen | {"action": "erase"})
    assert "Whole sessions: 1" in asked.text
    assert columns_with(MARK)
    client.post(url, admin_site.Form(asked).values)
    assert columns_with(MARK) == set()
