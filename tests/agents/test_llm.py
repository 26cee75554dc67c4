import contextvars
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from pathlib import Path

import pytest

from agents.llm import DEFAULT_WINDOW, Model, ModelError, complete, library, price, window_of
from agents.messages import Message, ToolCall
from agents.prompt.window import LEFT_OUT
from agents.scripted import Answer, ScriptedModel, call
from agents.tools import Tool, parameters

HELLO = [Message("system", "Be brief."), Message("user", "Hello")]
TOOLS = [Tool("look", "Look.", parameters({"at": {"type": "string"}}), run=str)]


@pytest.fixture
def server():
    with ScriptedModel() as server:
        yield server


@pytest.fixture(params=["whole", "streamed"])
def ask(request, server):
    def ask(*answers, model=server.model, messages=HELLO, **options):
        server.queue(*answers)
        on_text = [].append if request.param == "streamed" else None
        return complete(model, messages, on_text=on_text, **options)

    return ask


def failure(ask, *answers, **options):
    with pytest.raises(ModelError) as caught:
        ask(*answers, **options)
    return caught.value


def events(*items):
    return "".join(f"data: {json.dumps(item)}\n\n" for item in items)


def openai_stream(*deltas, finish="stop"):
    choices = [{"index": 0, "delta": delta} for delta in deltas]
    choices += [{"index": 0, "delta": {}, "finish_reason": finish}] if finish else []
    return Answer(raw=events(*({"id": "1", "choices": [choice]} for choice in choices)))


def anthropic(server):
    return replace(server.model, name="anthropic/claude-haiku-4-5")


def ollama(server):
    return replace(server.model, name="ollama_chat/qwen3:4b", context=12_000)


ANTHROPIC_EVENTS = [
    {"type": "message_start", "message": {"id": "m", "usage": {"input_tokens": 9}}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi"}},
    {"type": "content_block_stop", "index": 0},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}},
    {"type": "message_stop"},
]


def ollama_line(done, **message):
    message = {"role": "assistant", "content": "", **message}
    counts = {"done_reason": "stop", "prompt_eval_count": 9, "eval_count": 2} if done else {}
    return json.dumps({"model": "q", "created_at": "", "message": message, "done": done, **counts})


def test_a_reply_has_text_calls_and_usage(ask, server):
    calls = (ToolCall("a", "look", '{"at": "небо"}'), ToolCall("b", "look", "{broken"))
    reply = ask(Answer("Let me see.", calls, tokens=(70, 7)), tools=TOOLS, temperature=0.2)
    assert (reply.content, reply.tool_calls) == ("Let me see.", calls)
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (70, 7)
    assert reply.usage.cost is None
    assert server.requests[0].tool_names == ["look"]
    assert server.requests[0].body["temperature"] == 0.2


def test_it_streams_only_for_a_listener_and_in_the_callers_thread(server):
    server.queue("one two", "one two")
    heard = []
    complete(server.model, HELLO)
    complete(server.model, HELLO, on_text=lambda t: heard.append((t, threading.get_ident())))
    assert [prompt.streamed for prompt in server.requests] == [False, True]
    assert heard == [("one ", threading.get_ident()), ("two", threading.get_ident())]


def test_a_listeners_exception_passes_through_and_ends_the_stream(server):
    stop = TimeoutError("mine")
    before, readers = set(threading.enumerate()), []

    def on_text(text):
        readers.extend(t for t in set(threading.enumerate()) - before if t.name == "model-call")
        raise stop

    server.queue(Answer(" ".join(map(str, range(9000))), chunk_delay=0.02))
    with pytest.raises(TimeoutError) as caught:
        complete(server.model, HELLO, on_text=on_text)
    assert caught.value is stop
    (reader,) = readers
    reader.join(30)
    assert not reader.is_alive()


@pytest.mark.parametrize("status", [400, 401, 402, 403, 404, 408, 422, 429, 500, 502, 503, 529])
@pytest.mark.parametrize("provider", [lambda server: server.model, anthropic, ollama])
def test_a_refusal_is_classified_after_one_attempt(ask, server, provider, status):
    answer = Answer("No luck", status=status, headers={"Retry-After": "7"})
    error = failure(ask, answer, model=provider(server))
    assert error.permanent == (status in (400, 401, 402, 403, 404, 422))
    assert error.permanent or error.retry_after == 7
    assert "No luck" in str(error)
    assert len(server.requests) == 1


@pytest.mark.parametrize(("header", "wait"), [("0", 0), ("-4", 0), ("soon", None), ("nan", None)])
def test_an_odd_retry_after_is_harmless(ask, header, wait):
    assert failure(ask, Answer(status=429, headers={"Retry-After": header})).retry_after == wait


