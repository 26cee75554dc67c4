import pytest

from agents.scripted import Answer
from sessions_app.accounts import usage
from sessions_app.errors import Conflict
from sessions_app.queue import jobs, leases
from synapse_app.backtests import lifecycle, pins, report, work
from synapse_app.models import Backtest, Delivery
from synapse_app.preferences import user_settings
from synapse_app.routing import rulebook
from tests import acts
from tests.synapse_app.backtests.scenes import effects

DRAFT = {"dispatcher_instructions": "skip ping"}


def tried(user, **draft):
    backtest = lifecycle.create(workspace=user.workspace, **draft)
    acts.work(backtest)
    return backtest


def changes(backtest):
    assert backtest.status == "finished"
    return {change.case.event_id: change.aspects for change in report.of(backtest).changes}


def one_step(backtest):
    jobs.perform(leases.claim(work.queue, holder="test"))
    backtest.refresh_from_db()


@pytest.fixture
def history(model, target):
    """Two messages of one chat and a ping, all reacted to."""
    events = [
        acts.react(target, {"chat": "a"}, event_id="one"),
        acts.react(target, {"chat": "a"}, event_id="two"),
        acts.react(target, event_id="ping", event_type="ping"),
    ]
    model.requests.clear()
    return events


def test_only_what_would_change_is_reported_and_nothing_is_done(model, user, history, hub):
    acts.configure(user, push_target="app_synapse", completion_notify="always")
    before, spent = effects(), usage.spent_today(user.workspace).unattended_tokens
    backtest = tried(user, **DRAFT)
    assert changes(backtest) == {"ping": ["action"]}
    assert effects() == before
    assert hub.events == []
    assert [prompt.is_dispatch for prompt in model.requests] == [True] * 3
    assert (backtest.calls, backtest.done, backtest.total) == (3, 3, 3)
    assert usage.spent_today(user.workspace).unattended_tokens - spent == backtest.tokens > 0


def test_limit_takes_the_newest_events(user, history):
    assert [case.event_id for case in tried(user, limit=2).cases.all()] == ["two", "ping"]


def test_the_estimate_comes_before_any_model_call(model, user, history):
    backtest = tried(user, estimate_only=True, **DRAFT)
    assert (backtest.status, backtest.estimated_calls, model.requests) == ("estimated", 3, [])
    assert backtest.estimated_cost is None
    lifecycle.start(backtest=backtest)
    acts.work(backtest)
    assert backtest.status == "finished"
    assert backtest.tokens <= backtest.estimated_tokens < 1.5 * backtest.tokens


def test_a_model_with_a_list_price_gets_a_price(settings, user, history):
    settings.NAVI_DISPATCHER_MODEL = "openai/gpt-4o-mini"
    assert 0 < tried(user, estimate_only=True, **DRAFT).estimated_cost < 0.01


def test_starting_during_the_estimate_is_not_lost(user, history):
    backtest = lifecycle.create(workspace=user.workspace, estimate_only=True, **DRAFT)
    lease = leases.claim(work.queue, holder="test")
    lifecycle.start(backtest=backtest)
    jobs.perform(lease)
    acts.work(backtest)
    assert backtest.status == "finished"


def test_draft_rules_cost_nothing_where_receipts_tell_the_rest(model, user, history):
    backtest = tried(user, rules=[{"event_type": "ping", "action": "notify"}], estimate_only=True)
    assert changes(backtest) == {"ping": ["action"]}
    assert model.requests == []


def test_draft_rules_are_tried_with_no_model(user, target):
    for number in range(work.CASES_PLANNED_A_STEP + 5):
        acts.send(target, event_id=number, event_type="todo" if number else "ping")
    backtest = tried(user, rules=[{"event_type": "ping", "action": "ignore"}])
    assert changes(backtest) == {"0": ["action"]}
    with pytest.raises(Conflict, match="needs a model"):
        lifecycle.create(workspace=user.workspace, **DRAFT)


def test_an_edit_saved_since_the_events_is_not_blamed_on_the_draft(model, user, history):
    acts.configure(user, **DRAFT)
    assert changes(tried(user, dispatcher_instructions="skip ping\nBe brief.")) == {}
    assert len(model.requests) == 6


def test_a_rule_added_since_the_events_is_not_blamed_on_the_draft(user, history):
    rulebook.create(workspace=user.workspace, event_type="ping", action="ignore")
    assert changes(tried(user, instructions="Be brief.")) == {}


def test_the_profile_is_compared_after_the_policy(model, target, admin_target):
    for each in (target, admin_target):
        acts.react(each, event_id="e")
    draft = {"dispatcher_instructions": "profile sysadmin"}
    assert changes(tried(target.workspace.person, **draft)) == {}
    assert changes(tried(admin_target.workspace.person, **draft)) == {"e": ["profile"]}


@pytest.mark.parametrize(
    ("before", "after", "moved"),
    [
        ("aab", "xxy", {}),
        ("aa-", "aaz", {}),
        ("aaa", "xxy", {"2": (2, 0)}),
        ("aab", "xxx", {"2": (0, 2)}),
        ("aaabb", "aabbb", {"2": (2, 2)}),
        ("aa", "a-", {"1": (1, 0)}),
    ],
)
def test_groupings_are_compared_and_not_spellings(model, user, target, before, after, moved):
    for number, keys in enumerate(zip(before, after, strict=True)):
        old, new = (key.strip("-") or None for key in keys)
        acts.react(target, {"chat": old, "topic": new}, event_id=number)
    found = report.of(tried(user, dispatcher_instructions="key topic"))
    assert {c.case.event_id: (c.leaves, c.joins) for c in found.changes} == moved


