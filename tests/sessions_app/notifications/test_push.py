import json
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.test import Client
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_decode
from py_vapid import Vapid

from agents.scripted import call, route
from sessions_app.accounts import accounts
from sessions_app.models import OutboxMessage
from sessions_app.notifications import devices, inbox, outbox
from sessions_app.notifications.transports import web
from sessions_app.queue import jobs, leases
from tests import acts
from tests.factories import PASSWORD, UserFactory
from tests.servers.push_service import push_service

ROUTE = "/push-subscriptions"


def api(user):
    return Client(headers={"Authorization": f"Bearer {accounts.create_token(user=user)}"})


def subscribe(user, subscription):
    return api(user).post(ROUTE, subscription, content_type="application/json")


def push(user, message="The disk is full."):
    queued = inbox.create(workspace_id=user.workspace.pk, message=message).copies.get()
    acts.work(queued)
    return queued


@pytest.fixture
def service(settings):
    settings.NAVI_PUSH_ALLOW_PRIVATE = True
    with push_service() as server:
        yield server


@pytest.fixture
def device(user, service):
    assert subscribe(user, service.subscription() | {"label": "Phone"}).status_code == 201
    return user.push_subscriptions.get()


@pytest.fixture
def laptop(user, service, device):
    """A second device's browser, whose first login has expired since it enabled push."""
    browser = Client()
    browser.force_login(user)
    subscription = service.subscription("laptop") | {"label": "Laptop"}
    assert browser.post(ROUTE, subscription, content_type="application/json").status_code == 201
    browser.session.flush()
    browser.force_login(user)
    return browser


@pytest.mark.parametrize("door", ["/app/logout", "/admin/logout/"])
def test_signing_out_ends_the_pushes_of_that_device_alone(user, device, laptop, door):
    user.is_staff = True
    user.save()
    laptop.post(door)
    assert push(user).subscription == device


def test_a_new_password_ends_the_pushes_of_the_other_devices_and_says_so(user, laptop):
    new = dict.fromkeys(["new_password1", "new_password2"], "another long one")
    page = laptop.post(reverse("account"), new | {"old_password": PASSWORD}, follow=True)
    assert "They get no pushes" in page.text
    assert push(user).subscription.label == "Laptop"


@pytest.mark.parametrize("door", ["command", "admin"])
def test_a_reset_password_ends_all_pushes_and_says_so(user, laptop, client, monkeypatch, door):
    new = "another long one"
    if door == "command":
        monkeypatch.setattr("getpass.getpass", lambda prompt: new)
        call_command("changepassword", user.username)
    else:
        client.force_login(UserFactory(is_staff=True, is_superuser=True))
        fields = {"password1": new, "password2": new, "usable_password": "true"}
        client.post(f"/admin/sessions_app/user/{user.pk}/password/", fields)
    assert not user.push_subscriptions.exists()
    assert "no more pushes" in user.workspace.notifications.get().message


def test_what_the_agent_notifies_arrives_encrypted_and_signed(model, user, target, service, device):
    model.queue(route(), call("notify", message="Диск полон", level="intervention"), "Done.")
    delivery = acts.react(target)

    [shown], [(headers, body)] = service.decrypted(), service.pushes
    assert (shown["body"], shown["session_id"]) == ("Диск полон", str(delivery.session_id))
    assert "Диск".encode() not in body
    assert (headers["TTL"], headers["Urgency"]) == ("86400", "high")
    token, key = headers["Authorization"].removeprefix("vapid t=").split(",k=")
    assert key == api(user).get(f"{ROUTE}/key").json()["public_key"]
    signed, signature = token.rsplit(".", 1)
    assert Vapid.from_raw_public(key.encode()).verify_token(signed.encode(), signature)
    assert json.loads(urlsafe_base64_decode(token.split(".")[1]))["aud"] == service.url
    assert OutboxMessage.objects.get().status == "delivered"


@pytest.mark.parametrize("unit", ["a", "🙂", '"', "\x01", "a🙂"])
def test_a_long_message_is_cut_to_what_every_service_takes(user, service, device, unit):
    push(user, unit * 10_000)
    assert 2000 < len(service.pushes[0][1]) <= 4096
    body = service.decrypted()[0]["body"]
    assert body.startswith(unit)
    assert body.endswith("…")


