import pytest

from agents.scripted import route, skip
from sessions_app.trust import shares
from synapse_app.backtests import pins
from synapse_app.models import Delivery
from tests import acts
from tests.factories import TargetFactory


def answers(model, key):
    model.script = lambda prompt: route(session_key=key) if prompt.is_dispatch else "Done."


def said_in(bot, chat, **message):
    update = {"update_id": Delivery.objects.count(), "message": {"chat": {"id": chat}, **message}}
    acts.post(bot, update)
    acts.work()
    return Delivery.objects.latest("id")


@pytest.fixture
def bot(user):
    return TargetFactory(workspace=user.workspace, scheme="telegram")


@pytest.mark.parametrize(
    ("key", "payload", "is_offered"),
    [
        ("ticket:7", {"ticket": {"id": 7}}, True),
        ("ticket:7", {"subject": "Re: [#7] Printer"}, True),
        ("ticket:7", {"ticket": {"id": 77}, "kind": "ticket"}, False),
        ("gh:acme/api#12", {"repo": "acme/api", "number": 13}, False),
        ("mail:ann@x.example", {"from": "Ann <ANN@X.example>"}, True),
        ("mail:ann@x.example", {"from": "bob@x.example"}, False),
        ("заказ:торт", {"text": "Торт готов"}, True),
    ],
)
def test_a_recent_key_is_offered_only_if_it_shares_a_value(target, model, key, payload, is_offered):
    model.queue(route(session_key=key), "ok", skip())
    acts.react(target, event_id="first")
    acts.react(target, payload, event_id="second")
    assert (f'keys]\n["{key}"]' in model.requests[-1].last) == is_offered


@pytest.mark.parametrize(
    "key",
    [
        "Assistant",
        "...",
        "N/A",
        "session_key",
        "tg:CHAT_ID",
        "SOURCE:ID",
        "t:<id>",
        "t:{id}",
        "tg:",
    ],
)
def test_a_profile_id_or_a_placeholder_is_no_key(target, model, key):
    answers(model, key)
    first, second = acts.react(target), acts.react(target)
    assert (first.session_key, second.session_key) == ("", "")
    assert first.session != second.session


@pytest.mark.parametrize("key", ["billing", "user:david", '{}:{alertname="x"}', "madrid"])
def test_a_key_that_the_instructions_may_have_asked_for_stays(target, model, key):
    answers(model, key)
    assert acts.react(target).session_key == key


@pytest.mark.parametrize("key", ["support", "tg:42", "tg:-42", "tg:42:7", "42 and 43", "assistant"])
def test_the_dispatcher_never_merges_two_chats(bot, model, key):
    answers(model, key)
    topic = {"is_topic_message": True, "message_thread_id": 7}
    events = [said_in(bot, 42), said_in(bot, -42), said_in(bot, 43), said_in(bot, 42, **topic)]
    assert len({event.session_id for event in events}) == 4
    assert said_in(bot, 43).session == events[2].session


@pytest.mark.parametrize("key", ["support", "order:7", "support:42", "tg:42/invoices"])
def test_a_chat_can_have_a_key_of_the_users_spelling(bot, model, key):
    answers(model, key)
    assert said_in(bot, 42).session_key == key


def test_a_chat_can_be_split_and_can_join_a_conversation_that_is_shared_with_it(bot, target, model):
    shares.add(workspace=bot.workspace, source=f"target:{target.pk}", audience="chat:tg:42")
    answers(model, "ticket:7")
    ticket, about_it = acts.react(target), said_in(bot, 42)
    answers(model, "ticket:8")
    assert ticket.session == about_it.session != said_in(bot, 42).session


def test_of_two_chats_that_are_given_one_key_the_first_keeps_it(bot, model):
    answers(model, "support")
    assert [said_in(bot, chat).session_key for chat in (42, 43)] == ["support", "tg:43"]


def test_a_rule_may_merge_two_chats_that_navi_has_no_bot_to_answer(bot, model):
    bot.workspace.rules.create(action="route", profile_id="assistant", session_key="support")
    model.queue("ok", "ok", "ok", "ok")
    assert said_in(bot, 42).session == said_in(bot, 43).session


@pytest.mark.parametrize(("key", "given"), [("ticket:7", ""), ("billing", "billing")])
def test_an_examples_key_is_not_copied_to_an_event_that_lacks_its_values(target, model, key, given):
    answers(model, key)
    example = acts.react(target, {"ticket": 7}, event_id="a")
    pins.pin(delivery=example, action="react", session_key=key, teaches=True)
    assert acts.react(target, {"ticket": 8}, event_id="b").session_key == given
    assert acts.react(target, {"ticket": 7}, event_id="c").session_key == key
