import pytest

from synapse_app.wire import SCHEMES, Chat, Handshake, chat_of
from tests.synapse_app.wire.senders import BODIES, event_of, receive, signed

IN_GROUP = {"chat": {"id": -100}, "message_thread_id": 5}


def test_slacks_challenge_is_echoed():
    request = signed("slack", {"type": "url_verification", "challenge": "c", "token": "t"})
    assert receive("slack", request) == Handshake({"challenge": "c"})


def test_slacks_token_is_left_out():
    assert event_of("slack", BODIES["slack"] | {"token": "t"}) == event_of("slack")


@pytest.mark.parametrize(
    "event",
    [
        {"channel": "C1", "ts": "9.9", "thread_ts": "1.5"},
        {"channel": "C1", "ts": "9.9", "message": {"ts": "1.5"}},
        {"channel": "C1", "ts": "9.9", "previous_message": {"ts": "1.5"}},
        {"item": {"channel": "C1", "ts": "1.5"}},
    ],
)
def test_slack_replies_edits_and_reactions_join_their_message(event):
    assert event_of("slack", BODIES["slack"] | {"event": event}).natural_key == "slack:T1:C1:1.5"


@pytest.mark.parametrize(
    ("kind", "content", "chat", "key"),
    [
        ("message", IN_GROUP, Chat(-100, None), "tg:-100"),
        ("edited_message", IN_GROUP | {"is_topic_message": True}, Chat(-100, 5), "tg:-100:5"),
        ("callback_query", {"message": IN_GROUP}, Chat(-100, None), "tg:-100"),
        ("callback_query", {"inline_message_id": "1"}, None, ""),
        ("message", {"chat": {"id": True}}, None, ""),
    ],
)
def test_a_telegram_update_names_its_chat_and_topic(kind, content, chat, key):
    event = event_of("telegram", {"update_id": 1, kind: content})
    assert (event.event_id, event.event_type, event.natural_key) == ("1", kind, key)
    assert chat_of(event.envelope["payload"]) == chat


def test_a_secret_that_telegram_would_refuse_is_named():
    with pytest.raises(ValueError, match="letters, digits"):
        SCHEMES["telegram"].check_secret("a+b=")


def slack(event_id, **event):
    bot = [{"user_id": "UBOT", "is_bot": True}]
    body = {"event_id": event_id, "team_id": "T1", "authorizations": bot, "event": event}
    return event_of("slack", body)


def test_a_mention_is_one_message_of_one_type_whichever_way_slack_tells_of_it():
    said = {"channel": "C1", "ts": "1.5", "text": "<@UBOT> hello"}
    mention, message = (
        slack("Ev1", type="app_mention", **said),
        slack("Ev2", type="message", **said),
    )
    assert mention.second_dedupe_id == message.second_dedupe_id != b""
    assert mention.event_type == message.event_type == "app_mention"
    edited = slack("Ev3", type="app_mention", edited={"ts": "2.5"}, **said)
    assert edited.second_dedupe_id != message.second_dedupe_id
    assert slack("Ev4", type="message", **said | {"text": "<@UANN>"}).event_type == "message"


def test_direct_messages_are_one_conversation_unless_they_are_in_a_thread():
    direct = {"type": "message", "channel": "D1", "channel_type": "im", "text": "<@UBOT>"}
    first, second = slack("Ev1", ts="1.5", **direct), slack("Ev2", ts="2.5", **direct)
    assert (first.natural_key, second.natural_key) == ("slack:T1:D1", "slack:T1:D1")
    assert first.event_type == "message"
    assert slack("Ev3", ts="3.5", thread_ts="1.5", **direct).natural_key == "slack:T1:D1:1.5"


@pytest.mark.parametrize(
    ("fields", "key", "address"),
    [
        ({"business_connection_id": "b1"}, "tg:7:business:b1", {"business_connection_id": "b1"}),
        (
            {"direct_messages_topic": {"topic_id": 9}},
            "tg:7:direct:9",
            {"direct_messages_topic_id": 9},
        ),
    ],
)
def test_chats_that_share_an_id_are_told_apart(fields, key, address):
    event = event_of("telegram", {"update_id": 1, "message": {"chat": {"id": 7}} | fields})
    assert (event.natural_key, chat_of(event.envelope["payload"]).address) == (key, address)
