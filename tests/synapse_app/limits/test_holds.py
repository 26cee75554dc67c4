"""The token budget and the loop breaker hold events, and never drop them."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from agents.scripted import Answer, call, route
from sessions_app.conversations import chat
from sessions_app.errors import Conflict, Refusal
from sessions_app.models import DailyUsage, Run
from synapse_app.limits import budget, holds
from tests import acts
from tests.factories import RuleFactory


@pytest.fixture(autouse=True)
def costly(model):
    """Each model call costs 100 tokens."""
    model.script = lambda prompt: replace(
        route(session_key="chat") if prompt.is_dispatch else Answer("Done."), tokens=100
    )


@pytest.fixture
def over_budget(target):
    """One event finished, one held before its run's model call, one before the dispatcher's."""
    acts.configure(target.workspace.person, daily_token_budget=300)
    return [acts.react(target) for _ in range(3)]


def outcomes(deliveries):
    acts.work(*deliveries)
    return [(delivery.status, delivery.reason) for delivery in deliveries]


def test_the_budget_is_checked_before_every_model_call_and_told_once(over_budget, user, model):
    assert outcomes(over_budget) == [("finished", ""), ("held", "budget"), ("held", "budget")]
    assert len(model.requests) == 3
    assert "budget" in user.workspace.notifications.get().message
    assert holds.counts(user.workspace) == {"budget": 2}


def test_a_new_day_resumes_what_the_budget_held(over_budget):
    assert (
        over_budget[1].run.due_at
        == over_budget[2].due_at
        == budget.tomorrow(over_budget[2].workspace)
    )
    DailyUsage.objects.update(day=timezone.localdate() - timedelta(days=1))
    acts.skip_waits()
    assert outcomes(over_budget) == [("finished", "")] * 3


def test_resuming_allows_one_more_budgets_worth(over_budget, user, target):
    assert holds.resume(workspace=user.workspace, reason="budget") == 2
    assert outcomes(over_budget) == [("finished", "")] * 3
    assert acts.react(target).reason == "budget"
    assert user.workspace.notifications.count() == 2


def test_raising_the_budget_resumes_what_it_held(
    over_budget, user, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        acts.configure(user, daily_token_budget=10_000)
    assert outcomes(over_budget) == [("finished", "")] * 3


def test_a_user_cannot_pass_the_ceiling_of_staff(over_budget, user):
    acts.configure(user, token_ceiling=300)
    with pytest.raises(Conflict, match="ceiling"):
        holds.resume(workspace=user.workspace)
    with pytest.raises(Refusal, match="ceiling"):
        acts.configure(user, daily_token_budget=301)


def test_discarding_ends_held_events_and_their_runs(over_budget, user):
    assert holds.discard(workspace=user.workspace) == 2
    assert outcomes(over_budget)[1:] == [("discarded", "user_discarded")] * 2
    assert not Run.objects.filter(ended_at=None).exists()


def test_chat_is_outside_the_budget(over_budget, user):
    session = chat.create(workspace=user.workspace)
    chat.send(session=session, content="Hello")
    acts.work()
    assert session.messages.last().content == "Done."
    assert (DailyUsage.objects.get().tokens, DailyUsage.objects.get().unattended_tokens) == (
        400,
        300,
    )


def test_the_breaker_holds_a_conversations_31st_run_and_tells_once(target, user, model):
    events = [acts.react(target) for _ in range(32)]
    assert outcomes(events) == [("finished", "")] * 30 + [("held", "loop")] * 2
    assert "chat" in user.workspace.notifications.get().message
    model.queue(route(session_key="another"))
    assert acts.react(target).status == "finished"


def test_runs_before_the_window_do_not_count(target, user):
    acts.configure(user, loop_limit_runs=1)
    acts.react(target)
    Run.objects.update(created_at=F("created_at") - timedelta(minutes=10))
    assert acts.react(target).status == "finished"


def test_resuming_lets_the_held_events_through_and_arms_the_breaker_again(target, user, model):
    acts.configure(user, loop_limit_runs=1)
    events = [acts.react(target) for _ in range(3)]
    holds.resume(workspace=user.workspace, reason="loop")
    assert outcomes(events) == [("finished", "")] * 3
    assert sum(request.is_dispatch for request in model.requests) == 3
    assert [acts.react(target).reason for _ in range(2)] == ["", "loop"]
    assert user.workspace.notifications.count() == 2


def test_raising_the_loop_limit_releases_what_the_breaker_held(
    target, user, django_capture_on_commit_callbacks
):
    acts.configure(user, loop_limit_runs=4)
    events = [acts.react(target) for _ in range(6)]
    assert "started 4 runs" in user.workspace.notifications.get().message
    with django_capture_on_commit_callbacks(execute=True):
        acts.configure(user, loop_limit_runs=100)
    assert outcomes(events) == [("finished", "")] * 6
    assert user.workspace.notifications.count() == 1


def test_resetting_one_conversations_breaker_leaves_anothers_count(target, user, model):
    def react(key):
        model.queue(route(session_key=key))
        return acts.react(target)

    acts.configure(user, loop_limit_runs=1)
    _, held, _ = react("one"), react("one"), react("two")
    holds.resume(workspace=user.workspace, only=held)
    acts.work()
    assert react("two").reason == "loop"


@pytest.fixture
def four_held(target, user):
    RuleFactory(
        workspace=user.workspace, action="route", profile_id="assistant", session_key="chat"
    )
    acts.configure(user, when_busy="queue", daily_token_budget=100)
    acts.react(target)
    return [acts.react(target) for _ in range(4)]


@pytest.mark.parametrize(
    ("act", "ending"),
    [(holds.resume, ("finished", "")), (holds.discard, ("discarded", "user_discarded"))],
)
def test_acting_on_one_held_message_leaves_the_others_held(four_held, user, act, ending):
    assert act(workspace=user.workspace, only=four_held[1]) == 1
    held = ("held", "budget")
    assert outcomes(four_held) == [held, ending, held, held]


@pytest.mark.parametrize("act", [holds.resume, holds.discard])
def test_one_of_several_events_in_a_held_run_needs_a_confirmation(four_held, user, model, act):
    model.queue(replace(call("list_profiles"), tokens=100))
    holds.resume(workspace=user.workspace)
    assert outcomes(four_held) == [("held", "budget")] * 4
    with pytest.raises(Conflict, match="3 other events"):
        act(workspace=user.workspace, only=four_held[0])
    assert act(workspace=user.workspace, only=four_held[0], confirm=True) == 4


def test_resume_refuses_where_it_could_add_no_budget(over_budget, user):
    acts.configure(user, daily_token_budget=0)
    with pytest.raises(Conflict, match="budget is 0"):
        holds.resume(workspace=user.workspace)


def test_resume_refuses_while_reactions_are_off(over_budget, user):
    acts.configure(user, reactions_enabled=False)
    with pytest.raises(Conflict, match="Reactions are off"):
        holds.resume(workspace=user.workspace)


def test_the_ceiling_of_staff_covers_chat(user, model):
    acts.configure(user, token_ceiling=0)
    acts.results_of(model, user)
    assert (Run.objects.get().reason, model.requests) == ("budget", [])


def test_a_discarded_events_task_is_not_handed_to_the_next_run(over_budget, user, target, model):
    holds.discard(workspace=user.workspace)
    acts.configure(user, daily_token_budget=10_000)
    acts.react(target)
    assert "leave its task undone" in model.requests[-1].messages[-2]["content"]


def test_switching_reactions_off_also_ends_those_that_wait(over_budget, user, model):
    acts.configure(user, reactions_enabled=False)
    acts.skip_waits()
    assert outcomes(over_budget)[1:] == [("discarded", "reactions_disabled")] * 2
    assert len(model.requests) == 3
