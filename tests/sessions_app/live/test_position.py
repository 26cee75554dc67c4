import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessions_app.live.position import Gap, Position


def position(*, step=1, draft="", active=True):
    run = {"id": 7, "status": "running", "active": active, "step": step, "draft": draft}
    return Position({"run": run, "messages": [{"id": 30}]})


def delta(text, offset, *, step=1, run_id=7):
    return {"type": "text_delta", "run_id": run_id, "step": step, "offset": offset, "text": text}


@given(st.lists(st.text(min_size=1), min_size=1), st.data())
def test_the_draft_and_the_frames_add_up_to_the_reply_wherever_they_overlap(pieces, data):
    stored = data.draw(st.integers(0, len(pieces)))
    first_heard = data.draw(st.integers(0, stored))
    seen = "".join(pieces[:stored])
    client = position(draft=seen)
    for index in range(first_heard, len(pieces)):
        if news := client.news_in(delta(pieces[index], len("".join(pieces[:index])))):
            assert news["offset"] == len(seen)
            seen += news["text"]
    assert seen == "".join(pieces)


def test_text_that_the_snapshot_holds_as_a_message_is_dropped():
    assert position().news_in(delta("old", 0, step=0)) is None
    assert position().news_in(delta("old", 0, run_id=6)) is None
    assert position(active=False).news_in(delta("old", 0)) is None


@pytest.mark.parametrize("frame", [delta("x", 4), delta("x", 1, step=2), delta("x", 0, run_id=8)])
def test_a_lost_frame_is_noticed(frame):
    with pytest.raises(Gap):
        position(draft="abc").news_in(frame)


@pytest.mark.parametrize("type", ["tool_call", "tool_result"])
def test_tool_activity_is_news_only_past_the_snapshot(type):
    known, new = ({"type": type, "run_id": 7, "message_id": pk} for pk in (30, 31))
    assert [position().news_in(frame) for frame in (known, new)] == [None, new]
