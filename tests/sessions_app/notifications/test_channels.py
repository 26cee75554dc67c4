"""One contract for every kind of channel, each against the real service or its stand-in."""

import json
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from agents.scripted import call, route
from sessions_app.models import Backoff, OutboxMessage, User
from sessions_app.notifications import channels, copies, inbox
from sessions_app.notifications.transports import SendError
from synapse_app.targets import bots
from tests import acts
from tests.rest import client_of, refusal
from tests.servers import programs
from tests.servers.website import website

TOPIC = "6f1d0c9b7e2a48d3b5c8a0e47f9312dd"
AWKWARD = "Диск *full* <b>now</b>\r\nBcc: eve@example.com"


def add(user, kind, **fields):
    answer = client_of(user).post("/channels", {"kind": kind} | fields)
    assert answer.status_code == 201, answer.data
    return user.channels.get(pk=answer.data["id"])


@pytest.fixture
def ntfy(admin):
    with programs.ntfy() as server:
        server.channel = add(admin, "ntfy", config={"url": server.url(TOPIC), "answers": True})
        yield server


@pytest.fixture
def mailpit(settings):
    with programs.mailpit() as server:
        settings.EMAIL_URL, settings.EMAIL_HOST, settings.EMAIL_PORT = (
            server.url,
            "127.0.0.1",
            server.port,
        )
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        yield server


@pytest.fixture(params=["ntfy", "telegram", "email", "apprise"])
def arrived(request, admin):
    """Makes a channel, and yields a function that lists the texts that have reached it."""
    if request.param == "ntfy":
        server = request.getfixturevalue("ntfy")
        yield lambda: [message["message"] for message in server.messages(TOPIC)]
    elif request.param == "telegram":
        server = request.getfixturevalue("telegram")
        bots.connect(workspace=admin.workspace, token=server.token, owner_id=7)
        yield lambda: [message["text"] for message in server.messages]
    elif request.param == "email":
        server = request.getfixturevalue("mailpit")
        channel = add(admin, "email", config={"address": "ann@example.com"})
        channels.confirm(channel=channel, code=server.messages()[0]["Text"].split()[3])
        yield lambda: [message["Text"] for message in server.messages()[1:] if not message["Bcc"]]
    else:
        with website() as server:
            server.serve("/hook")
            add(admin, "apprise", config={"url": server.origin.replace("http", "json") + "/hook"})
            yield lambda: [json.loads(each[3])["message"] for each in server.requests]


def tell(user, message, level="info"):
    notification = inbox.create(workspace_id=user.workspace.pk, message=message, level=level)
    acts.work()
    return notification


def test_a_channel_keeps_the_contract(admin, arrived, clock):
    api, channel = client_of(admin), admin.channels.get()
    assert api.post(f"/channels/{channel.pk}/test").data["ok"]
    for message in (AWKWARD, "🙂" * 9000):
        assert tell(admin, message).copies.get().status == "delivered"
    _, awkward, long = arrived()
    assert all(part in awkward for part in AWKWARD.splitlines())
    assert "🙂" * 500 in long

    api.patch(f"/channels/{channel.pk}", {"min_level": "warning"})
    assert not tell(admin, "Too low.").copies.exists()

    clock.set("2027-01-04T23:00Z")
    acts.configure(admin, quiet_hours="22:00 - 7:00")
    for message, level in (
        ("First.", "warning"),
        ("Urgent.", "intervention"),
        ("Second.", "warning"),
    ):
        tell(admin, message, level)
    assert ["Urgent." in text for text in arrived()[3:]] == [True]
    clock.advance(hours=8)
    acts.work()
    [folded] = arrived()[4:]
    assert ("First." in folded, "Second." in folded) == (True, True)
    assert not OutboxMessage.objects.exclude(status="delivered").exists()


def test_an_outage_costs_one_request_a_turn_and_ends_in_one_message(admin, arrived, monkeypatch):
    transport, tries = type(channels.transport_of(admin.channels.get().kind)), []

    def fail(*arguments):
        tries.append(arguments)
        raise SendError("The service is down.")

    with monkeypatch.context() as outage:
        outage.setattr(transport, "post", fail)
        for number in range(25):
            inbox.create(workspace_id=admin.workspace.pk, message=f"Event {number}.")
        inbox.create(workspace_id=admin.workspace.pk, message="Urgent.", level="intervention")
        acts.work()
        tries.clear()
        Backoff.objects.update(failures=8)  # so that no pause ends by itself on a slow machine
        for _ in range(2):
            acts.skip_waits()
            acts.work()
    assert len(tries) == 2
    acts.skip_waits()
    acts.work()
    digest, urgent = sorted(arrived(), key=lambda text: "Urgent." in text)
    assert re.findall(r"Event (\d+)", digest) == [str(number) for number in range(25)]
    assert "Urgent." in urgent
    assert not OutboxMessage.objects.exclude(status="delivered").exists()


