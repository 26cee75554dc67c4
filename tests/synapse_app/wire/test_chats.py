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