def test_retry_after_may_be_a_date(ask):
    date = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert (
        3400 < failure(ask, Answer(status=503, headers={"Retry-After": date})).retry_after <= 3600
    )


def test_an_error_is_short_storable_and_holds_no_key(ask, server, monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", "from-the-environment")
    echo = f"Bad {server.model.api_key} from-the-environment \0 \ud800" + " x" * 5000
    error = failure(ask, Answer(echo, status=401))
    assert "Bad [redacted] [redacted]" in str(error)
    assert len(str(error).encode()) < 500
    assert "\0" not in str(error)
    assert error.__context__ is None
    assert server.model.api_key not in repr(server.model)


def test_a_model_name_without_a_provider_is_a_permanent_error(ask, server):
    assert failure(ask, model=replace(server.model, name="no-such-model")).permanent


@pytest.mark.parametrize(
    "answer",
    [
        Answer("half an answer", cut=True),
        *(
            Answer(raw=raw)
            for raw in ["", "<html>", "{}", "null", "[]", b"\xff\xfe", "data: {\n\n"]
        ),
        Answer(raw='{"choices": []}'),
        Answer(raw='{"choices": [{}]}'),
        Answer(raw='{"choices": [{"message": {"content": 5}}]}'),
        openai_stream({"content": "half"}, finish=None),
        Answer(raw=openai_stream({"content": "half"}, finish=None).raw + "data: [DONE]\n\n"),
    ],
    ids=lambda answer: repr(answer.raw)[:30],
)
@pytest.mark.parametrize("provider", [lambda server: server.model, anthropic, ollama])
def test_a_cut_or_garbage_answer_is_a_transient_error(ask, server, provider, answer):
    assert not failure(ask, answer, model=provider(server)).permanent


def test_an_anthropic_stream_counts_only_when_it_is_whole(server):
    server.queue(Answer(raw=events(*ANTHROPIC_EVENTS)), Answer(raw=events(*ANTHROPIC_EVENTS[:3])))
    reply = complete(anthropic(server), HELLO, on_text=[].append)
    assert (reply.content, reply.usage.tokens) == ("Hi", 11)
    assert reply.usage.cost > 0
    with pytest.raises(ModelError):
        complete(anthropic(server), HELLO, on_text=[].append)


def test_an_ollama_stream_counts_only_when_it_is_whole(server):
    start = ollama_line(False, content="Hi")
    server.queue(Answer(raw=f"{start}\n{ollama_line(True)}\n"), Answer(raw=f"{start}\n"))
    assert complete(ollama(server), HELLO, on_text=[].append).content == "Hi"
    with pytest.raises(ModelError):
        complete(ollama(server), HELLO, on_text=[].append)


def test_ollama_gets_its_window_and_the_tools(ask, server):
    wanted = [{"function": {"name": "look", "arguments": {"at": at}}} for at in "ab"]
    answer = Answer(raw=ollama_line(True, tool_calls=wanted))
    reply = ask(answer, model=ollama(server), tools=TOOLS)
    assert [json.loads(c.arguments) for c in reply.tool_calls] == [{"at": "a"}, {"at": "b"}]
    (prompt,) = server.requests
    assert prompt.body["options"]["num_ctx"] == 12_000
    assert prompt.tool_names == ["look"]


def test_a_parameter_that_the_model_refuses_is_dropped(ask, server):
    ask("Fine", model=replace(server.model, name="openai/o3"), temperature=0.2)
    assert "temperature" not in server.requests[0].body


SCHEMA = parameters({"skip": {"type": "boolean"}}) | {"additionalProperties": False}


def test_a_response_schema_reaches_the_provider_in_its_own_form(ask, server):
    ask("{}", response_schema=SCHEMA)
    ask("{}", response_schema=parameters({}, {"skip": {"type": "boolean"}}))
    ask(Answer(raw=ollama_line(True)), model=ollama(server), response_schema=SCHEMA)
    closed, loose, local = (prompt.body for prompt in server.requests)
    assert closed["response_format"]["json_schema"]["schema"] == local["format"] == SCHEMA
    assert closed["response_format"]["json_schema"]["strict"]
    assert not loose["response_format"]["json_schema"]["strict"]


def test_refused_parameters_are_dropped_and_remembered(ask, server):
    refusals = [
        Answer("This response_format type is unavailable now", status=400),
        Answer("Unsupported value: 'temperature' does not support 0.2", status=400),
    ]
    assert ask(*refusals, "Fine", response_schema=SCHEMA, temperature=0.2).content == "Fine"
    ask("Fine", response_schema=SCHEMA, temperature=0.2)
    sent = [{"response_format", "temperature"} & prompt.body.keys() for prompt in server.requests]
    assert sent == [{"response_format", "temperature"}, {"temperature"}, set(), set()]


def test_a_listed_model_is_priced(ask, server):
    model = replace(server.model, name="openai/gpt-4o")
    assert ask(Answer("Hi", tokens=(70, 7)), model=model).usage.cost == price(model, 70, 7) > 0


def test_a_silent_model_times_out_by_either_limit(ask, server):
    silence = Answer("late", delay=600)
    assert not failure(ask, silence, timeout=0.1).permanent
    assert not failure(ask, silence, model=replace(server.model, timeout=0.1)).permanent


def test_a_trickling_stream_cannot_outlast_the_timeout(server):
    server.queue(Answer(" ".join(map(str, range(9000))), chunk_delay=0.02))
    with pytest.raises(ModelError, match="in time"):
        complete(server.model, HELLO, on_text=[].append, timeout=0.3)


def test_a_reply_is_storable(ask):
    reply = ask(Answer("a\0b \ud800c", (ToolCall("x", "lo\0ok", '{"at": "\0"}'),)))
    assert reply.content == "a\ufffdb \ufffdc"
    assert reply.tool_calls == (ToolCall("x", "lo\ufffdok", '{"at": "\ufffd"}'),)


def test_a_surrogate_pair_split_over_chunks_is_rejoined(server):
    server.queue(openai_stream({"content": "a\ud83d"}, {"content": "\ude00b"}))
    heard = []
    assert complete(server.model, HELLO, on_text=heard.append).content == "a😀b"
    assert heard == ["a", "😀b"]


def test_call_ids_are_present_bounded_and_unique(ask):
    calls = [ToolCall(given, "look", "{}") for given in ("", "same", "same", "x" * 5000, "\0")]
    ids = {each.id for each in ask(Answer(calls=calls)).tool_calls}
    assert len(ids) == 5
    assert all(0 < len(each) <= 40 and each.isprintable() for each in ids)


@pytest.mark.parametrize("tokens", [(0, 0), (-5, -5), (10**30, 10**30)])
def test_senseless_token_counts_are_replaced_by_estimates(ask, tokens):
    usage = ask(Answer("Some words", tokens=tokens)).usage
    assert 0 < usage.prompt_tokens < 100
    assert 0 < usage.completion_tokens < 100


DAMAGED_HISTORY = [
    *HELLO,
    Message("assistant", " "),
    Message("user", "Anyone?"),
    Message("assistant", "", (ToolCall("0", "srv.look!", "{broken"),)),
    Message("tool", "No such tool", tool_call_id="0"),
    Message("assistant", "", (ToolCall("0", "", "[1]"),)),
    Message("user", "Go on"),
    Message("tool", "orphan", tool_call_id="9"),
]


def test_a_damaged_history_is_sent_in_a_form_that_providers_accept(ask, server):
    ask("Fine", messages=DAMAGED_HISTORY, tools=TOOLS)
    sent = server.requests[0].messages
    roles = ["system", "user", *["assistant", "tool"] * 2, "assistant", "user"]
    assert [m["role"] for m in sent] == roles
    calls = [sent[2]["tool_calls"][0], sent[4]["tool_calls"][0]]
    assert [c["function"] for c in calls] == [
        {"name": "srv_look_", "arguments": "{}"},
        {"name": "unnamed", "arguments": "{}"},
    ]
    assert sent[3]["tool_call_id"] == calls[0]["id"] != calls[1]["id"] == sent[5]["tool_call_id"]


def test_tool_history_becomes_text_when_no_tool_is_offered(ask, server):
    ask("Fine", messages=DAMAGED_HISTORY)
    sent = server.requests[0].messages
    assert [m["role"] for m in sent] == ["system", "user", *["assistant", "user"] * 2]
    assert "No such tool" in sent[3]["content"]
    assert not any("tool_calls" in m for m in sent)


def test_a_long_conversation_is_fitted_to_the_window(ask, server):
    messages = [*HELLO, Message("assistant", "old " * 5000), Message("user", "Now")]
    ask("Fine", messages=messages, model=replace(server.model, context=1000))
    assert [m["content"] for m in server.requests[0].messages] == [
        "Be brief.",
        f"{LEFT_OUT}\n\nNow",
    ]


def test_prices_and_windows_come_from_the_bundled_list():
    assert price(Model("openai/gpt-4o"), 10**6, 0) == price(Model("gpt-4o"), 10**6, 0) > 0
    assert 0 < price(Model("gpt-4o"), 10, 0, cached_tokens=10) < price(Model("gpt-4o"), 10, 0)
    assert price(Model("openai/unheard-of"), 1, 1) is None
    assert window_of(Model("openai/gpt-4o")) == 128_000
    assert window_of(Model("openai/gpt-4o", context=4000)) == 4000
    assert window_of(Model("openai/unheard-of")) == DEFAULT_WINDOW


def test_concurrent_calls_get_their_own_answers(server):
    together = threading.Barrier(16)

    def echo(prompt):
        together.wait(60)
        return call("look", at=prompt.last)

    def looked_at(text):
        reply = complete(server.model, [Message("user", text)])
        return json.loads(reply.tool_calls[0].arguments)["at"]

    server.script = echo
    texts = [str(number) for number in range(16)]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(looked_at, texts)) == texts


