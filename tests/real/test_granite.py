"""navi with a real Ollama and a small real model. `make real` sets both up."""

import os

import pytest

from sessions_app.conversations import chat
from sessions_app.live import stream
from synapse_app.backtests import pins
from synapse_app.routing import dispatcher, rulebook
from tests import acts

pytestmark = [
    pytest.mark.real_model,
    pytest.mark.skipif("NAVI_TEST_MODEL" not in os.environ, reason="`make real` runs this"),
]

NEWS = [
    "The disk on db-1 is 96% full",
    "The certificate of shop.example expires in 3 days",
    "Last night's backup failed",
    "Invoice 2041 is overdue",
    "The deploy of billing was rolled back",
    "Ann asks for a review of pull request 88",
    "The freezer is at -4 degrees",
    "A parcel waits at the front desk",
    "Tomorrow's train is cancelled",
    "The domain tern.example is due for renewal",
]


@pytest.fixture(autouse=True)
def real_model(settings):
    settings.NAVI_MODEL = os.environ["NAVI_TEST_MODEL"]
    settings.NAVI_MODEL_API_BASE = os.environ["NAVI_TEST_MODEL_API_BASE"]
    settings.NAVI_MODEL_TIMEOUT = 900


@pytest.mark.parametrize("variant", ["", "-calls-as-text"], ids=["calls", "calls as text"])
def test_ten_events_end_in_ten_notifications(user, target, settings, variant):
    """A rule routes them, so that this tests the agent and not the model's judgement."""
    settings.NAVI_MODEL += variant
    acts.configure(user, instructions="Call notify once for each event, and say what happened.")
    rulebook.create(
        workspace=user.workspace, action="route", task="Use the notify tool to say: {payload.text}"
    )
    events = [acts.react(target, {"text": text}, event_type="news") for text in NEWS]
    assert [event.status for event in events] == ["finished"] * 10
    assert [len(event.sent_notifications) for event in events] == [1] * 10
    assert not any(event.run.had_errors for event in events)


def test_the_dispatchers_answer_is_usable_beside_a_pin(admin_target):
    """This model follows the pin about one time in four, so `evaluate` scores its choice."""

    def fires(alert):
        return acts.send(admin_target, {"alert": alert, "host": "db-1"}, event_type="firing")

    taught = fires("DiskFull")
    pins.pin(delivery=taught, action="react", profile_id="sysadmin", teaches=True)
    decision = dispatcher.decide(dispatcher.model(), fires("HighLoad"))
    assert decision.profile_id in ("assistant", "secretary", "sysadmin")
    assert decision.task
    # A pin's answer has neither field, and a model that is not held to the schema imitates that.
    assert decision.understood


def test_a_chat_streams_to_its_end(user, monkeypatch):
    frames = []
    monkeypatch.setattr(stream, "to_workspace", lambda user_id, type, **frame: frames.append(frame))
    session = chat.create(workspace=user.workspace)
    chat.send(session=session, content="What is the capital of France? Answer in one sentence.")
    acts.work()
    deltas = [frame["text"] for frame in frames if "text" in frame]
    assert session.runs.get().status == "finished"
    assert len(deltas) > 1
    assert "".join(deltas) == session.messages.last().content
