"""`when_busy: queue`."""

from datetime import timedelta
from random import Random

import pytest
from django.utils import timezone

from agents.scripted import Answer, call, route, skip
from sessions_app.consent import approvals
from sessions_app.models import Message, Run, Session
from sessions_app.runs import lifecycle
from synapse_app.limits import holds
from synapse_app.models import Delivery, UserSettings
from synapse_app.replay import replay, replay_all
from tests import acts
from tests.acts import LATER
from tests.factories import RuleFactory, TargetFactory


@pytest.fixture(autouse=True)
def queueing(user):
    acts.configure(user, when_busy="queue")


def message(target, model, task, *then):
    model.queue(route(task=task, session_key="chat"), *then)
    return acts.react(target)


def records():
    return [record.content for record in Message.objects.filter(role="system")]


def test_events_that_waited_together_share_one_run_each_with_its_record(target, model):
    events = [message(target, model, "one", LATER)]
    events += [message(target, model, task) for task in ("two", "three")]
    assert [(event.status, event.reason) for event in events[1:]] == [("waiting", "busy")] * 2

    model.queue("First.", "Second and third.")
    acts.skip_waits()
    acts.work(*events)
    assert [event.status for event in events] == ["finished"] * 3
    assert events[0].run != events[1].run == events[2].run
    assert (records(), Session.objects.count()) == (["one", "two", "three"], 1)


def test_events_land_in_arrival_order_although_routed_out_of_order(target, model):
    model.queue(LATER)
    slow = acts.react(target)
    quick = message(target, model, "two")
    assert (quick.status, quick.reason) == ("waiting", "order")

    model.queue(route(task="one", session_key="chat"), "Both.")
    acts.skip_waits()
    acts.work(slow, quick)
    assert (records(), slow.run) == (["one", "two"], quick.run)


def test_an_event_waits_ten_seconds_for_an_earlier_one_and_no_longer(target, model):
    model.queue(LATER)
    acts.react(target)
    quick = message(target, model, "two", "Done.")
    now = timezone.now()
    then = now - timedelta(seconds=10)
    Delivery.objects.filter(pk=quick.pk).update(started_at=then, routed_at=then, due_at=now)
    acts.work(quick)
    assert quick.status == "finished"


def test_an_earlier_event_that_is_skipped_holds_nothing_up(target, model):
    model.queue(LATER)
    acts.react(target)
    quick = message(target, model, "two", skip(), "Done.")
    acts.skip_waits()
    acts.work(quick)
    assert quick.status == "finished"


def test_an_event_does_not_wait_for_another_targets(target, model):
    model.queue(LATER)
    acts.react(TargetFactory(workspace=target.workspace))
    assert message(target, model, "two", "Done.").status == "finished"


def test_no_event_waits_for_an_approval_and_the_approval_counts_them(target, model):
    first = message(target, model, "one", LATER)
    second = message(target, model, "two")
    model.queue(call("synapse_instructions", op="update", content="New"), "Done.")
    acts.skip_waits()
    acts.work(first, second)
    assert (first.reason, second.status) == ("approval", "finished")
    assert second.session != first.session
    assert approvals.with_newer_events(target.workspace.approvals.all()).get().newer_events == 1


def test_the_events_of_a_failed_run_are_replayed_together(target, model):
    message(target, model, "one", LATER)
    shared = [message(target, model, task) for task in ("two", "three")]
    model.queue("First.", Answer(status=401), "Second and third.")
    acts.skip_waits()
    acts.work(*shared)
    replay(delivery=shared[1])
    acts.work(*shared)
    assert [(event.status, event.attempt) for event in shared] == [("finished", 2)] * 2
    assert (records(), Run.objects.count()) == (["one", "two", "three"], 3)


