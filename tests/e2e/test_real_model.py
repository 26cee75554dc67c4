"""Opt-in: a small real model, which knows neither tools nor JSON. See docs/internals/testing.md."""

import os

import pytest

from sessions_app.conversations import chat
from sessions_app.live import stream
from tests import acts

pytestmark = [
    pytest.mark.real_model,
    pytest.mark.skipif("NAVI_TEST_MODEL" not in os.environ, reason="NAVI_TEST_MODEL is not set"),
]


@pytest.fixture(autouse=True)
def real_model(settings):
    settings.NAVI_MODEL = os.environ["NAVI_TEST_MODEL"]
    settings.NAVI_MODEL_API_BASE = os.environ["NAVI_TEST_MODEL_API_BASE"]
    settings.NAVI_MODEL_API_KEY = "none"
    settings.NAVI_MODEL_TIMEOUT = 600


def test_a_run_streams_to_its_end(user, monkeypatch):
    frames = []
    monkeypatch.setattr(stream, "to_user", lambda user_id, type, **frame: frames.append(frame))
    session = chat.create(user=user)
    chat.send(session=session, content="What is the capital of France? Answer in one sentence.")
    acts.work()
    deltas = [frame["text"] for frame in frames if "text" in frame]
    assert session.runs.get().status == "finished"
    assert len(deltas) > 1
    assert "".join(deltas) == session.messages.last().content


def test_a_useless_dispatcher_answer_ends_as_a_recorded_skip(target):
    delivery = acts.react(target, {"title": "Renew the certificate"})
    assert (delivery.status, delivery.reason) == ("skipped", "dispatcher_unparseable")
    assert delivery.dispatcher_usage["completion_tokens"] > 0
