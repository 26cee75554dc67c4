"""An album, or a long text that Telegram has split, is one turn."""

import pytest

from agents.scripted import route
from sessions_app.models import Run
from sessions_app.queue import jobs, leases
from synapse_app.limits import holds
from synapse_app.models import Batch, Delivery
from synapse_app.routing import dispatcher
from synapse_app.targets import bots
from tests import acts
from tests.factories import RuleFactory
from tests.servers.bot_api import update

OWNER, GROUP = 7, -8
LONG = "word " * 800


@pytest.fixture
def bot(user, telegram, model):
    model.script = lambda prompt: route() if prompt.is_dispatch else "Done."
    return bots.connect(
        workspace=user.workspace, token=telegram.token, allowed_chats=[GROUP], owner_id=OWNER
    )


def photo(caption=""):
    return update(GROUP, "", media_group_id="g", photo=[{"file_id": "f"}], caption=caption)


def take_one(model):
    jobs.perform(leases.claim(jobs.queues()[model], holder="test"))


def runs():
    """The number of events in each run, once all have finished."""
    acts.work()
    assert set(Delivery.objects.values_list("status", flat=True)) == {"finished"}
    return [run.delivery_set.count() for run in Run.objects.order_by("id")]


def test_dispatcher_and_agent_read_the_end_of_a_later_caption(bot, model, clock):
    for caption in ("", f"{'These are drafts. ' * 30}Do NOT send them", ""):
        acts.post(bot, photo(caption))
    acts.work()
    clock.advance(seconds=3)
    assert runs() == [3]
    assert ["Do NOT send them" in prompt.last for prompt in model.requests] == [True, True]


def test_an_album_waits_for_a_part_that_no_worker_has_got_to(bot, clock):
    acts.post(bot, photo())
    acts.post(bot, photo())
    take_one(Delivery)
    clock.advance(seconds=10)
    take_one(Batch)
    assert Batch.objects.get().is_open
    acts.work()
    clock.advance(seconds=3)
    assert runs() == [2]


@pytest.mark.parametrize("is_held", [False, True])
def test_a_late_part_catches_up_with_an_album_that_has_not_started(
    bot, user, model, clock, is_held
):
    if is_held:
        acts.configure(user, daily_token_budget=0)
    else:
        model.queue(acts.LATER)
    for _ in range(2):
        acts.post(bot, photo())
        acts.work()
        clock.advance(seconds=3)
        acts.work()
    assert holds.counts(user.workspace) == ({"budget": 2} if is_held else {})
    acts.configure(user, daily_token_budget=100_000)
    acts.skip_waits()
    assert runs() == [2]


@pytest.mark.parametrize("chat", [OWNER, GROUP])
@pytest.mark.parametrize("is_busy", [False, True])
def test_a_split_paste_is_one_turn_as_soon_as_its_end_is_there(bot, model, chat, is_busy):
    pieces = [f"{LONG}one", f"{LONG}two", "What does this mean?"]
    for text in pieces:
        acts.post(bot, update(chat, text, date=1000))
        if not is_busy:
            acts.work()
    assert runs() == [3]
    assert any(all(text in prompt.last for text in pieces) for prompt in model.requests[1:])


def test_short_messages_wait_for_nothing(bot):
    for count in (1, 2):
        acts.post(bot, update(GROUP, "Hi", date=1000))
        assert runs() == [1] * count
    assert not Batch.objects.exists()


@pytest.mark.parametrize("other", [{"author": 5, "date": 1000}, {"date": 1010}])
def test_another_persons_or_a_later_message_is_no_piece(bot, clock, other):
    acts.post(bot, update(GROUP, LONG, date=1000))
    acts.post(bot, update(GROUP, "Hi", **other))
    acts.work()
    clock.advance(seconds=3)
    assert runs() == [1, 1]


def test_a_part_that_comes_while_the_dispatcher_thinks_is_not_skipped_unread(
    bot, model, clock, monkeypatch
):
    decide = dispatcher.decide

    def slowly(*question):
        monkeypatch.setattr(dispatcher, "decide", decide)
        decision = decide(*question)
        acts.post(bot, photo("Pay this"))
        take_one(Delivery)
        return decision

    monkeypatch.setattr(dispatcher, "decide", slowly)
    model.queue('{"skip": true}')
    acts.post(bot, photo())
    acts.work()
    clock.advance(seconds=3)
    assert runs() == [2]
    assert ["Pay this" in prompt.last for prompt in model.requests] == [False, True, True]


@pytest.mark.parametrize(
    ("field", "parts", "whole"),
    [
        ("caption", [photo(), photo("An invoice"), photo()], "An invoice"),
        ("text", [update(GROUP, f"{LONG}an"), update(GROUP, "invoice")], f"{LONG}an\ninvoice"),
    ],
    ids=["an album", "a paste"],
)
def test_rules_read_the_words_of_all_parts(bot, user, clock, field, parts, whole):
    words = f"payload.message.{field}"
    wanted = {"condition": f"contains({words}, 'invoice')", "task": f"{{{words}}}"}
    RuleFactory(workspace=user.workspace, action="notify", **wanted)
    RuleFactory(workspace=user.workspace, action="ignore")
    for part in parts:
        acts.post(bot, part)
    acts.work()
    clock.advance(seconds=3)
    assert runs() == []
    assert acts.told(user) == [whole]


def test_a_part_that_comes_after_the_run_goes_on_in_its_session(bot, user, model, clock):
    RuleFactory(workspace=user.workspace, action="route", session_key="album")
    for caption in ("", "Do NOT send them"):
        acts.post(bot, photo(caption))
        acts.work()
        clock.advance(seconds=3)
        acts.work()
    assert runs() == [1, 1]
    assert user.workspace.sessions.count() == 1
    assert "Do NOT send them" in model.requests[-1].last
