"""The gate, profile resolution, the session and the run."""

import random
from datetime import timedelta

import pytest
from django.utils import timezone

from agents.scripted import Answer, call, route
from sessions_app.conversations import chat
from sessions_app.models import Message, Session, User, Workspace
from sessions_app.runs import model_calls
from synapse_app.limits import holds
from synapse_app.models import Delivery
from synapse_app.preferences import user_settings
from tests import acts
from tests.factories import TargetFactory, UserFactory


def converse(model, key="chat:1", profile="assistant"):
    model.script = lambda prompt: route(profile, session_key=key) if prompt.is_dispatch else "Done."


def test_a_new_account_has_the_specified_defaults(db):
    settings = user_settings.of(UserFactory().workspace)
    assert settings.reactions_enabled is False
    assert (settings.push_target, settings.completion_notify) == ("app", "important")
    assert (settings.reaction_session_ttl_minutes, settings.when_busy) == (1440, "new_session")


def test_with_reactions_off_an_event_is_accepted_and_discarded(db, model, logs):
    delivery = acts.react(TargetFactory())
    assert (delivery.status, delivery.reason) == ("discarded", "reactions_disabled")
    assert logs[-1]["event"] == "synapse.reaction_disabled"
    assert model.requests == []


def test_with_no_model_events_are_held_until_their_owner_resumes_them(target, model, settings):
    settings.NAVI_MODEL = ""
    held = [acts.react(target), acts.react(target)]
    assert {(delivery.status, delivery.reason) for delivery in held} == {("held", "no_model")}
    assert target.workspace.notifications.count() == 1

    settings.NAVI_MODEL = model.name
    converse(model)
    acts.work()
    assert model.requests == []
    assert holds.resume(workspace=target.workspace) == 2
    acts.work(*held)
    assert [delivery.status for delivery in held] == ["finished"] * 2


@pytest.mark.parametrize(
    ("role", "asked", "given"),
    [
        ("admin", "sysadmin", "sysadmin"),
        ("admin", "dispatcher", "secretary"),
        ("admin", "unheard-of", "secretary"),
        ("user", "assistant", "assistant"),
        ("user", "sysadmin", "assistant"),
        ("user", "secretary", "assistant"),
        ("user", "dispatcher", "assistant"),
    ],
)
def test_the_profile_follows_the_role_and_a_fallback_is_logged(
    target, model, logs, role, asked, given
):
    User.objects.update(role=role)
    converse(model, profile=asked)
    delivery = acts.react(target)
    assert delivery.profile_id == delivery.session.profile_id == given
    downgrades = [
        (entry["requested"], entry["resolved"])
        for entry in logs
        if entry["event"] == "synapse.reaction_profile_downgraded"
    ]
    assert downgrades == ([] if asked == given else [(asked, given)])


def test_the_role_is_checked_again_when_a_conversation_goes_on(admin_target, model):
    converse(model, profile="sysadmin")
    first = acts.react(admin_target)
    User.objects.update(role="user")
    second = acts.react(admin_target)
    assert second.session_id == first.session_id
    assert (second.status, second.session.profile_id) == ("finished", "assistant")


def test_a_fresh_session_is_special_and_named_for_the_event(target, model):
    model.queue(route(session_key="TG:42", understood="A greeting."), "Done.")
    session = acts.react(target, event_id="e1", event_type="tg.message").session
    about = session.session_metadata["synapse"]
    assert (session.name, session.special) == ("Synapse: tg.message", True)
    assert [event["event_id"] for event in about.pop("events")] == ["e1"]
    assert about == {
        "event_id": "e1",
        "event_type": "tg.message",
        "understood": "A greeting.",
        "session_key": "tg:42",
    }


def test_one_key_continues_a_session_keeping_its_name_and_switching_its_profile(
    admin_target, model
):
    model.queue(route("assistant", session_key="TG:42"), "First answer.")
    session = acts.react(admin_target).session
    chat.rename(session=session, name="My chat")
    model.queue(route("sysadmin", session_key=" tg:42 "), "Second answer.")
    second = acts.react(admin_target, event_type="other")

    assert (second.session, second.continued) == (session, True)
    assert (second.session.name, second.session.profile_id) == ("My chat", "sysadmin")
    assert "First answer." in [message["content"] for message in model.requests[-1].messages]


def test_the_metadata_keeps_the_last_20_events(target, model):
    converse(model)
    for number in range(22):
        acts.react(target, event_id=number)
    events = Session.objects.get().session_metadata["synapse"]["events"]
    assert [event["event_id"] for event in events] == [str(number) for number in range(2, 22)]