def test_a_burst_too_big_for_the_window_takes_several_runs_and_none_is_dropped(
    target, model, settings
):
    settings.NAVI_MODEL_CONTEXT = 8192
    message(target, model, "first", LATER)
    for number in range(20):
        message(target, model, f"<{number}> " + "word " * 250)
    model.script = lambda prompt: "Done."
    acts.skip_waits()
    acts.work()
    seen = str([request.messages for request in model.requests if not request.is_dispatch])
    assert [number for number in range(20) if f"<{number}>" not in seen] == []
    assert 2 < Run.objects.count() < 10


def test_an_event_never_gets_the_profile_of_one_that_it_waited_with(admin_target, model):
    acts.configure(admin_target.workspace.person, when_busy="queue")
    message(admin_target, model, "one", LATER)
    plain = message(admin_target, model, "two")
    model.queue(route("sysadmin", session_key="chat"), "One.", "Two.", "Three.")
    privileged = acts.react(admin_target)
    acts.skip_waits()
    acts.work(plain, privileged)
    assert (plain.session, privileged.status) == (privileged.session, "finished")
    assert plain.run != privileged.run


def test_the_budget_holds_the_whole_line_and_lets_it_go_in_order(target, user, model):
    RuleFactory(
        workspace=user.workspace,
        action="route",
        profile_id="assistant",
        session_key="c",
        task="{payload.n}",
    )
    acts.configure(user, daily_token_budget=0)
    events = [acts.react(target, {"n": number}) for number in range(4)]
    assert holds.counts(user.workspace) == {"budget": 4}

    UserSettings.objects.update(daily_token_budget=10_000)
    model.queue("All four.")
    Delivery.objects.update(due_at=timezone.now())
    Delivery.objects.filter(pk=events[-1].pk).update(due_at=events[0].created_at)
    acts.work()
    assert (records(), Run.objects.get().status) == ([*"0123"], "finished")


@pytest.mark.parametrize("waiting", [3, 30])
def test_a_runs_end_wakes_only_the_head_of_the_line(target, model, waiting):
    first = message(target, model, "first", LATER)
    line = [message(target, model, str(number)) for number in range(waiting)]
    lifecycle.stop(session=first.session)
    assert list(Delivery.objects.exclude(due_at=None)) == line[:1]


def test_replaying_many_keeps_a_conversation_in_one_session_and_in_order(target, user, model):
    acts.configure(user, when_busy="new_session", reactions_enabled=False)
    RuleFactory(
        workspace=user.workspace,
        action="route",
        profile_id="assistant",
        session_key="c",
        task="{payload.n}",
    )
    for number in range(4):
        acts.react(target, {"n": number})
    acts.configure(user, reactions_enabled=True)
    replay_all(deliveries=Delivery.objects.all())
    model.queue(LATER)
    model.script = lambda prompt: "Done."
    acts.work()
    acts.skip_waits()
    acts.work()
    assert (records(), Session.objects.count()) == ([*"0123"], 1)


@pytest.mark.parametrize("seed", range(8))
def test_no_line_stalls_whatever_the_model_and_the_owner_do(target, user, model, seed):
    random = Random(seed)
    RuleFactory(
        workspace=user.workspace,
        action="route",
        profile_id="assistant",
        session_key="{payload.key}",
    )
    acts.configure(user, loop_limit_runs=4)
    model.script = lambda prompt: random.choice(["Done.", "Done.", LATER, Answer(status=400)])

    def send():
        acts.send(target, {"key": random.choice("ab")})

    def stop():
        for session in Session.objects.all()[:1]:
            lifecycle.stop(session=session)

    def replay_failed():
        replay_all(deliveries=Delivery.objects.filter(status="failed"))

    moves = [send, send, send, acts.work, acts.work, acts.skip_waits, stop, replay_failed]
    moves += [
        lambda: holds.resume(workspace=user.workspace),
        lambda: holds.discard(workspace=user.workspace),
    ]
    for _ in range(40):
        random.choice(moves)()

    model.script = lambda prompt: "Done."
    for _ in range(10):
        holds.resume(workspace=user.workspace)
        acts.skip_waits()
        acts.work()
    assert list(Delivery.objects.filter(ended_at=None).values_list("status", "reason")) == []
