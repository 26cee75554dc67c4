import asyncio
import json
import uuid
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
from django.db import OperationalError, connection
from django.utils import timezone
from standardwebhooks import Webhook

from sessions_app.errors import Refusal
from synapse_app import wire
from synapse_app.inbound import asgi, gateway, rejected
from synapse_app.models import DedupeKey, Delivery, Target
from synapse_app.targets import targets
from tests import acts
from tests.factories import TargetFactory

BODY = '{"event_id": "e1", "event_type": "todo.created", "payload": {"n": 1}, "extra": true}'


def signed(secret, body=BODY, age=timedelta(0)):
    at = datetime.now(UTC) - age
    return {
        "webhook-id": "msg_1",
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": Webhook(secret).sign("msg_1", at, body),
    }


def deliver(secret, body=BODY, name="synapse", **options):
    return gateway.receive(str(name), wire.Request(signed(secret, body, **options), body.encode()))


def test_a_signed_event_is_stored_whole_and_acked_without_any_model_call(target, model, logs):
    response = deliver(target.secret)

    assert response == gateway.Response(200, {"ok": True, "event_id": "e1", "duplicate": False})
    delivery = Delivery.objects.get()
    assert (delivery.workspace.person, delivery.status) == (target.workspace.person, "accepted")
    assert delivery.envelope == json.loads(BODY)
    assert bytes(delivery.body) == BODY.encode()
    assert model.requests == []
    assert [entry["event"] for entry in logs] == ["synapse.delivery_accepted"]


def test_the_signature_picks_the_owner_among_all_active_targets(db):
    _, middle, _ = TargetFactory.create_batch(3)
    deliver(middle.secret)
    assert Delivery.objects.get().target == middle


def test_every_failure_of_authentication_is_the_same_401(target):
    inactive, deleted = TargetFactory(is_active=False), TargetFactory()
    direct = TargetFactory(scheme="standard")
    targets.delete(target=deleted)
    answers = [
        deliver(target.sender.new_secret()),
        deliver(target.secret, age=timedelta(minutes=6)),
        deliver(inactive.secret),
        deliver(inactive.secret, name=inactive.pk),
        deliver(deleted.secret, name=deleted.pk),
        deliver(direct.secret),
        deliver(target.secret, name=direct.pk),
        deliver(target.secret, name=uuid.uuid4()),
        deliver(target.secret, name="no such thing"),
        gateway.receive("synapse", wire.Request({}, BODY.encode())),
        gateway.receive("synapse", wire.Request(signed(target.secret), b"{}")),
    ]
    assert answers == [gateway.UNAUTHORISED] * len(answers)
    assert not Delivery.objects.exists()


def test_a_retry_is_acked_again_and_stored_once_at_any_of_the_users_hub_urls(target):
    other = TargetFactory(workspace=target.workspace)
    answers = [
        deliver(target.secret),
        deliver(target.secret),
        deliver(target.secret, name=target.pk),
        deliver(other.secret, name=other.pk),
    ]
    assert [answer.body["duplicate"] for answer in answers] == [False, True, True, True]
    assert Delivery.objects.count() == 1


def test_one_hub_event_reaches_two_users(db):
    for target in TargetFactory.create_batch(2):
        assert deliver(target.secret).body["duplicate"] is False


def test_two_direct_senders_of_one_user_may_use_the_same_id(user):
    for target in TargetFactory.create_batch(2, workspace=user.workspace, scheme="standard"):
        assert deliver(target.secret, name=target.pk).body["duplicate"] is False


def test_a_duplicate_is_known_after_its_delivery_is_gone(target):
    deliver(target.secret)
    Delivery.objects.all().delete()
    assert deliver(target.secret).body["duplicate"] is True


def test_an_alerts_reminder_is_new_once_the_dedupe_window_has_passed(user):
    target = TargetFactory(workspace=user.workspace, scheme="alertmanager")
    alert = target.sender.sample({})
    assert [acts.post(target, alert).body["duplicate"] for _ in range(2)] == [False, True]
    DedupeKey.objects.update(expires_at=timezone.now())
    assert acts.post(target, alert).body["duplicate"] is False


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("hello", "JSON"),
        ('{"event_type": "x"}', "event_id"),
        ('{"event_id": 1, "payload": ' + "[" * 101 + "]" * 101 + "}", "100"),
    ],
)
def test_a_signed_body_that_holds_no_event_gets_a_400_with_the_cause(target, body, cause):
    response = deliver(target.secret, body)
    assert response.status == 400
    assert cause in response.body["detail"]


