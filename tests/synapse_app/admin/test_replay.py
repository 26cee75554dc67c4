import pytest
from django.contrib.auth.models import Permission

from agents.scripted import Answer, call, route, skip
from synapse_app.models import Delivery, OutboxEvent
from tests import acts, admin_site
from tests.admin_site import url


@pytest.fixture
def root(db):
    return admin_site.superuser()


def attempts():
    return list(Delivery.objects.order_by("id").values_list("attempt", flat=True))


def test_deliveries_are_filtered_by_outcome_and_found_by_event_id(root, model, target):
    model.queue(skip())
    skipped, waiting = acts.react(target), acts.send(target)

    def listed(**query):
        return list(root.get(url(Delivery, "changelist"), query).context["cl"].result_list)

    assert listed(status__exact="skipped") == listed(reason__exact="dispatcher_skip") == [skipped]
    assert listed(q=waiting.event_id) == [waiting]
    assert listed(created_at__gte="2020-01-01 00:00:00+00:00") == [waiting, skipped]


def test_replay_asks_only_about_events_whose_tools_ran(root, model, target):
    model.queue(skip("Too dull."), route(), call("notify", message="Hi."), "Done.")
    skipped, acted, unfinished = acts.react(target), acts.react(target), acts.send(target)
    question = root.act("replay", skipped, acted, unfinished)
    assert question.context["deliveries"] == [acted]
    assert "Not replayed: 1. The delivery is still accepted." in question.text
    assert attempts() == [2, 1, 1]

    root.submit(question, confirm="Yes")
    assert attempts() == [2, 2, 1]
    assert "Too dull." in root.get(url(skipped)).text
    assert "Replayed." in root.get(url(acted, "history")).text


def test_a_failed_run_goes_on_unasked_but_starts_over_only_if_confirmed(root, model, target):
    model.queue(route(), call("notify", message="Hi."), Answer("No.", status=401))
    failed = acts.react(target)
    assert root.act("replay_from_start", failed).context["deliveries"] == [failed]
    assert 'value="Replay"' in root.get(url(failed)).text

    root.act("replay", failed)
    model.queue("Done.")
    acts.work(failed)
    assert failed.status == "finished"
    assert target.workspace.notifications.filter(message="Hi.").count() == 1


@pytest.mark.parametrize(("verb", "attempt"), [("view", 1), ("change", 2)])
def test_staff_need_the_change_permission_to_replay(model, target, verb, attempt):
    member = admin_site.staff()
    member.user.user_permissions.add(Permission.objects.get(codename=f"{verb}_delivery"))
    model.queue(skip())
    member.act("replay", acts.react(target))
    assert attempts() == [attempt]


def test_retry_sends_only_failed_events_and_under_their_old_keys(root, model, target, hub):
    model.queue(route(), "Done.", route(), "Done.")
    acts.react(target)
    hub.status = 403
    acts.react(target)
    delivered, failed = OutboxEvent.objects.order_by("id")
    hub.status = 200
    assert "Queued again: 1." in root.act("retry", delivered, failed).text
    acts.work(failed)
    assert failed.status == "delivered"
    assert [event["dedup_key"] for event in hub.events] == [delivered.dedup_key, failed.dedup_key]


def test_retry_without_a_source_key_says_what_to_set(root, user):
    event = OutboxEvent.objects.create(
        workspace=user.workspace, transport="hub", payload={}, status="failed"
    )
    assert "Set SYNAPSE_SOURCE_URL" in root.act("retry", event).text
    assert OutboxEvent.objects.get().status == "failed"
