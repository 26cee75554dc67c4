import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.messages import Message, ToolCall
from agents.prompt.prompts import REMINDER, event_turn, split_at_event
from agents.prompt.window import (
    LEAST_OF_EVENT,
    LEFT_OUT,
    WindowTooSmall,
    estimate_prompt,
    estimate_tokens,
    fit,
    least_room,
    room_in,
)
from agents.tools import Tool

SYSTEM = Message("system", "Be brief.")


def exchange(number, size):
    call = ToolCall(f"c{number}", "look", json.dumps({"at": "x" * size}))
    return [Message("assistant", "", (call,)), Message("tool", "я" * size, tool_call_id=call.id)]


def event(text, task="Tell me."):
    envelope = json.dumps({"event_id": 7, "payload": {"text": text}}, ensure_ascii=False)
    return Message("user", event_turn(task=task, envelope_json=envelope, fresh=False))


def test_scripts_that_cost_more_tokens_are_estimated_higher():
    estimates = [estimate_tokens(letter * 300) for letter in "aя語😀"]
    assert estimates == [100, 300, 450, 600]
    assert estimate_tokens("\ud800") > estimate_tokens("") == 0


def test_a_conversation_that_fits_is_untouched():
    messages = [SYSTEM, Message("user", "Hi"), *exchange(1, 50)]
    assert fit(messages, 1000) == messages


def test_the_oldest_turns_go_first_and_the_model_is_told():
    turns = [Message(role, f"{n} " * 100) for n in range(9) for role in ("user", "assistant")]
    fitted = fit([SYSTEM, *turns, Message("user", "Now")], 500)
    assert fitted[1].content == f"{LEFT_OUT}\n\n{turns[-4].content}"
    assert fitted[2:] == [*turns[-3:], Message("user", "Now")]


def test_tool_schemas_take_room():
    messages = [SYSTEM, event("x" * 2000)]
    assert fit(messages, 1000) == messages
    assert fit(messages, 1000, [Tool("t", "d" * 600, {}, run=str)]) != messages


@pytest.mark.parametrize("letter", "x<語")
def test_only_the_event_is_shortened_and_it_stays_json_in_its_frame(letter):
    system = Message("system", "Never delete anything. " * 100)
    task = "Quote <event>\nthis\n</event> to me. " * 20
    fitted = fit([system, event(letter * 20_000, task)], 2200)
    before, shortened, after = split_at_event(fitted[1].content)
    assert (fitted[0], after) == (system, "\n</event>")
    assert task in before
    assert json.loads(shortened)["event_id"] == 7
    assert "characters cut" in shortened
    assert estimate_tokens(shortened) >= LEAST_OF_EVENT


@pytest.mark.parametrize(
    ("messages", "tools", "figure"),
    [
        ([Message("system", "i" * 9000), event("")], [], "3,008 tokens of instructions"),
        ([SYSTEM, Message("user", "m" * 9000)], [], "3,008 of the task"),
        ([SYSTEM, event("")], [Tool("t", "d" * 8997, {}, run=str)], "3,008 of tools"),
        ([Message("system", "i" * 1500), event("e" * 9000)], [], "508 tokens of instructions"),
    ],
)
def test_what_is_never_cut_goes_whole_or_not_at_all(messages, tools, figure):
    with pytest.raises(WindowTooSmall, match=figure):
        fit(messages, 1000, tools)


def test_a_long_event_does_not_make_the_model_forget_the_calls_it_made():
    steps = [*exchange(1, 20), *exchange(2, 20), *exchange(3, 20)]
    assert fit([SYSTEM, event("x" * 24_000), *steps], 8192)[2:] == steps


def test_the_newest_result_keeps_more_than_older_ones_and_both_its_ends():
    last = Message("tool", f"start {'x' * 50_000} end", tool_call_id="c2")
    fitted = fit([SYSTEM, event(""), *exchange(1, 9000), exchange(2, 1)[0], last], 4000)
    older, newest = (message.content for message in fitted if message.role == "tool")
    assert estimate_tokens(newest) > 3 * estimate_tokens(older)
    assert (newest[:6], newest[-4:]) == ("start ", " end")


def test_a_reminder_does_not_take_the_place_of_the_task():
    reminded = [Message("assistant", "Hi."), Message("user", f"{REMINDER} Use reply.")]
    fitted = fit([SYSTEM, event("x" * 9000, "Answer Ann."), *reminded], 1000)
    assert "Task: Answer Ann." in fitted[1].content
    assert fitted[2:] == reminded


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.booleans(), st.integers(1, 4000)), max_size=20), st.integers(500, 9000)
)
def test_any_conversation_fits_with_its_task_whole_or_fails(steps, window):
    messages, latest = [SYSTEM, Message("user", "first")], "first"
    for number, (is_user, size) in enumerate(steps):
        if is_user:
            latest = f"#{number}."
            messages.append(event("aя" * size, task=latest))
        else:
            messages += exchange(number, size)
    try:
        fitted = fit(messages, window)
    except WindowTooSmall:
        assert least_room(messages) > room_in(window)
        return
    assert estimate_prompt(fitted) <= window - window // 5
    assert (fitted[0], fitted[1].role) == (SYSTEM, "user")
    assert latest in [m for m in fitted if m.role == "user"][-1].content
    calls = [call.id for m in fitted for call in m.tool_calls]
    assert calls == [m.tool_call_id for m in fitted if m.role == "tool"]
