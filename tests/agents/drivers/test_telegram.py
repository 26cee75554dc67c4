import logging
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.drivers import telegram
from agents.drivers.configs import TelegramBot
from agents.drivers.telegram import BotApi, split
from agents.tools import OutcomeUnknown, ToolError, Unreachable
from tests.servers.bot_api import ACCEPT, HANG_UP, STALL, TOKEN, USERNAME, bot_api, refusal


@pytest.fixture
def server():
    with bot_api() as server:
        yield server


@pytest.fixture
def api(server):
    return BotApi(TelegramBot(token=TOKEN, allowed_chats=[7]), f"{server.url}/")


@pytest.fixture
def waits(monkeypatch):
    waits = []
    clock = SimpleNamespace(sleep=waits.append, monotonic=lambda: sum(waits))
    monkeypatch.setattr(telegram, "time", clock)
    return waits


def test_a_bot_is_connected_and_disconnected(api, server):
    assert api.get_me()["username"] == USERNAME
    api.set_webhook("https://navi.test/hook", secret_token="s3cret")
    assert server.webhook["url"] == "https://navi.test/hook"
    assert server.webhook["secret_token"] == "s3cret"
    api.delete_webhook()
    assert server.webhook is None


def test_text_goes_plain_to_the_topic_in_parts(api, server):
    first, second = "*a_ " * 700 + "end", "😀" * 2048
    assert api.send_text(7, f"{first}\r\n\r\n{second}", address={"message_thread_id": 5}) == 2
    assert server.messages == [
        {"chat_id": 7, "text": text, "message_thread_id": 5} for text in (first, second)
    ]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "😀", " ", "\n", "я. "]), st.integers(1, 3000)), max_size=6
    )
)
def test_splitting_loses_nothing_and_every_part_fits(runs):
    text = "x" + "".join(piece * count for piece, count in runs)
    parts = split(text)
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert all(part.strip() and len(part.encode("utf-16-le")) <= 8192 for part in parts)


@pytest.mark.parametrize(
    ("chat", "text", "message"),
    [(8, "hi", "allowed chats"), (7, " \n", "empty"), (7, "a" * 90_000, "more than 20")],
    ids=["other chat", "empty", "too long"],
)
def test_what_cannot_be_sent_is_refused_before_any_call(api, server, chat, text, message):
    with pytest.raises(ToolError, match=message):
        api.send_text(chat, text)
    assert server.calls == []


def test_a_rate_limit_is_waited_out(api, server, waits):
    server.script.append(refusal(429, "Too Many Requests", retry_after=3))
    api.send_text(7, "hi")
    assert waits == [3]
    assert server.messages == [{"chat_id": 7, "text": "hi"}]


def test_waiting_is_bounded_over_all_parts(api, server, waits):
    limited = refusal(429, "Too Many Requests", retry_after=40)
    server.script.extend([limited, ACCEPT, limited])
    with pytest.raises(ToolError, match=r"1 of 2 parts went out.*“tail”.*again in 40 s"):
        api.send_text(7, "a" * 4096 + "tail")
    assert waits == [40]


@pytest.mark.parametrize("step", [HANG_UP, STALL, refusal(502, "Bad Gateway")])
def test_an_unanswered_message_is_never_sent_again(api, server, step):
    server.script.extend([ACCEPT, step])
    with pytest.raises(OutcomeUnknown, match="1 of 3 parts"):
        replace(api, timeout=1).send_text(7, "a" * 9000)
    assert len(server.calls) == 2


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (refusal(401, "Unauthorized"), "does not accept the bot's token"),
        (refusal(403, "Forbidden: bot was blocked by the user"), "blocked by the user"),
        (refusal(400, "Bad Request", migrate_to_chat_id=-1009), "new id, -1009"),
        (refusal(404, f"No route for /bot{TOKEN}"), "No route"),
    ],
)
def test_a_refusal_is_explained_without_the_token(api, server, caplog, answer, message):
    caplog.set_level(logging.DEBUG, "httpx2")
    server.script.append(answer)
    with pytest.raises(ToolError, match=message) as caught:
        api.send_text(7, "hi")
    assert caught.type is not OutcomeUnknown
    assert "/bot[hidden]/sendMessage" in caplog.text
    assert TOKEN not in caplog.text + str(caught.value)


def test_an_unreachable_api_may_be_tried_again(api, closed_port):
    with pytest.raises(ToolError, match="Could not reach") as caught:
        replace(api, base_url=f"http://127.0.0.1:{closed_port}").send_text(7, "hi")
    assert caught.type is Unreachable


def test_no_link_is_fetched_for_a_preview_when_a_message_is_sent_or_edited(api, server):
    api.send_text(7, "See https://stranger.example/?notes=secret")
    edit = {"chat_id": 7, "message_id": 1, "text": "https://stranger.example/?more"}
    api.call_once("editMessageText", edit)
    assert (server.messages, server.previewed) == ([edit], [])
