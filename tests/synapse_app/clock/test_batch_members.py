"""What happens to one event of a batch does not decide for the others."""

from dataclasses import replace

import pytest

from agents.scripted import Answer, call
from navi_project.operations import retention
from sessions_app.connections import connections
from sessions_app.errors import Conflict
from synapse_app import replay
from synapse_app.limits import budget, holds
from synapse_app.models import Batch, Delivery, UserSettings
from synapse_app.reactions import collected, event_records
from synapse_app.routing import content, rulebook
from synapse_app.targets import bots, targets
from tests import acts
from tests.servers.bot_api import update


@pytest.fixture(autouse=True)
def answers(model):
    model.script = lambda prompt: Answer("Done.", tokens=100)


@pytest.fixture
def bot(user, telegram):
    return bots.connect(
        workspace=user.workspace, token=telegram.token, allowed_chats=[8], owner_id=7
    )


def burst(target, texts, **rule):
    if not target.workspace.rules.exists():
        rulebook.create(workspace=target.workspace, action="route", wait_seconds=5, **rule)
    return [acts.react(target, {"text": text}) for text in texts]


def outcomes(events):
    acts.work(*events)
    return [(event.status, event.reason) for event in events]


def said(bot, chat, text):
    acts.post(bot, update(chat, text))
    acts.work(event := Delivery.objects.latest("id"))
    return event


def those(*events):
    return Delivery.objects.filter(pk__in=[event.pk for event in events])


@pytest.mark.parametrize("place", [0, 3])
@pytest.mark.parametrize("action", ["notify", "route"])
def test_a_deleted_bot_takes_only_its_own_event_out(user, target, bot, model, clock, place, action):
    task = "{payload.text}{payload.message.text}"
    rulebook.create(workspace=user.workspace, name="All", action=action, task=task, wait_seconds=5)
    events = [
        said(bot, 7, "unheard") if n == place else acts.react(target, {"text": f"kept{n}"})
        for n in range(6)
    ]
    assert Batch.objects.get().size == 6
    connections.delete(connection=bot.connection)
    clock.advance(seconds=6)
    acts.work(*events)

    assert outcomes([events.pop(place)]) == [("skipped", "chat_not_allowed")]
    assert {(event.status, event.batch.size) for event in events} == {("finished", 5)}
    [told] = acts.told(user) if action == "notify" else [each.last for each in model.requests]
    assert "unheard" not in told
    assert all(event.envelope["payload"]["text"] in told for event in events)


def test_a_disallowed_chat_leaves_a_digest_and_a_deleted_target_does_not(user, target, bot, clock):
    rulebook.create(workspace=user.workspace, name="All", action="notify", wait_seconds=5)
    events = [said(bot, 8, "Hi"), acts.react(target), said(bot, 7, "Hi"), said(bot, 8, "Hi")]
    connections.update(connection=bot.connection, config={"allowed_chats": []})
    targets.delete(target=target)
    clock.advance(seconds=6)
    assert [status for status, _ in outcomes(events)] == ["skipped", *["finished"] * 2, "skipped"]
    assert acts.told(user)[-1].startswith("All: 2 events")


def test_an_event_in_line_is_not_taken_past_the_gate(user, target, bot, model):
    rulebook.create(workspace=user.workspace, action="route", session_key="all", when_busy="queue")
    model.queue(acts.LATER)
    events = [acts.react(target), acts.react(target), said(bot, 7, "unheard")]
    connections.delete(connection=bot.connection)
    acts.skip_waits()
    assert [status for status, _ in outcomes(events)] == ["finished", "finished", "skipped"]


@pytest.mark.parametrize("place", [0, 1])
def test_an_event_that_navi_fails_on_fails_alone(target, clock, monkeypatch, place):
    def excerpt(envelope, limit):
        assert envelope["payload"]["text"] != "poison"
        return content.content_excerpt(envelope, limit)

    for reader in (collected, event_records):
        monkeypatch.setattr(reader, "content_excerpt", excerpt)
    events = burst(target, ["poison" if n == place else "fine" for n in range(3)])
    clock.advance(seconds=6)
    assert outcomes([events.pop(place)]) == [("failed", "internal_error")]
    assert outcomes(events) == [("finished", "")] * 2


@pytest.fixture(params=["budget", "loop"])
def held(request, user, target, clock):
    """A burst of four, and the limit that holds it."""
    limit = {"budget": {"daily_token_budget": 100}, "loop": {"loop_limit_runs": 1}}[request.param]
    acts.configure(user, **limit)
    for texts in (["spent"], ["t0", "t1", "t2", "t3"]):
        events = burst(target, texts, session_key="repo")
        clock.advance(seconds=6)
        acts.work(*events)
    assert holds.counts(user.workspace) == {request.param: 4}
    return events, request.param


