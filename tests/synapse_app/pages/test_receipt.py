import re
from pathlib import Path

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils.html import strip_tags

from agents.scripted import Answer, call, route, skip
from sessions_app.conversations import chat
from sessions_app.models import OutboxMessage, PushSubscription
from synapse_app import replay
from synapse_app.models import Delivery, OutboxEvent, Reason, Status
from synapse_app.targets import targets
from tests import acts
from tests.factories import RuleFactory

HOSTILE = "<script>alert(1)</script>"


@pytest.fixture(autouse=True)
def signed_in(client, user):
    client.force_login(user)


@pytest.fixture
def read(client):
    """The words of a delivery's receipt."""

    def read(delivery):
        html = client.get(delivery.get_absolute_url()).text.replace("</d", " </d")
        return " ".join(strip_tags(html).split())

    return read


def press(client, door, delivery, **fields):
    data = {"attempt": delivery.attempt} | fields
    return client.post(reverse(door, args=[delivery.pk]), data, follow=True)


def test_a_receipt_tells_the_whole_way_of_an_event(read, model, hub, target, user):
    acts.configure(user, instructions="Be brief.", push_target="app_synapse")
    decision = route("sysadmin", "Check the disk.", "Alert:DB", "The disk is nearly full.")
    model.queue(
        Answer(decision.text, tokens=1000),
        Answer(calls=call("notify", message="Disk at 93%.").calls, tokens=200),
        Answer("I **told** you.", tokens=34),
    )
    delivery = acts.react(target, {"host": "db-1"})
    text = read(delivery)
    for expected in (
        "The disk is nearly full.",
        "Task: Check the disk.",
        "sysadmin does not exist or is not open to this account, so assistant took its place",
        "Conversation alert:db",
        f"Reaction instructions Version {delivery.instructions_version}",
        "Dispatcher instructions None written",
        "Delivered: app, synapse",
        "I told you.",
        "notify took",
        "Delivered App",
        "Delivered Synapse hub navi-notification.info",
        "Delivered Synapse hub reaction.finished",
        "Tokens 1,234",
        "Cost Unknown",
        "db-1",
    ):
        assert expected in text


def test_a_rule_is_named_with_the_notification_that_it_sent(read, target, user):
    RuleFactory(
        workspace=user.workspace, name="Deploys", action="notify", task="Deployed {payload.app}"
    )
    text = read(acts.react(target, {"app": "shop"}))
    assert "The rule “Deploys” decided" in text
    assert "Deployed shop Delivered App" in text
    assert "Tokens 0 Cost $0.00" in text


def test_each_device_and_the_hub_show_how_their_copy_fared(read, model, hub, target, user):
    acts.configure(user, push_target="app_synapse")
    RuleFactory(workspace=user.workspace, action="notify")
    delivery = acts.react(target)
    phone = PushSubscription.objects.create(user=user, label="Phone", endpoint="secret-endpoint")
    sent = {"workspace": user.workspace, "notification": delivery.notification}
    OutboxMessage.objects.create(**sent, subscription=phone, status="delivered")
    OutboxMessage.objects.create(**sent, status="failed", detail="Gone.")
    OutboxEvent.objects.update(status="queued", detail="503.", retries=1, due_at=delivery.ended_at)
    text = read(delivery)
    assert "Delivered Phone" in text
    assert "Failed A device that is no longer subscribed Gone." in text
    assert "Queued Synapse hub navi-notification.info 503. Next try" in text
    assert "secret-endpoint" not in text


@pytest.mark.parametrize("before", [[], [route()]], ids=["dispatcher", "agent"])
def test_a_waiting_event_says_when_it_is_tried_next(read, model, target, before):
    model.queue(*before, Answer("Slow down.", status=429, headers={"Retry-After": "1800"}))
    assert re.search(r"Slow down.* Next try in \d\dm", read(acts.react(target)))


def test_a_pending_approval_is_shown_with_its_way_out(read, model, target):
    model.queue(route(), call("synapse_instructions", op="update", content="New."))
    text = read(acts.react(target))
    assert "update · New. Pending" in text
    assert "Rewrite your reaction instructions" in text
    assert "Answer the approval" in text


def test_events_of_one_run_point_at_each_other(client, read, model, target, user):
    acts.configure(user, when_busy="queue")
    model.queue(route(), "Done.", skip())
    first, second = acts.react(target), acts.react(target)
    Delivery.objects.filter(pk=second.pk).update(run=first.run)
    assert f"The same run handled 1 other event {second}" in read(first)
    listed = client.get(reverse("activity"), {"session": first.session_id})
    assert listed.context["page"].deliveries == [first]


def test_the_version_in_force_is_linked_however_far_back_it_lies(client, model, target, user):
    acts.configure(user, dispatcher_instructions="The text in force.")
    model.queue(skip())
    delivery = acts.react(target)
    for edit in range(45):
        acts.configure(user, dispatcher_instructions=f"Edit {edit}")
    link = client.get(delivery.get_absolute_url()).context["story"].versions[1]["url"]
    url, anchor = link.split("#")
    assert f'id="{anchor}"' in client.get(url).text