def test_a_full_backlog_refuses_new_events_only_and_only_while_it_is_full(target, settings):
    settings.NAVI_MAX_BACKLOG = 2
    answers = [acts.post(target, {"event_id": n}) for n in (1, 2, 3, 1)]
    assert [answer.status for answer in answers] == [200, 200, 429, 200]
    assert "limit of 2" in answers[2].body["detail"]
    assert "Retry-After" in answers[2].headers
    assert acts.post(TargetFactory(), {"event_id": 3}).status == 200

    acts.configure(target.workspace.person, reactions_enabled=False)
    acts.work()
    assert acts.post(target, {"event_id": 3}).body["duplicate"] is False


@pytest.mark.django_db(transaction=True)
def test_an_event_that_cannot_be_stored_is_not_acked_and_its_retry_is_new(target):
    def fail_on_the_delivery(execute, sql, *rest):
        if sql.startswith('INSERT INTO "synapse_app_delivery"'):
            raise OperationalError("disk full")
        return execute(sql, *rest)

    with connection.execute_wrapper(fail_on_the_delivery):
        assert deliver(target.secret).status == 503
    assert deliver(target.secret).body["duplicate"] is False


@pytest.mark.django_db(transaction=True)
def test_over_http_a_burst_of_one_event_is_stored_once_and_limits_hold(target, settings):
    settings.NAVI_MAX_BODY_BYTES = 1000
    url, headers = "/webhooks/synapse", signed(target.secret)

    async def requests():
        transport = httpx2.ASGITransport(asgi.application)
        async with httpx2.AsyncClient(transport=transport, base_url="http://navi") as client:
            burst = [client.post(url, content=BODY, headers=headers) for _ in range(10)]
            return await asyncio.gather(
                client.get(url), client.post(url, content="x" * 1001), *burst
            )

    wrong_method, too_large, *acks = asyncio.run(requests())
    assert (wrong_method.status_code, too_large.status_code) == (405, 413)
    assert "1,000 bytes" in too_large.json()["detail"]
    assert sorted(ack.json()["duplicate"] for ack in acks) == [False] + [True] * 9


def test_a_secret_is_encrypted_at_rest(target):
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM synapse_app_target")
        assert target.secret.removeprefix("whsec_") not in str(cursor.fetchall())
    assert Target.objects.get().secret == target.secret


def test_two_active_targets_cannot_share_a_secret_however_it_is_spelt(db):
    TargetFactory(secret="abcdef")
    for spelling in ("abcdef", " abcdef\r\n", "whsec_YWJjZGVm"):
        with pytest.raises(Refusal, match="Another active target"):
            TargetFactory(secret=spelling)
    dormant = TargetFactory(secret="abcdef", is_active=False)
    with pytest.raises(Refusal, match="Another active target"):
        targets.update(target=dormant, is_active=True)


def test_a_rotated_secret_stays_valid_and_reserved_for_its_grace_period(target):
    old = target.secret
    targets.rotate(target=target)
    assert [deliver(old).status, deliver(target.secret).status] == [200, 200]
    with pytest.raises(Refusal):
        TargetFactory(secret=old)

    Target.objects.update(previous_valid_until=timezone.now())
    assert [deliver(old).status, deliver(target.secret).status] == [401, 200]


def test_the_owner_sees_why_requests_at_a_targets_own_url_were_refused(target):
    deliver(target.sender.new_secret(), name=target.pk)
    deliver(target.secret, name=target.pk, age=timedelta(hours=1))
    gateway.receive(str(target.pk), wire.Request({}, b""))
    causes = [refusal.cause for refusal in target.refusals.all()]
    assert causes == ["missing_header", "clock_skew", "wrong_secret"]


def test_refusals_are_bounded_in_number(target, monkeypatch):
    monkeypatch.setattr(rejected, "QUIET_SECONDS", 0)
    for _ in range(25):
        gateway.receive(str(target.pk), wire.Request({}, b""))
    assert target.refusals.count() == 20
