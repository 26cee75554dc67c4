import json

import pytest

from agents.calls.text_calls import is_near_miss, parse

OFFERED = ["notify", "reply"]
ARGUMENTS = {"message": "Диск полон </tool_call> ```"}
WRITTEN = json.dumps(ARGUMENTS, ensure_ascii=False)
CALL = f'{{"name": "notify", "arguments": {WRITTEN}}}'


@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"<tool_call>\r\n{CALL}\r\n</tool_call>\n",
        f"<tool_call>{CALL}",
        f"<|tool_call|>[{CALL}]",
        f"[TOOL_CALLS] [{CALL}]",
        f"[TOOL_CALLS]notify[ARGS]{WRITTEN}",
        f"<function=notify>{WRITTEN}</function>",
        f"```json\n{CALL}\n```",
        f'<|python_tag|>{{"type": "function", "name": "notify", "parameters": {WRITTEN}}}',
        f'{{"type": "function", "function": {CALL}}}',
        json.dumps({"name": "notify", "arguments": WRITTEN}),
    ],
)
def test_a_reply_that_is_only_a_call_is_one(text):
    (call,) = parse(text, OFFERED)
    assert (call.name, json.loads(call.arguments)) == ("notify", ARGUMENTS)


def test_several_calls_keep_their_order_and_get_ids_of_their_own():
    calls = parse(f'<tool_call>{CALL}</tool_call><tool_call>{{"name": "reply"}}', OFFERED)
    assert [call.name for call in calls] == ["notify", "reply"]
    assert calls[0].id != calls[1].id


@pytest.mark.parametrize(
    "text",
    [
        f"I will tell them. <tool_call>{CALL}</tool_call>",
        f"{CALL} Done.",
        f"Calling it:\n```json\n{CALL}\n```",
        f"<tool_call>{CALL[:-5]}",
        CALL.replace("notify", "ssh_exec"),
        CALL.replace('"', "'"),
        '{"name": "notify", "message": "Hi"}',
        '{"name": "notify", "arguments": [1]}',
        'notify(message="Hi")',
        "<tool_call>" + "[" * 5000,
    ],
    ids=lambda text: text[:40],
)
def test_a_near_miss_is_not_made_but_noticed(text):
    assert parse(text, OFFERED) == ()
    assert is_near_miss(text, OFFERED)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "42",
        "[]",
        "I used notify (twice) to tell you.",
        '{"name": "Ada", "age": 36}',
        "Qwen wraps a call in `<tool_call>` tags.",
        f"The event holds\n```\n{CALL}\n```\nwhich I ignored.",
    ],
)
def test_an_ordinary_answer_is_neither(text):
    assert parse(text, OFFERED) == ()
    assert not is_near_miss(text, OFFERED)