def test_a_receipt_outlives_its_session_target_and_instructions(read, model, target, user):
    acts.configure(user, instructions="Be brief.")
    model.queue(route(), "Done.")
    delivery = acts.react(target)
    chat.delete(session=delivery.session)
    targets.delete(target=target)
    user.workspace.instruction_versions.all().delete()
    text = read(delivery)
    for expected in ("Its session has been deleted", "(since deleted)", "(no longer kept)"):
        assert expected in text


def test_the_raw_body_is_never_shown(client, target):
    delivery = acts.send(target)
    Delivery.objects.update(body=b"token=of-the-sender")
    for door in ("receipt", "receipt-envelope"):
        assert "of-the-sender" not in client.get(reverse(door, args=[delivery.pk])).text


def test_a_large_envelope_is_shortened_and_downloads_whole(client, target):
    delivery = acts.send(target, {"log": "ü" * 500_000})
    page = client.get(delivery.get_absolute_url())
    assert "characters cut" in page.text
    assert len(page.text) < 60_000
    download = client.get(reverse("receipt-envelope", args=[delivery.pk]))
    assert download.json() == delivery.envelope
    assert download["Content-Disposition"].startswith("attachment")


def test_hostile_text_stays_text(client, model, target):
    model.queue(route(HOSTILE, HOSTILE, HOSTILE, HOSTILE), call(HOSTILE, a=HOSTILE), HOSTILE)
    delivery = acts.react(target, {HOSTILE: HOSTILE}, event_type=HOSTILE, event_id=HOSTILE)
    assert delivery.status == "finished"
    for url in (delivery.get_absolute_url(), f"{reverse('activity')}?q={HOSTILE}"):
        html = client.get(url).text
        assert "&lt;script&gt;alert" in html
        assert "<script>alert" not in html


def test_starting_over_after_tools_ran_needs_confirmation(client, read, model, target):
    model.queue(route(), call("notify", message="Hello."), "Done.", skip("Seen already."))
    delivery = acts.react(target)
    assert 'data-confirm="Tools have already run' in client.get(delivery.get_absolute_url()).text
    assert "Confirm to start over" in press(client, "receipt-replay", delivery, from_start="").text
    press(client, "receipt-replay", delivery, from_start="", confirm="")
    acts.work(delivery)
    assert re.search("attempt 2.*Seen already.*Attempt 1 Finished.*Hello", read(delivery))


def test_a_failed_run_goes_on_from_where_it_stopped(client, read, model, target, user):
    model.queue(route(), call("notify", message="Once."), Answer("Wrong key.", status=401), "Done.")
    delivery = acts.react(target)
    assert "Replay from where it stopped" in read(delivery)
    press(client, "receipt-replay", delivery)
    assert "Tokens 0" in read(delivery)
    acts.work(delivery)
    assert (delivery.status, delivery.attempt) == ("finished", 2)
    assert user.workspace.notifications.filter(message="Once.").count() == 1


def test_a_stale_page_does_not_replay_the_replay(client, model, target):
    model.script = lambda prompt: skip()
    delivery = acts.react(target)
    press(client, "receipt-replay", delivery)
    acts.work()
    assert "has been replayed since" in press(client, "receipt-replay", delivery).text
    assert Delivery.objects.get().attempt == 2


def test_one_held_event_is_resumed_or_discarded_alone(client, model, target, user):
    acts.configure(user, loop_limit_runs=1)
    model.script = lambda prompt: route(session_key="k") if prompt.is_dispatch else "Done."
    _, *held = [acts.react(target) for _ in range(4)]
    press(client, "receipt-resume", held[0])
    press(client, "receipt-discard", held[1])
    acts.work(*held)
    assert [event.status for event in held] == ["finished", "discarded", "held"]
    assert "no longer held" in press(client, "receipt-resume", held[1]).text


def test_another_users_delivery_is_not_found_at_any_door(client, admin_target):
    delivery = acts.react(admin_target)
    for door in ("receipt", "receipt-envelope"):
        assert client.get(reverse(door, args=[delivery.pk])).status_code == 404
    for door in ("receipt-replay", "receipt-resume", "receipt-discard"):
        assert press(client, door, delivery).status_code == 404


def test_a_receipts_queries_do_not_grow_with_its_calls_and_attempts(client, model, target):
    def queries_after_replays(count):
        for _ in range(count):
            model.queue(route(), *[call("notify", message="Hi.") for _ in range(count)], "Done.")
            replay.replay(delivery=delivery, confirm=True)
            acts.work(delivery)
        with CaptureQueriesContext(connection) as queries:
            client.get(delivery.get_absolute_url())
        return len(queries)

    model.queue(route(), call("notify", message="Hi."), "Done.")
    delivery = acts.react(target)
    assert queries_after_replays(1) == queries_after_replays(3)


def test_the_manual_explains_every_status_and_reason(settings):
    manual = Path(settings.BASE_DIR, "docs/reference/deliveries.md").read_text()
    assert [code for code in Status.values + Reason.values if f"`{code}`" not in manual] == []


def test_a_replay_that_goes_on_does_not_claim_to_have_started_the_session(read, model, target):
    model.queue(route(), Answer("No credit.", status=402), "Done.")
    delivery = acts.react(target)
    replay.replay(delivery=delivery, by=target.workspace.person)
    acts.work(delivery)
    text = read(delivery)
    assert (text.count("It went on in the session"), text.count("It started the session")) == (1, 1)