def test_a_script_that_ran_out_says_so(ask, server):
    server.queue("forgotten")
    server.reset()
    assert "script ran out" in str(failure(ask))


ISOLATED = """
import os, sys
from contextlib import suppress
from dataclasses import replace
from agents.llm import ModelError, complete
from agents.messages import Message
from agents.scripted import Answer, ScriptedModel

assert "litellm" not in sys.modules
strays = []
with ScriptedModel() as server:
    def refuse_strays(event, arguments):
        if event in ("socket.connect", "socket.getaddrinfo"):
            host, port = (arguments[1] if event == "socket.connect" else arguments)[:2]
            if f"//{host}:{port}/" not in server.url:
                strays.append((host, port))
                raise OSError("refused by the test")

    sys.addaudithook(refuse_strays)
    done = '{"message": {"role": "assistant", "content": "Hi"}, "model": "m", "done": true}'
    for name in ("openai/llama-3-8b", "anthropic/claude-haiku-4-5", "ollama_chat/q:4b", "ollama/r"):
        for answer in ("Hi", Answer(raw=done), Answer(status=500)):
            for on_text in (None, len):
                server.queue(answer)
                with suppress(ModelError):
                    model = replace(server.model, name=name)
                    complete(model, [Message("user", "Hi")], on_text=on_text)
assert len(server.requests) == 24, len(server.requests)
assert not strays, strays
assert "FROM_DOTENV" not in os.environ
"""


