from synapse_app.backtests import lifecycle, report
from synapse_app.limits import holds
from synapse_app.routing import rulebook
from tests import acts
from tests.factories import TargetFactory, UserFactory
from tests.rest import client_of, listed


def pushes(target, clock, count, *, apart):
    events = []
    for number in range(count):
        events.append(acts.react(target, {"commit": f"c{number}"}, event_type="push"))
        clock.advance(seconds=apart)
    return events


def test_a_burst_makes_one_run_and_each_event_keeps_its_receipt(target, model, clock):
    rulebook.create(workspace=target.workspace, action="route", session_key="repo", wait_seconds=5)
    model.queue("Done.")
    events = pushes(target, clock, 5, apart=1.5)
    assert {event.reason for event in events} == {"collecting"}
    clock.advance(seconds=5)
    acts.work(*events)
    [prompt] = model.requests
    assert all(f'"c{number}"' in prompt.last for number in range(5))
    assert {(event.status, event.run_id) for event in events} == {("finished", events[0].run_id)}


def test_a_steady_stream_does_not_starve(target, clock):
    rulebook.create(
        workspace=target.workspace, action="notify", wait_seconds=50, max_wait_seconds=100
    )
    pushes(target, clock, 5, apart=30)
    assert len(acts.told(target.workspace.person)) == 1


def test_a_digest_is_one_notification_with_no_model_and_can_be_released_early(target, clock):
    rulebook.create(
        workspace=target.workspace,
        name="Pushes",
        action="notify",
        task="{payload.commit}",
        collect_cron="0 8 29 2 *",
    )
    events = pushes(target, clock, 2, apart=1)
    api = client_of(target.workspace.person)
    [batch] = listed(api, "/synapse-batches")
    assert [api.post(f"/synapse-batches/{batch}/release").status_code for _ in range(2)] == [
        204,
        409,
    ]
    acts.work(*events)
    assert acts.told(target.workspace.person) == ["Pushes: 2 events\n- c0\n- c1"]
    assert all(event.sent_notifications for event in events)


def test_collected_events_are_held_and_discarded_together(target, model, clock):
    rulebook.create(workspace=target.workspace, action="route", wait_seconds=5)
    acts.configure(target.workspace.person, daily_token_budget=0)
    events = pushes(target, clock, 3, apart=1)
    clock.advance(seconds=5)
    acts.work()
    holds.discard(workspace=target.workspace)
    acts.work(*events)
    assert {event.status for event in events} == {"discarded"}


def test_a_backtest_shows_the_runs_saved(target, model, clock):
    rule = rulebook.create(workspace=target.workspace, action="route")
    model.script = lambda prompt: "Done."
    pushes(target, clock, 5, apart=1.5)
    backtest = lifecycle.create(
        workspace=target.workspace, rules=[{"id": rule.pk, "wait_seconds": 5}]
    )
    acts.work(backtest)
    assert report.of(backtest).runs_saved == 4


def test_a_rule_can_match_a_target_and_the_local_hour(user, target, clock):
    clock.set("2027-01-04T23:30Z")
    acts.configure(user, time_zone="Europe/Berlin")
    rule = {
        "action": "ignore",
        "target_id": target.pk,
        "condition": "navi.hour < `6` && navi.weekday == `2`",
    }
    assert client_of(user).post("/synapse-rules", rule).status_code == 201
    assert client_of(UserFactory()).post("/synapse-rules", rule).status_code == 400
    assert [
        acts.react(each).reason for each in (target, TargetFactory(workspace=user.workspace))
    ] == [
        "rule",
        "no_model",
    ]


def test_a_shortened_wait_counts_from_the_next_event(target, clock):
    rule = rulebook.create(workspace=target.workspace, action="notify", collect_cron="0 8 29 2 *")
    acts.react(target)
    rulebook.update(rule=rule, collect_cron="", wait_seconds=2)
    pushes(target, clock, 1, apart=3)
    acts.work()
    assert len(acts.told(target.workspace.person)) == 1
