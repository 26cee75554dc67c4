import pytest
from django.utils import timezone

from sessions_app.queue import uptime
from synapse_app.clock import expectations
from synapse_app.models import Delivery, Expectation
from tests import acts
from tests.factories import RuleFactory, TargetFactory
from tests.rest import client_of


@pytest.fixture
def expect(user, clock):
    clock.set("2027-01-04T00:00Z")

    def expect(**fields):
        answer = client_of(user).post(
            "/synapse-expectations", {"name": "Backup", "event_type": "backup.*"} | fields
        )
        assert answer.status_code == 201, answer.data
        return Expectation.objects.get()

    RuleFactory(workspace=user.workspace, action="ignore")
    return expect


def own_events():
    return [d.event_type for d in Delivery.objects.filter(target__scheme="clock").order_by("id")]


def arrive(target, **fields):
    acts.react(target, **{"event_type": "backup.done"} | fields)
    expectations.ArrivalWatch()()
    acts.work()


def test_silence_is_told_once_and_so_is_the_recovery(expect, target, clock):
    expectation = expect(cron="0 6 * * *", grace_seconds=1800)
    clock.set("2027-01-04T06:29Z")
    acts.work()
    assert own_events() == []
    for _ in range(2):
        clock.advance(days=1)
        acts.work()
    arrive(target, event_type="other")
    assert own_events() == ["expectation.missed"]
    arrive(target)
    arrive(target)
    assert own_events() == ["expectation.missed", "expectation.recovered"]
    assert acts.told(expectation.workspace.person) == [
        "“Backup” did not come by Monday 2027-01-04 06:30 (UTC). "
        "None has come since you began to expect it.",
        "“Backup” has come again.",
    ]


def test_a_miss_and_a_recovery_are_not_titled_like_the_event_itself(expect, target, clock, user):
    expect(every_seconds=60)
    clock.advance(minutes=2)
    acts.work()
    arrive(target)
    listed = client_of(user).get("/synapse-deliveries").data["results"]
    titles = ["Came again: Backup", "backup.done", "Missed: Backup"]
    assert [event["title"] for event in listed] == titles


def test_an_event_counts_from_its_arrival_however_late_a_worker_comes(expect, target, clock):
    expectation = expect(cron="0 6 * * *", condition="payload.ok")
    clock.advance(hours=3)
    acts.send(target, {"ok": True}, event_type="backup.done")
    clock.advance(hours=10)
    acts.work(expectation)
    assert (own_events(), expectation.state) == ([], "ok")
    assert expectation.deadline.isoformat() == "2027-01-05T06:00:00+00:00"


def test_an_event_from_before_it_was_made_counts_for_the_next_cron_time(expect, target, clock):
    arrive(target)
    clock.advance(hours=2)
    expect(cron="0 6 * * *")
    clock.advance(hours=5)
    acts.work()
    assert own_events() == []


def test_the_receipt_says_that_navi_was_down(expect, clock):
    expect(every_seconds=3600)
    uptime.beat()
    clock.advance(hours=2, seconds=5)
    uptime.beat()
    acts.work()
    assert "navi itself was down for 2 hours" in Delivery.objects.get().understood


def test_a_receipt_offers_the_usual_interval(client, target, clock):
    for _ in range(3):
        clock.advance(hours=6)
        event = acts.send(target, event_type="backup.done")
    client.force_login(target.workspace.person)
    form = client.get("/app/upcoming/expectations/new", {"delivery": event.pk}).context["form"]
    assert (form["every_seconds"].value(), form["target_id"].value()) == ("360", target.pk)


@pytest.mark.parametrize(
    "fields", [{"every_seconds": 59}, {}, {"every_seconds": 60, "condition": "a =="}]
)
def test_bad_input_is_refused(user, fields):
    assert client_of(user).post("/synapse-expectations", {"name": "x"} | fields).status_code == 400


def test_the_event_that_recovers_counts_for_the_coming_time(expect, target, clock):
    expect(cron="0 6 * * *")
    clock.set("2027-01-05T02:00Z")
    acts.work()
    arrive(target)
    clock.advance(hours=6)
    acts.work()
    assert own_events() == ["expectation.missed", "expectation.recovered"]


def test_a_burst_wakes_only_its_own_expectations_in_a_fixed_number_of_queries(
    user, admin, target, django_assert_num_queries
):
    def waiting(name, owner=user, **fields):
        fields = {"event_type": "backup.*", "every_seconds": 3600} | fields
        expectations.create(workspace=owner.workspace, name=name, **fields)

    senders = TargetFactory.create_batch(10, workspace=user.workspace)
    waiting("any target")
    waiting("its target", target_id=senders[3].pk)
    waiting("a silent target", target_id=target.pk)
    waiting("another type", event_type="disk.*")
    waiting("another user", owner=admin)
    acts.work()
    for sender in senders:
        acts.send(sender, event_type="backup.done")
    with django_assert_num_queries(4):
        expectations.ArrivalWatch()()
    woken = Expectation.objects.filter(due_at__lte=timezone.now())
    assert {each.name for each in woken} == {"any target", "its target"}


@pytest.mark.parametrize("when", [{"every_seconds": 3600}, {"cron": "0 * * * *"}])
@pytest.mark.parametrize(
    "edits", [[{"grace_seconds": 60}], [{"is_active": False}, {"is_active": True}]]
)
def test_one_that_is_edited_or_resumed_while_missed_warns_again(expect, target, clock, when, edits):
    expectation = expect(**when)
    for _ in range(2):
        clock.advance(hours=2)
        acts.work()
        for edit in edits:
            path = f"/synapse-expectations/{expectation.pk}"
            client_of(target.workspace.person).patch(path, edit, format="json")

    arrive(target)

    assert own_events() == ["expectation.missed", "expectation.missed", "expectation.recovered"]


@pytest.mark.parametrize("is_noticed", [True, False], ids=["missed", "no worker ran"])
def test_late_events_do_not_count_for_the_next_time(expect, target, clock, is_noticed):
    expectation = expect(cron="0 6 * * *", grace_seconds=600)
    for day in ("04", "05"):
        clock.set(f"2027-01-{day}T07:00Z")
        if is_noticed:
            acts.work()
        for _ in range(2):
            clock.advance(minutes=5)
            arrive(target)

    clock.set("2027-01-06T06:11Z")
    acts.work()

    assert (
        "did not come by Wednesday 2027-01-06 06:10" in acts.told(expectation.workspace.person)[-1]
    )


def test_a_sender_that_is_always_early_is_not_taken_for_late(expect, target, clock):
    clock.set("2027-01-04T12:00Z")
    expect(cron="0 6 * * *")
    for day in ("04", "06", "07"):
        clock.set(f"2027-01-{day}T17:00Z")
        acts.work()
        arrive(target)

    assert own_events() == ["expectation.missed", "expectation.recovered"]