def test_litellm_loads_late_stays_quiet_and_reaches_only_the_model(tmp_path):
    (tmp_path / ".env").write_text("FROM_DOTENV=1\n")
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-c", ISOLATED]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.stderr, done.stdout, done.returncode) == ("", "", 0)


def test_a_long_prompt_has_its_own_price():
    model = Model("gemini/gemini-2.5-pro")
    assert price(model, 300_000, 1000) == pytest.approx(300_000 * 2.5e-6 + 1000 * 15e-6)
    assert price(model, 100_000, 1000) == pytest.approx(100_000 * 1.25e-6 + 1000 * 10e-6)
    assert price(Model("dashscope/qwen-flash"), 1000, 10) > 0


@pytest.mark.parametrize(
    "counts",
    [
        {"prompt_tokens_details": {"cached_tokens": 200, "cache_write_tokens": 700}},
        {"cache_read_input_tokens": 200, "cache_creation_input_tokens": 700},
    ],
    ids=["OpenAI's names", "Anthropic's names"],
)
def test_cache_reads_and_writes_have_their_own_prices(server, counts):
    choice = {"index": 0, "message": {"role": "assistant", "content": "Hi"}}
    usage = {"prompt_tokens": 1000, "completion_tokens": 10} | counts
    answer = {"id": "1", "choices": [choice | {"finish_reason": "stop"}], "usage": usage}
    server.queue(Answer(raw=json.dumps(answer)))
    reply = complete(replace(server.model, name="openai/claude-sonnet-4-5"), HELLO)
    assert reply.usage.cost == pytest.approx((100 * 3 + 200 * 0.3 + 700 * 3.75 + 10 * 15) / 1e6)


def test_tools_are_not_strict_unless_the_server_refuses_to_be_told(server):
    server.queue(Answer("Extra inputs are not permitted: function.strict", status=400), "Fine")
    assert complete(server.model, HELLO, tools=TOOLS).content == "Fine"
    sent = [prompt.body["tools"][0]["function"].get("strict") for prompt in server.requests]
    assert sent == [False, None]


def test_the_responses_api_is_told_that_tools_are_not_strict(server):
    server.queue(Answer("No.", status=401))
    with pytest.raises(ModelError):
        complete(replace(server.model, name="openai/responses/gpt-5.6"), HELLO, tools=TOOLS)
    assert server.requests[0].body["tools"][0]["strict"] is False


def test_collecting_a_finished_stream_sets_no_context_variable(server):
    """Python 3.11 can crash if a finalizer sets one in the middle of setting another."""
    server.queue("Hello.")
    request = {"model": "openai/any", "api_base": server.url, "api_key": "none", "stream": True}
    stream = library.load().completion(messages=[{"role": "user", "content": "Hi"}], **request)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in stream) == "Hello."
    context = contextvars.Context()
    context.run(stream.__del__)
    assert not context