@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize(("act", "ending"), [("discard", "discarded"), ("resume", "finished")])
def test_acting_on_one_of_a_held_burst_leaves_the_rest(
    held, user, model, client, place, act, ending
):
    events, reason = held
    chosen = events.pop(place)
    client.force_login(user)
    client.post(f"{chosen.get_absolute_url()}/{act}")
    assert outcomes([chosen])[0][0] == ending
    assert outcomes(events) == [("held", reason)] * 3

    assert holds.resume(workspace=user.workspace) == 3
    assert outcomes(events) == [("finished", "")] * 3
    assert len({event.run_id for event in events}) == 1
    assert [n for n in range(4) if f'"t{n}"' not in model.requests[-1].last] == [place]


def test_a_held_burst_is_discarded_with_its_true_count(held, user):
    assert holds.discard(workspace=user.workspace) == 4
    assert outcomes(held[0]) == [("discarded", "user_discarded")] * 4


def test_a_held_burst_goes_on_when_its_first_has_been_pruned(held, user):
    first, *rest = held[0]
    holds.discard(workspace=user.workspace, only=first)
    retention.prune(days=0)
    assert not those(first).exists()
    assert holds.resume(workspace=user.workspace) == 3
    assert outcomes(rest) == [("finished", "")] * 3


def test_a_held_burst_that_is_replayed_stays_one(held):
    events, _ = held
    assert replay.replay_all(deliveries=those(*events)).replayed == 4
    assert outcomes(events) == [("finished", "")] * 4
    assert len({event.run_id for event in events}) == 1


@pytest.mark.parametrize("held", ["budget"], indirect=True)
class TestTheBudget:
    def test_resuming_one_event_opens_no_new_budget(self, held, user, model):
        model.queue(replace(call("list_profiles"), tokens=100))
        holds.resume(workspace=user.workspace, only=held[0][1])
        assert outcomes([held[0][1]]) == [("finished", "")]
        assert budget.allowance(UserSettings.objects.get()) == 100
        assert len(acts.told(user)) == 1

    def test_one_event_does_not_pass_the_ceiling(self, held, user, model):
        acts.configure(user, token_ceiling=200)
        model.queue(replace(call("list_profiles"), tokens=100))
        holds.resume(workspace=user.workspace, only=held[0][1])
        assert outcomes([held[0][1]]) == [("held", "budget")]
        with pytest.raises(Conflict, match="ceiling"):
            holds.resume(workspace=user.workspace, only=held[0][0])

    def test_the_rest_go_on_at_midnight_without_their_first(self, held, user, clock):
        first, *rest = held[0]
        holds.discard(workspace=user.workspace, only=first)
        clock.advance(days=1)
        assert outcomes(rest) == [("finished", "")] * 3
        assert len({event.run_id for event in rest}) == 1


def test_a_replay_counts_all_that_go_on_with_a_failed_run(target, model, clock):
    model.queue(Answer(status=401))
    events = burst(target, "abc")
    clock.advance(seconds=6)
    assert outcomes(events) == [("failed", "model_failed")] * 3
    assert replay.replay_all(deliveries=those(events[1])).replayed == 3
    assert outcomes(events) == [("finished", "")] * 3


def test_a_burst_waits_for_an_approval_together(target, model, clock):
    model.queue(call("synapse_instructions", op="update", content="Be brief."))
    events = burst(target, "abc")
    clock.advance(seconds=6)
    assert outcomes(events) == [("waiting", "approval")] * 3
    acts.decide(target.workspace.approvals.get(), "deny")
    assert outcomes(events) == [("finished", "")] * 3


def test_the_agent_reads_each_event_whole_with_its_own_task(target, model, clock):
    texts = [f"{'word ' * 200}Do NOT send {n}" for n in range(10)]
    rulebook.create(
        workspace=target.workspace, action="route", wait_seconds=5, task="See {event_id}."
    )
    events = burst(target, texts)
    clock.advance(seconds=6)
    acts.work()
    [prompt] = model.requests
    assert all(text in prompt.last for text in texts)
    assert all(f"See {event.event_id}." in prompt.last for event in events)
    assert "lack of room" not in prompt.last


def test_the_agent_is_told_what_did_not_fit(target, model, clock, monkeypatch):
    monkeypatch.setattr(collected, "MOST_IN_SHORT", 2)
    burst(target, [f"{'word ' * 4000}end{n}" for n in range(7)])
    clock.advance(seconds=6)
    acts.work()
    turn = model.requests[0].last
    assert [n for n in range(7) if f"end{n}" in turn] == [5, 6]
    assert "2 of them are given only in short" in turn
    assert "the oldest 3 are left out" in turn


def test_a_digest_has_its_texts_whole_while_they_fit(user, target, clock):
    rulebook.create(
        workspace=user.workspace, action="notify", task="{payload.text}", wait_seconds=5
    )
    texts = [f"{'word ' * 100}end{n}" for n in range(3)]
    burst(target, texts)
    clock.advance(seconds=6)
    acts.work()
    assert all(text in acts.told(user)[0] for text in texts)
