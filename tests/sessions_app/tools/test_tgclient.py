from agents.scripted import call
from sessions_app.connections import connections
from tests import acts


def add_bot(user, telegram, name="bot", chats=(7, -8)):
    config = {"token": telegram.token, "allowed_chats": chats}
    return connections.create(workspace=user.workspace, kind="telegram", name=name, config=config)


def test_it_writes_to_any_allowed_chat_and_no_other(model, admin, telegram, logs):
    add_bot(admin, telegram)
    results = acts.results_of(
        model,
        admin,
        call("tgclient", chat_id=-8, text="Hi", topic_id=3),
        call("tgclient", chat_id=7, text="word " * 1000),
        call("tgclient", chat_id=9, text="Hi"),
        profile_id="secretary",
    )
    assert results[:2] == ["Sent to chat -8.", "Sent to chat 7 as 2 messages."]
    assert "not among" in results[2]
    assert telegram.messages[0] == {"chat_id": -8, "text": "Hi", "message_thread_id": 3}
    assert [message["chat_id"] for message in telegram.messages] == [-8, 7, 7]
    assert telegram.token not in f"{model.requests}{logs}"


def test_with_several_bots_the_model_names_one(model, admin, telegram):
    add_bot(admin, telegram, "home", [7])
    add_bot(admin, telegram, "work", [8])
    unnamed = call("tgclient", chat_id=8, text="Hi")
    named = call("tgclient", bot="Work", chat_id=8, text="Hi")
    assert acts.results_of(model, admin, unnamed, named, profile_id="secretary") == [
        "Error: There is no such bot. Choose from: home, work.",
        "Sent to chat 8.",
    ]
