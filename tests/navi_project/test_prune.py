from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session as Login
from django.utils import timezone

from agents.scripted import Answer, call, route, skip
from navi_project import tasks
from sessions_app import bulk
from sessions_app.conversations import chat
from sessions_app.memory import notes
from sessions_app.models import Message, Notification, OutboxMessage, Run, Session, WorkerProcess
from sessions_app.models.notes import Note
from sessions_app.notifications import inbox
from synapse_app import replay
from synapse_app.models import Backtest, DedupeKey, Delivery, OutboxEvent, Pin
from tests import acts
from tests.navi_project.commands import manage

EVERYTHING = (Delivery, Session, Message, Run, Notification, OutboxEvent)


@pytest.fixture
def pass_days(monkeypatch):
    def pass_days(days):
        later = timezone.now() + timedelta(days=days)
        monkeypatch.setattr(timezone, "now", lambda: later)

    return pass_days


@pytest.fixture
def reaction(model, target, hub):
    model.queue(route(session_key="a"), call("notify", message="Hi."), "Done.")
    return acts.react(target, event_id="once")


def counts():
    return [model.objects.count() for model in EVERYTHING]


def test_recent_history_stays(reaction, pass_days):
    before = counts()
    pass_days(89)
    manage("prune")
    assert counts() == before
    assert all(before)


def test_old_history_goes_just_as_the_dry_run_said(reaction, pass_days):
    before = counts()
    pass_days(31)
    forecast = manage("prune", "--days", 30, "--dry-run").out
    assert counts() == before
    assert manage("prune", "--days", 30).out == forecast.replace("Would delete", "Deleted")
    assert not any(counts())
    assert " 1 deliveries\n" in forecast


def test_workers_prune_only_if_asked_to(reaction, pass_days, settings):
    pass_days(1000)
    tasks.prune()
    assert all(counts())
    settings.NAVI_KEEP_DAYS = 30
    tasks.prune()
    assert not any(counts())


def test_a_pruned_event_is_still_a_duplicate(reaction, target, pass_days):
    pass_days(1000)
    manage("prune")
    assert acts.post(target, {"event_id": "once"}).body["duplicate"] is True
    assert not Delivery.objects.exists()


def test_a_pin_outlives_its_delivery(reaction, user, pass_days):
    copy = {"received_at": reaction.created_at, "envelope_json": reaction.envelope_json}
    Pin.objects.create(workspace=user.workspace, delivery=reaction, action="react", **copy)
    pass_days(91)
    manage("prune")
    pin = Pin.objects.get()
    assert (pin.delivery, pin.event.envelope["event_id"]) == (None, "once")


def test_nothing_unfinished_goes_however_old(model, target, user, hub, pass_days):
    hub.status = 503
    edit = call("synapse_instructions", op="update", content="New.", reason="r")
    model.queue(route(), "Done.", route(), edit)
    acts.react(target)
    parked = acts.react(target)
    acts.configure(user, daily_token_budget=0)
    held, accepted = acts.react(target), acts.send(target)
    pushed = inbox.create(workspace_id=user.workspace.pk, message="On its way.")
    OutboxMessage.objects.create(
        workspace=user.workspace, notification=pushed, due_at=timezone.now()
    )
    pass_days(1000)
    manage("prune")
    assert set(Delivery.objects.all()) == {parked, held, accepted}
    assert Session.objects.get().approvals.get().status == "pending"
    assert Run.objects.get() == parked.run
    assert OutboxEvent.objects.get().status == "queued"
    assert OutboxMessage.objects.get(transport="push").notification == pushed


def test_a_users_own_chat_stays_whole(model, user, pass_days):
    session = chat.create(workspace=user.workspace)
    model.queue(call("list_profiles"), "Done.")
    chat.send(session=session, content="Hello.")
    acts.work()
    pass_days(1000)
    manage("prune")
    assert session.messages.count() == 4
    assert session.runs.get().tool_calls.count() == 1


def test_a_conversation_that_may_still_go_on_stays(reaction, user, pass_days):
    acts.configure(user, reaction_session_ttl_minutes=100 * 24 * 60)
    pass_days(99)
    manage("prune")
    assert (Delivery.objects.count(), Session.objects.count()) == (0, 1)
    pass_days(2)
    manage("prune")
    assert not Session.objects.exists()


def test_a_replayed_delivery_still_knows_that_its_tools_ran(reaction, model, pass_days):
    pass_days(91)
    replay.replay(delivery=reaction, confirm=True)
    manage("prune")
    assert replay.tools_ran(Delivery.objects.get())


def test_a_receipt_that_stays_still_says_where_its_runs_messages_went(reaction, user, pass_days):
    OutboxMessage.objects.create(workspace=user.workspace, notification=Notification.objects.get())
    sent = (Notification, OutboxMessage, OutboxEvent)
    before = [kind.objects.count() for kind in sent]
    pass_days(91)
    replay.replay(delivery=reaction, confirm=True)
    manage("prune")
    assert [kind.objects.count() for kind in sent] == before == [1, 2, 1]


def test_a_failed_run_can_go_on_while_its_delivery_stays(model, target, pass_days):
    model.queue(route(), Answer("Wrong key.", status=401))
    failed = acts.react(target)
    pass_days(91)
    replay.replay(delivery=failed)
    manage("prune")
    assert Delivery.objects.get().session.runs.count() == 1


def test_an_active_backtest_stays_with_its_events(reaction, user, pass_days):
    made = {"workspace": user.workspace, "limit": 1, "draft": {}, "baseline": {}}
    Backtest.objects.create(status="finished", **made)
    active = Backtest.objects.create(status="held", **made)
    active.cases.create(delivery=reaction, is_recent=True)
    pass_days(91)
    manage("prune")
    assert Backtest.objects.get().cases.get().delivery == reaction


def test_what_has_expired_goes_whatever_its_age(db):
    for name, at in (("gone", timedelta(hours=-2)), ("kept", timedelta(hours=2))):
        DedupeKey.objects.create(digest=name, expires_at=timezone.now() + at)
        Login.objects.create(session_key=name, expire_date=timezone.now() + at)
        WorkerProcess.objects.create(name=name, concurrency=1, seen_at=timezone.now() + at)
    manage("prune")
    assert [kind.objects.get().pk for kind in (DedupeKey, Login, WorkerProcess)] == ["kept"] * 3


def test_it_goes_on_past_one_batch(model, target, monkeypatch):
    monkeypatch.setattr(bulk, "ROWS_AT_ONCE", 2)
    for _ in range(5):
        model.queue(skip())
        acts.react(target)
    assert " 5 deliveries\n" in manage("prune", "--days", 0).out


@pytest.mark.parametrize("days", [-1, 10**9])
def test_an_impossible_age_is_refused(db, days):
    assert "--days is a number" in manage("prune", f"--days={days}").error


def test_deleted_and_replaced_notes_go(user, pass_days):
    deleted, edited = (notes.add(workspace=user.workspace, text=text) for text in ("One.", "Two."))
    notes.delete(note=deleted)
    notes.update(note=edited, text="Three.")
    manage("prune")
    assert Note.objects.count() == 2
    pass_days(8)
    assert " 1 deleted notes\n" in manage("prune", "--days", 7).out
    assert [*Note.objects.values_list("text", "previous_text")] == [("Three.", "")]


def test_a_deleted_note_goes_unasked_once_it_cannot_be_brought_back(user, pass_days):
    notes.delete(note=notes.add(workspace=user.workspace, text="One."))
    pass_days(29)
    tasks.prune()
    assert Note.objects.exists()
    pass_days(2)
    tasks.prune()
    assert not Note.objects.exists()