def test_the_dispatcher_sees_the_keys_that_the_draft_gave_so_far(model, user, target):
    for topic in ("481", "482"):
        acts.react(target, {"chat": "old", "topic": topic, "follows": "481"})
    tried(user, dispatcher_instructions="key topic")
    assert '[Recent conversation keys]\n["481"]' in model.requests[-1].last


def test_a_spent_budget_holds_it_before_the_next_call(model, user, history):
    acts.configure(user, daily_token_budget=usage.spent_today(user.workspace).unattended_tokens + 1)
    before = effects()
    backtest = tried(user, **DRAFT)
    assert (backtest.status, backtest.done, len(model.requests)) == ("held", 1, 1)
    assert "budget" in backtest.detail
    assert effects() == before
    acts.configure(user, daily_token_budget=10**6)
    acts.skip_waits()
    acts.work(backtest)
    assert (backtest.status, backtest.detail, len(model.requests)) == ("finished", "", 3)


def test_a_transient_model_error_is_retried(model, user, history):
    model.queue(Answer("Overloaded", status=503))
    backtest = tried(user, **DRAFT)
    assert (backtest.status, backtest.holder) == ("running", "")
    assert "Overloaded" in backtest.detail
    acts.skip_waits()
    acts.work(backtest)
    assert changes(backtest) == {"ping": ["action"]}


def test_a_model_that_stays_down_fails_it(settings, model, user, history):
    settings.NAVI_RETRY_SECONDS = 0
    pins.pin(delivery=history[0], action="react")
    model.queue(Answer("Overloaded", status=503))
    backtest = tried(user, **DRAFT)
    assert backtest.status == "failed"
    assert report.of(backtest).pin_summary == "Could not check 1 of 1 pinned case."


@pytest.mark.parametrize("answer", [Answer("Refused", status=400), "No idea."])
def test_an_unusable_answer_spoils_only_its_own_case(model, user, history, answer):
    model.queue(answer)
    backtest = tried(user, **DRAFT)
    assert changes(backtest) == {"ping": ["action"]}
    assert [each.case.event_id for each in report.of(backtest).uncompared] == ["one"]


def test_it_goes_on_after_a_crash_and_the_old_holder_is_fenced_out(model, user, history):
    backtest = lifecycle.create(workspace=user.workspace, **DRAFT)
    one_step(backtest)
    one_step(backtest)
    assert (backtest.done, backtest.holder) == (1, "")
    frozen = leases.claim(work.queue, holder="frozen")
    acts.skip_waits()
    one_step(backtest)
    jobs.perform(frozen)
    acts.work(backtest)
    assert (backtest.calls, changes(backtest)) == (3, {"ping": ["action"]})


def test_cancelling_stops_it_and_the_call_in_flight_is_still_counted(model, user, history):
    backtest = lifecycle.create(workspace=user.workspace, **DRAFT)
    one_step(backtest)
    spent = usage.spent_today(user.workspace).unattended_tokens
    lease = leases.claim(work.queue, holder="test")
    lifecycle.cancel(backtest=backtest)
    jobs.perform(lease)
    acts.work(backtest)
    assert (backtest.status, backtest.done, len(model.requests)) == ("cancelled", 0, 1)
    assert usage.spent_today(user.workspace).unattended_tokens > spent


def test_an_event_pruned_meanwhile_is_left_out(user, history):
    backtest = tried(user, estimate_only=True, **DRAFT)
    Delivery.objects.filter(event_id="ping").delete()
    lifecycle.start(backtest=backtest)
    acts.work(backtest)
    assert (changes(backtest), report.of(backtest).compared) == ({}, 2)


def test_saving_puts_all_of_the_draft_in_force(model, user):
    kept, _ = (
        rulebook.create(workspace=user.workspace, action="ignore", name=name) for name in "ab"
    )
    rules = [{"action": "notify", "name": "new"}, {"id": kept.pk, "event_type": "ping"}]
    lifecycle.save_draft(by=user, backtest=tried(user, rules=rules, reason="Less noise", **DRAFT))
    assert [(r.position, r.name, r.event_type) for r in user.workspace.rules.all()] == [
        (0, "new", "*"),
        (1, "a", "ping"),
    ]
    version = user.workspace.instruction_versions.get()
    assert (version.content, version.reason) == ("skip ping", "Less noise")


def test_a_stale_draft_saves_nothing_unless_it_is_to_overwrite(model, user):
    backtest = tried(user, rules=[{"action": "ignore"}], instructions="", **DRAFT)
    acts.configure(user, dispatcher_instructions="Newer.", instructions="Also newer.")
    with pytest.raises(Conflict):
        lifecycle.save_draft(by=user, backtest=backtest)
    assert not user.workspace.rules.exists()
    lifecycle.save_draft(by=user, backtest=backtest, overwrite=True)
    saved = user_settings.of(user.workspace)
    assert (saved.dispatcher_instructions, saved.instructions) == ("skip ping", "Also newer.")


def test_draft_rules_do_not_replace_rules_changed_since(user):
    backtest = tried(user, rules=[{"action": "ignore"}])
    rulebook.create(workspace=user.workspace, action="notify")
    with pytest.raises(Conflict):
        lifecycle.save_draft(by=user, backtest=backtest)


def test_backtests_under_way_and_old_ones_are_limited(user):
    for _ in range(lifecycle.KEPT + 1):
        tried(user)
    assert Backtest.objects.count() == lifecycle.KEPT
    for _ in range(lifecycle.MAX_ACTIVE):
        lifecycle.create(workspace=user.workspace)
    with pytest.raises(Conflict, match="limit"):
        lifecycle.create(workspace=user.workspace)
