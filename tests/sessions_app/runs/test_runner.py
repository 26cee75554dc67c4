"""Runs, seen through chat."""

import pytest

from agents.messages import ToolCall
from agents.scripted import Answer, call, route
from sessions_app.conversations import chat
from sessions_app.errors import Conflict, Forbidden
from sessions_app.models import Run, Session, User
from sessions_app.runs import lifecycle
from tests import acts

PAUSE = Answer(status=500)


def say(session, content="Hello"):
    chat.send(session=session, content=content)
    acts.work()
    return session.runs.latest("id")


@pytest.fixture
def session(user):
    return chat.create(workspace=user.workspace)


def test_a_chat_streams_and_records_each_calls_tokens(session, model):
    model.queue(Answer(calls=call("list_profiles").calls, tokens=(10, 2)), Answer("Hi", tokens=30))
    run = say(session, "How are you?")
    assert (run.status, run.model_calls, run.tokens) == ("finished", 2, 42)
    assert [m.role for m in session.messages.all()] == ["user", "assistant", "tool", "assistant"]
    assert session.messages.all()[1].metadata["usage"]["prompt_tokens"] == 10
    assert all(request.streamed for request in model.requests)
    assert "[Reaction session]" not in model.requests[0].system
    assert Session.objects.get().name == "How are you?"


def test_a_known_models_cost_is_recorded(session, model, settings):
    settings.NAVI_MODEL = "openai/gpt-4o-mini"
    model.queue(Answer("Hi", tokens=(1_000_000, 0)))
    assert (
        say(session).cost
        == session.workspace.daily_usage.get().cost
        == pytest.approx(0.15, abs=0.001)
    )


def test_several_calls_in_a_turn_each_get_a_result_and_errors_are_results(session, model):
    calls = [
        ToolCall("a", "notify", '{"message": "One"}'),
        ToolCall("b", "teleport", "{}"),
        ToolCall("c", "notify", '{"message": '),
        ToolCall("d", "notify", "[" * 5000),
        ToolCall("e", "notify", '{"message": "Two"}'),
    ]
    model.queue(Answer(calls=calls), "Done.")
    run = say(session)
    results = [m for m in model.requests[-1].messages if m["role"] == "tool"]
    assert [m["tool_call_id"] for m in results] == [*"abcde"]
    assert [m["content"].startswith("Error") for m in results] == [False, True, True, True, False]
    assert (run.status, run.had_errors) == ("finished", True)


def test_a_run_fails_after_25_model_calls_and_says_why(session, model):
    model.script = lambda prompt: call("list_profiles")
    run = say(session)
    assert (run.status, run.reason, len(model.requests)) == ("failed", "step_limit", 25)
    assert "25 model calls" in run.detail


def test_a_run_fails_after_15_minutes_of_work_and_says_why(session, model):
    model.queue(PAUSE)
    run = say(session)
    Run.objects.update(seconds_worked=15 * 60)
    acts.skip_waits()
    acts.work(run)
    assert (run.status, run.reason) == ("failed", "time_limit")
    assert "15 minutes" in run.detail


def test_a_cut_stream_is_retried_and_leaves_no_half_reply(session, model):
    model.queue(Answer("Half of a long reply", cut=True), "The whole reply.")
    say(session)
    acts.skip_waits()
    acts.work()
    assert [m.content for m in session.messages.all()] == ["Hello", "The whole reply."]


def test_a_long_conversation_is_fitted_to_the_window_with_calls_and_results_paired(
    session, model, settings
):
    settings.NAVI_MODEL_CONTEXT = 6000
    model.script = lambda prompt: (
        Answer("No summary today.", status=400)
        if not prompt.tool_names
        else "Done."
        if prompt.messages[-1]["role"] == "tool"
        else call("list_profiles")
    )
    for number in range(12):
        say(session, f"Turn {number}. " + "word " * 600)
    sent = model.requests[-1].messages
    asked = [c["id"] for m in sent for c in m.get("tool_calls", ())]
    assert asked == [m["tool_call_id"] for m in sent if m["role"] == "tool"] != []
    assert "Turn 11." in str(sent)
    assert "Turn 0." not in str(sent)


def test_a_session_has_one_run_at_a_time_until_it_is_stopped(session, model):
    model.queue(PAUSE, "Hi")
    run = say(session)
    with pytest.raises(Conflict):
        say(session)
    assert lifecycle.stop(session=session)
    assert say(session).status == "finished"
    run.refresh_from_db()
    assert (run.status, run.due_at) == ("stopped", None)


def test_deleting_a_session_ends_its_reaction_first(target, model):
    model.queue(route(), PAUSE)
    delivery = acts.react(target)
    chat.delete(session=delivery.session)
    acts.skip_waits()
    acts.work(delivery)
    assert (delivery.status, delivery.reason, delivery.session) == (
        "failed",
        "session_deleted",
        None,
    )


def test_the_agent_remembers_a_reaction_when_its_owner_answers_there(target, model):
    model.queue(route(), "I watered them.", "This morning.")
    delivery = acts.react(target, {"plant": "fern"})
    say(delivery.session, "When?")
    assert "fern" in str(model.requests[-1].messages)
    assert "I watered them." in str(model.requests[-1].messages)


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"role": "user"}, "profile_forbidden"), ({"is_active": False}, "account_inactive")],
)
def test_an_account_that_loses_its_rights_loses_its_runs_tools(admin, model, change, reason):
    model.queue(PAUSE, call("notify", message="Too late"))
    run = say(chat.create(workspace=admin.workspace, profile_id="sysadmin"))
    User.objects.update(**change)
    acts.skip_waits()
    acts.work(run)
    assert (run.status, run.reason) == ("failed", reason)
    assert not admin.workspace.notifications.exists()


def test_a_regular_user_can_neither_open_nor_write_in_an_admin_only_session(user):
    with pytest.raises(Forbidden):
        chat.create(workspace=user.workspace, profile_id="secretary")
    with pytest.raises(Forbidden):
        say(user.workspace.sessions.create(profile_id="secretary"))
