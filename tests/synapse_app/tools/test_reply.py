import pytest

from agents import llm
from agents.scripted import call
from sessions_app.connections import connections
from sessions_app.conversations import chat
from sessions_app.trust import shares
from synapse_app.models import Delivery, UserSettings
from synapse_app.routing import rulebook
from synapse_app.targets import bots
from tests import acts
from tests.servers.bot_api import HANG_UP, update


@pytest.fixture
def bot(user, telegram):
    return bots.connect(
        workspace=user.workspace, token=telegram.token, allowed_chats=[7, -8], queue=True
    )


@pytest.fixture
def hear(bot, model):
    rulebook.create(
        workspace=bot.workspace, action="route", event_type="message", session_key="all"
    )

    def hear(body, *answers):
        model.queue(*answers, "Done.")
        model.script = lambda prompt: "I have nothing to say."
        acts.post(bot, body)
        acts.work(delivery := Delivery.objects.latest("id"))
        return delivery

    return hear


def chats(telegram):
    return [message["chat_id"] for message in telegram.messages]


def results(delivery):
    return [message.content for message in delivery.session.messages.filter(role="tool")]


def test_it_answers_in_the_chat_and_topic_whatever_the_model_adds(hear, telegram):
    hear(update(-8, topic=3), call("reply", text="Hi", chat_id=7, topic_id=4))
    assert telegram.messages == [{"chat_id": -8, "text": "Hi", "message_thread_id": 3}]


def test_a_reaction_cannot_answer_an_earlier_topic_of_its_session(hear, telegram):
    first = hear(update(-8, topic=3))
    second = hear(
        update(-8), call("reply", text="Hi", event_id=first.event_id), call("reply", text="Hi")
    )
    assert second.session_id == first.session_id
    assert "Nothing was sent" in results(second)[0]
    assert chats(telegram) == [-8]


def test_an_event_from_elsewhere_cannot_answer_the_sessions_chat(hear, model, target):
    first = hear(update(7))
    rulebook.create(workspace=target.workspace, action="route", session_key="all")
    assert acts.react(target).session_id == first.session_id
    assert "reply" not in model.requests[-1].tool_names


def test_a_run_with_events_of_several_topics_has_to_say_which(bot, hear, model, telegram):
    session = hear(update(-8)).session
    first, second = update(-8, topic=1), update(-8, topic=2)
    acts.post(bot, first)
    acts.post(bot, second)
    # As if both had come while the conversation was busy.
    Delivery.objects.filter(run=None).update(
        status="waiting",
        routed_at=session.created_at,
        reason="busy",
        conversation=session.conversation,
        session_key=session.conversation.key,
        requested_profile_id="assistant",
    )
    model.queue(
        call("reply", text="To whom?"),
        call("reply", text="Second", event_id=second["update_id"]),
        call("reply", text="First", event_id=str(first["update_id"])),
        "Done.",
    )
    acts.work()
    assert "'event_id' is a required" in results(Delivery.objects.latest("id"))[0]
    assert [message["message_thread_id"] for message in telegram.messages] == [2, 1]


def test_a_user_who_types_in_the_session_can_have_its_event_answered(hear, model, telegram):
    session = hear(update(7)).session
    shares.add(workspace=session.workspace, source="members", audience="chat:tg:7")
    model.queue(call("reply", text="Yes"), "Done.")
    chat.send(session=session, content="Tell them yes.")
    acts.work()
    assert telegram.messages == [{"chat_id": 7, "text": "Yes"}]


def test_a_chat_that_was_disallowed_since_gets_nothing(bot, hear, model, telegram):
    delivery = hear(update(7))
    shares.add(workspace=bot.workspace, source="members", audience="chat:tg:7")
    connections.update(connection=bot.connection, config={"allowed_chats": [-8]})
    model.queue(call("reply", text="Yes"), "Done.")
    chat.send(session=delivery.session, content="Tell them yes.")
    acts.work()
    assert "not among" in results(delivery)[0]
    assert telegram.messages == []


def test_an_ordinary_chat_has_nobody_to_reply_to(hear, model, user):
    hear(update(7))
    acts.results_of(model, user)
    assert "reply" not in model.requests[-1].tool_names


def test_a_profile_that_the_bot_does_not_name_cannot_reply(bot, hear, model):
    connections.update(connection=bot.connection, profiles=[])
    hear(update(7))
    assert "reply" not in model.requests[-1].tool_names


def test_a_reply_whose_fate_is_unknown_is_not_repeated_unasked(hear, telegram):
    telegram.script.append(HANG_UP)
    delivery = hear(update(7), call("reply", text="Hi"), call("reply", text="Hi again"))
    assert (delivery.reason, chats(telegram)) == ("approval", [7])


def test_nor_is_it_sent_unasked_by_another_tool_of_that_bot(bot, hear, telegram):
    bot.connection.workspace.person.role = "admin"
    bot.connection.workspace.person.save()
    bot.workspace.rules.update(profile_id="secretary")
    connections.update(connection=bot.connection, profiles=["secretary"])
    telegram.script.append(HANG_UP)
    delivery = hear(update(7), call("reply", text="Hi"), call("tgclient", chat_id=7, text="Hi"))
    assert (delivery.reason, chats(telegram)) == ("approval", [7])
    assert delivery.session.approvals.get().is_repeat


def test_switching_reactions_off_during_the_model_call_stops_it(bot, model, telegram, monkeypatch):
    complete = llm.complete

    def switch_off_meanwhile(*args, **options):
        reply = complete(*args, **options)
        UserSettings.objects.update(reactions_enabled=False)
        return reply

    monkeypatch.setattr(llm, "complete", switch_off_meanwhile)
    rulebook.create(workspace=bot.workspace, action="route")
    model.queue(call("reply", text="Hi"))
    acts.post(bot, update(7))
    acts.work(delivery := Delivery.objects.get())
    assert len(model.requests) == 1
    assert (delivery.status, delivery.reason) == ("discarded", "reactions_disabled")
    assert telegram.messages == []