@pytest.mark.parametrize("status", [404, 410])
def test_a_dead_subscription_is_removed(user, service, device, status):
    service.status = status
    inbox.create(workspace_id=user.workspace.pk, message="One")
    inbox.create(workspace_id=user.workspace.pk, message="Two")
    acts.work()
    assert not user.push_subscriptions.exists()
    assert [queued.status for queued in OutboxMessage.objects.all()] == ["failed", "failed"]
    assert len(service.pushes) == 1


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_service_is_tried_again_when_it_says_and_with_the_same_tag(
    user, service, device, status
):
    service.status, service.headers = status, {"Retry-After": "600"}
    queued = push(user)
    assert queued.status == "queued"
    assert queued.due_at > timezone.now() + timedelta(seconds=400)
    service.status = 201
    acts.skip_waits()
    acts.work(queued)
    first, second = service.decrypted()
    assert (queued.status, first) == ("delivered", second)
    push(user)
    assert service.decrypted()[-1]["tag"] != first["tag"]


def test_services_that_trickle_are_cut_off_and_their_user_takes_turns(
    user, service, device, monkeypatch
):
    monkeypatch.setitem(web.request.__kwdefaults__, "deadline", 0.3)
    with push_service() as slow:
        slow.trickles, other = True, UserFactory()
        for name in "abcd":
            subscribe(other, slow.subscription(name))
        stuck = inbox.create(workspace_id=other.workspace.pk, message="First.").copies
        inbox.create(workspace_id=user.workspace.pk, message="Second.")
        turn = user.pk
        for _ in range(2):
            lease = leases.claim(outbox.queue, holder="test", after_workspace=turn)
            jobs.perform(lease)
            turn = lease.job.workspace_id
    assert [shown["body"] for shown in service.decrypted()] == ["Second."]
    assert stuck.get(retries=1).detail == "The push service did not answer in time."


def test_a_refusal_is_final_and_keeps_the_device(user, service, device):
    service.status = 403
    queued = push(user)
    assert (queued.status, queued.detail) == ("failed", "The push service answered 403.")
    assert user.push_subscriptions.exists()


def test_an_unreachable_service_is_given_up_after_a_day_with_no_trace_of_its_url(
    user, service, device, logs
):
    service.shutdown()
    service.server_close()
    queued = push(user)
    assert queued.status == "queued"
    OutboxMessage.objects.update(retrying_since=timezone.now() - timedelta(days=1))
    acts.skip_waits()
    acts.work(queued)
    assert queued.status == "failed"
    assert "secret-path" not in f"{queued.detail}{logs}"


@pytest.mark.parametrize(("scheme", "cause"), [("https", "private address"), ("http", "https://")])
def test_a_private_endpoint_is_refused(user, service, settings, scheme, cause):
    settings.NAVI_PUSH_ALLOW_PRIVATE = False
    endpoint = service.url.replace("http", scheme)
    response = subscribe(user, service.subscription() | {"endpoint": endpoint})
    assert response.status_code == 400
    assert cause in response.text


def test_the_address_is_checked_again_at_each_send(user, service, device, settings):
    settings.NAVI_PUSH_ALLOW_PRIVATE = False
    queued = push(user)
    assert (queued.status, service.pushes) == ("failed", [])
    assert "private address" in queued.detail


@pytest.mark.parametrize(
    "keys", [{"p256dh": "AAAA"}, {"p256dh": "é"}, {"auth": "AAAA"}, {"auth": "A"}]
)
def test_keys_that_nothing_could_be_encrypted_for_are_refused(user, service, keys):
    subscription = service.subscription()
    subscription["keys"] |= keys
    assert subscribe(user, subscription).status_code == 400


def test_subscribing_again_renews_and_the_list_shows_no_secret(user, service, device):
    assert subscribe(user, service.subscription() | {"label": "Tablet"}).json()["id"] == device.pk
    [listed] = api(user).get(ROUTE).json()["results"]
    assert (set(listed), listed["label"]) == ({"id", "label", "created_at"}, "Tablet")


def test_a_browser_that_changes_hands_gets_nothing_more_of_the_first_account(user, service, device):
    inbox.create(workspace_id=user.workspace.pk, message="Private")
    newcomer, guess = UserFactory(), service.subscription()
    guess["keys"]["auth"] = "A" * 22
    assert subscribe(newcomer, guess).status_code == 409
    assert subscribe(newcomer, service.subscription()).status_code == 201
    acts.work()
    assert service.pushes == []


def test_only_its_owner_sees_or_removes_a_device(user, admin, device):
    assert api(admin).get(ROUTE).json()["results"] == []
    assert api(admin).delete(f"{ROUTE}/{device.pk}").status_code == 404
    assert api(user).delete(f"{ROUTE}/{device.pk}").status_code == 204
    assert not user.push_subscriptions.exists()


def test_the_number_of_devices_is_limited(user, service):
    for number in range(devices.MAX_DEVICES):
        subscribe(user, service.subscription(number))
    assert "20 devices" in subscribe(user, service.subscription("one-more")).text
    assert subscribe(user, service.subscription(0)).status_code == 201