def test_a_flood_is_folded(admin, ntfy, clock):
    for number in range(30):
        tell(admin, f"Event {number}.")
    clock.advance(minutes=2)
    acts.work()
    assert len(ntfy.messages(TOPIC)) == copies.MOST_A_MINUTE + 1
    assert "Event 29." in ntfy.messages(TOPIC)[-1]["message"]


def test_retry_after_is_honoured_and_a_failing_channel_is_reported_once(admin):
    with website() as server:
        server.serve("/topic", status=429, **{"Retry-After": "120"})
        add(admin, "ntfy", config={"url": f"{server.origin}/topic", "token": "tk_secret"})
        copy = tell(admin, "Hello.").copies.get()
        assert copy.due_at > timezone.now() + timedelta(seconds=100)
        for _ in range(5):
            acts.skip_waits()
            acts.work()
    assert ["not reaching" in text for text in acts.told(admin)] == [False, True]
    assert "tk_secret" not in client_of(admin).get("/channels").text


def test_with_a_public_address_a_button_posts_to_navi_and_no_get_decides(
    admin_target, ntfy, model, settings, client
):
    settings.NAVI_PUBLIC_URL = "https://navi.example"
    model.queue(route(), call("synapse_instructions", op="update", content="New."), "Done.")
    acts.react(admin_target)
    allow, deny = ntfy.messages(TOPIC)[0]["actions"]
    assert allow["url"] == "https://navi.example/answers"
    assert client.get("/answers").status_code == 405
    bodies = (deny["body"].replace("deny", "allow"), allow["body"], deny["body"])
    assert [
        client.post("/answers", body, content_type="text/plain").status_code for body in bodies
    ] == [403, 200, 409]


def test_notify_and_the_receipt_account_for_the_copy(admin_target, ntfy, model):
    model.queue(route(), call("notify", message="Hi"), "Done.")
    event = acts.react(admin_target)
    assert "On its way: ntfy" in model.requests[-1].last
    [sent] = (
        client_of(event.workspace.person)
        .get(f"/synapse-deliveries/{event.pk}")
        .data["notifications"]
    )
    assert [(copy["kind"], copy["status"]) for copy in sent["channels"]] == [("ntfy", "delivered")]


def test_an_unconfirmed_address_gets_only_its_code(user, mailpit):
    channel = add(user, "email", config={"address": "ann@example.com"})
    assert (
        client_of(user).post(f"/channels/{channel.pk}/confirm", {"code": "guess"}).status_code
        == 400
    )
    tell(user, "Hello.")
    assert len(mailpit.messages()) == 1


def test_a_regular_user_reaches_no_private_address(user, admin, ntfy):
    for kind, url in (("ntfy", ntfy.url(TOPIC)), ("apprise", "json://127.0.0.1/")):
        assert refusal(
            client_of(user).post("/channels", {"kind": kind, "config": {"url": url}})
        ) == (403, "admin_only")
    User.objects.filter(pk=admin.pk).update(role="user")
    assert tell(admin, "Hello.").copies.get().status == "failed"
    assert ntfy.messages(TOPIC) == []


def test_anybody_can_use_the_ntfy_server_that_the_operator_names(user, ntfy, settings, client):
    settings.NAVI_NTFY_URL = server = ntfy.url("").rstrip("/")
    for url in (f"{server}/v1/account", f"{server.rpartition(':')[0]}/{TOPIC}"):
        answer = client_of(user).post("/channels", {"kind": "ntfy", "config": {"url": url}})
        assert (answer.status_code, "NAVI_NTFY_URL" in answer.text) == (403, True)
    client.force_login(user)
    assert f'value="{server}"' in client.get("/app/settings/channels/new/ntfy").text
    add(user, "ntfy", config={"url": server})
    assert tell(user, "Hello.").copies.get().status == "delivered"
    settings.NAVI_NTFY_URL = ""
    assert tell(user, "Hello.").copies.get().status == "failed"