@pytest.mark.parametrize(
    ("key", "ttl", "idle", "sessions"),
    [("k", 60, 59, 1), ("k", 60, 61, 2), ("k", 0, 0, 2), (None, 60, 0, 2)],
    ids=["inside the window", "expired", "window of 0", "no key"],
)
def test_a_session_goes_on_only_with_a_key_and_inside_the_window(
    target, model, key, ttl, idle, sessions
):
    acts.configure(target.workspace.person, reaction_session_ttl_minutes=ttl)
    converse(model, key)
    acts.react(target)
    Session.objects.update(last_active=timezone.now() - timedelta(minutes=idle))
    acts.react(target)
    assert Session.objects.count() == sessions


def test_a_busy_session_is_not_reused_and_the_newest_is_from_then_on(target, model):
    model.queue(route(session_key="k"), Answer(status=500))
    busy = acts.react(target)
    converse(model, "k")
    second = acts.react(target)
    acts.skip_waits()
    acts.work(busy)
    assert busy.status == "finished"
    assert busy.session_id != second.session_id == acts.react(target).session_id


def test_two_users_never_share_a_conversation(target, admin_target, model):
    converse(model)
    assert acts.react(target).session_id != acts.react(admin_target).session_id


def test_the_record_and_the_hidden_turn_are_saved_even_if_the_run_fails(target, model):
    model.queue(route(task="Water the plants."), Answer(status=401))
    record, turn = acts.react(target, {"room": "kitchen"}).session.messages.all()[:2]
    assert (record.role, record.is_display, record.content) == ("system", True, "Water the plants.")
    assert record.metadata["source"] == "synapse_event"
    assert (turn.role, turn.is_display) == ("user", False)
    assert "Water the plants." in turn.content
    assert "kitchen" in turn.content


def test_reaction_instructions_reach_the_system_prompt_only_and_routing_ones_no_run(target, model):
    acts.configure(
        target.workspace.person, instructions="WHAT TO DO", dispatcher_instructions="WHERE TO"
    )
    converse(model)
    delivery = acts.react(target)
    run = model.requests[-1]
    assert "WHAT TO DO" in run.system.split("[Reaction session]")[1]
    assert "WHERE TO" not in str(run.body)
    assert [message["role"] for message in run.messages] == ["system", "user"]
    assert not Message.objects.filter(content__contains="WHAT TO DO").exists()
    assert (
        delivery.instructions_version == user_settings.of(target.workspace).instructions_version > 0
    )


def test_only_a_fresh_session_gets_the_background_framing(target, model):
    converse(model)
    acts.react(target)
    acts.react(target)
    turns = Message.objects.filter(is_display=False)
    assert ["in the background" in turn.content for turn in turns] == [True, False]


def test_in_a_flood_a_headless_run_streams_only_while_its_owner_watches(target, model, monkeypatch):
    monkeypatch.setattr(model_calls, "_is_flood", lambda: True)
    converse(model)
    acts.react(target)
    Workspace.objects.update(watching_until=timezone.now() + timedelta(minutes=1))
    acts.react(target)
    assert [request.streamed for request in model.requests] == [False, False, False, True]


@pytest.mark.parametrize(
    "odd",
    ["nul\x00", "half\ud800", "कथा 事件 🙂 \u202e", random.Random(1).randbytes(9000).hex()],
    ids=["nul", "surrogate", "scripts", "long"],
)
def test_odd_but_legal_content_is_stored_and_acted_on(target, model, hub, odd):
    acts.configure(target.workspace.person, push_target="app_synapse", completion_notify="always")
    model.queue(
        route(odd, task=odd, session_key=odd, understood=odd),
        call(odd, **{odd: odd}),
        call("notify", message=odd),
        odd,
    )
    delivery = acts.react(target, {odd: odd}, event_id=odd, event_type=odd)
    assert (delivery.status, delivery.reason) == ("finished", "")
    assert odd[:3] in target.workspace.notifications.earliest("id").message
    assert len(hub.events) == 2
    assert acts.post(target, {"event_id": odd}).body["duplicate"] is True


def test_huge_numbers_reach_the_agent_digit_for_digit(target, model):
    converse(model)
    digits = "7" * 5000
    acts.post(target, f'{{"event_id": 1, "payload": [{digits}, 1e999, NaN]}}'.encode())
    acts.work()
    assert Delivery.objects.get().status == "finished"
    assert digits in model.requests[-1].last
    assert "1e999" in model.requests[-1].last
