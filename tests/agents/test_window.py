import json

from hypothesis import given, settings
from hypothesis import strategies as st

from agents.messages import Message, ToolCall
from agents.tools import Tool
from agents.window import LEFT_OUT, estimate_prompt, estimate_tokens, fit

SYSTEM = Message("system", "Be brief.")


def exchange(number, size):
    call = ToolCall(f"c{number}", "look", json.dumps({"at": "x" * size}))
    return [Message("assistant", "", (call,)), Message("tool", "я" * size, tool_call_id=call.id)]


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
    messages = [SYSTEM, Message("user", "x" * 2000)]
    assert fit(messages, 1000) == messages
    assert fit(messages, 1000, [Tool("t", "d" * 900, {}, run=str)]) != messages


def test_an_oversized_turn_keeps_both_ends():
    system, turn = fit([SYSTEM, Message("user", f"start {'x' * 10**6} end")], 1000)
    assert system == SYSTEM
    assert turn.content.startswith("start ")
    assert turn.content.endswith(" end")
    assert "characters cut" in turn.content


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.booleans(), st.integers(1, 4000)), max_size=20), st.integers(500, 9000)
)
def test_any_conversation_fits_with_its_calls_and_results_paired(steps, window):
    messages, latest = [SYSTEM, Message("user", "first")], "first"
    for number, (is_user, size) in enumerate(steps):
        if is_user:
            latest = f"#{number}"
            messages.append(Message("user", "u" * size + latest))
        else:
            messages += exchange(number, size)
    fitted = fit(messages, window)
    assert estimate_prompt(fitted) <= window - window // 5
    assert (fitted[0], fitted[1].role) == (SYSTEM, "user")
    assert [m for m in fitted if m.role == "user"][-1].content.endswith(latest)
    calls = [call.id for m in fitted for call in m.tool_calls]
    assert calls == [m.tool_call_id for m in fitted if m.role == "tool"]
