"""What waits for a service that fails or limits navi. test_channels.py has each kind's outage."""

from datetime import timedelta

import pytest
from django.utils import timezone

from sessions_app.models import Backoff, OutboxMessage
from sessions_app.notifications import backoff, channels, inbox
from sessions_app.notifications.transports import SendError
from synapse_app.outbound import hub as hub_events
from synapse_app.targets import bots
from tests import acts
from tests.factories import UserFactory
from tests.servers import programs
from tests.servers.bot_api import refusal
from tests.servers.website import website


def tell(user, *messages, level="info"):
    for message in messages:
        inbox.create(workspace_id=user.workspace.pk, message=message, level=level)
    acts.work()


def statuses():
    return list(OutboxMessage.objects.order_by("id").values_list("status", flat=True))


@pytest.fixture
def site(admin):
    """An ntfy that is down."""
    with website() as server:
        server.serve("/topic", status=503)
        channels.create(user=admin, kind="ntfy", config={"url": f"{server.origin}/topic"})
        yield server


def test_after_ntfys_429_no_topic_on_that_server_is_asked_again(admin, logs):
    other = UserFactory(admin=True)
    with programs.ntfy(most_requests=3) as server:
        for user in (admin, other):
            channel = channels.create(user=user, kind="ntfy", config={"url": server.url("")})
        tell(admin, *"abcdefgh", level="intervention")
        tell(other, "i")
        ok, detail = channels.test(channel=channel)
    assert statuses() == ["delivered"] * 3 + ["queued"] * 6
    assert [e["error"] for e in logs if e["event"] == "outbox.send_failed"] == [
        "ntfy answered 429."
    ]
    assert (ok, "has asked navi to wait" in detail) == (False, True)
    soon = timezone.now() + timedelta(seconds=10)
    assert not OutboxMessage.objects.filter(due_at__lt=soon).exists()


def test_telegrams_retry_after_holds_for_all_of_the_channels_messages(user, telegram, clock):
    bots.connect(workspace=user.workspace, token=telegram.token, owner_id=7)
    telegram.script.append(refusal(429, "Too Many Requests", retry_after=600))
    tell(user, "One.", "Two.")
    clock.advance(seconds=500)
    tell(user, "Three.")
    assert telegram.messages == []
    clock.advance(seconds=101)
    acts.work()
    assert sorted(m["text"].split()[0] for m in telegram.messages) == ["One.", "Three.", "Two."]


def test_the_hubs_events_back_off_together_and_each_arrives(user, hub):
    Backoff.objects.create(
        service="hub:", failures=8, is_limit=False, noted_at=timezone.now(), until=timezone.now()
    )
    hub.status = 503
    for number in range(6):
        event = {"subject": "test", "action": "sent", "payload": {"number": number}}
        hub_events.emit_low_level(workspace_id=user.workspace.pk, **event)
    acts.work()
    assert len(hub.tries) == 1
    hub.status = 200
    acts.skip_waits()
    acts.work()
    assert sorted(event["payload"]["number"] for event in hub.events) == list(range(6))
    assert not Backoff.objects.exists()


def test_a_test_message_that_arrives_ends_the_wait(admin, site):
    tell(admin, "One.")
    Backoff.objects.update(until=timezone.now() + timedelta(minutes=5))
    tell(admin, "Two.")
    site.serve("/topic")
    assert channels.test(channel=admin.channels.get())[0]
    acts.work()
    assert statuses() == ["delivered"] * 2


def test_each_folded_notification_has_a_whole_day_of_its_own(admin, site, clock):
    tell(admin, "Old.")
    clock.advance(hours=23)
    tell(admin, *"abcd")
    # Whichever of them tries first carries the others. Here that is the old one.
    old = OutboxMessage.objects.earliest("id")
    OutboxMessage.objects.exclude(pk=old.pk).update(folded_into=old, due_at=None)
    OutboxMessage.objects.filter(pk=old.pk).update(folded_into=None, due_at=timezone.now())
    clock.advance(hours=2)
    acts.work()
    site.serve("/topic")
    acts.skip_waits()
    acts.work()
    assert statuses() == ["failed"] + ["delivered"] * 4


def test_one_request_at_a_time_tries_after_a_pause(db, clock):
    for _ in range(8):
        pause = backoff.note_failure("service", SendError("Down."), was_trial=False)
    assert pause.failures == 1
    clock.advance(seconds=2)
    assert backoff.admit("service")
    with pytest.raises(backoff.Paused):
        backoff.admit("service")
    clock.advance(hours=-1)  # A clock that is set back does not lengthen the pause.
    assert backoff.admit("service")
