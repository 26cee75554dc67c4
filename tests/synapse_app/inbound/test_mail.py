import time

import pytest

from sessions_app.connections import connections
from synapse_app.models import Delivery
from tests import acts
from tests.factories import RuleFactory
from tests.servers import programs
from tests.servers.programs import mail


@pytest.fixture
def server():
    with programs.dovecot() as server:
        yield server


@pytest.fixture
def watch(admin, server, django_capture_on_commit_callbacks):
    RuleFactory(user=admin, action="ignore")

    def watch(**changes):
        with django_capture_on_commit_callbacks(execute=True):
            return connections.create(
                user=admin, kind="imap", name="mail", config=server.config(**changes)
            )

    return watch


def payloads():
    return [delivery.envelope["payload"] for delivery in Delivery.objects.order_by("id")]


def test_it_starts_from_now_reads_any_shape_and_marks_nothing(server, watch):
    server.deliver(mail(99))
    watch()
    listed = mail(
        3,
        **{"List-Id": "<news>", "References": "<0@example.com>", "Auto-Submitted": "auto-replied"},
    )
    server.deliver(
        mail(0), mail(1), mail(2), listed, b"\xff\x01 not a mail", mail(4) + b"long\r\n" * 300_000
    )
    acts.poll()
    acts.poll()
    plain, html, attached, reply, _, long = payloads()
    assert (plain["subject"], html["text"], attached["attachments"]) == (
        "请求 0",
        "счёт number 1",
        ["Grüße.pdf"],
    )
    assert (reply["thread"], reply["is_list"], reply["is_automatic"]) == (
        plain["thread"],
        True,
        True,
    )
    assert long["shortened"]
    with server.client() as client:
        client.select(readonly=True)
        assert client.search(None, "SEEN")[1] == [b""]


def test_a_renumbered_folder_loses_and_repeats_nothing(server, watch):
    with server.client() as client:
        client.create("Work")
        watch(folder="Work")
        time.sleep(1)  # The server's times are whole seconds.
        server.deliver(mail(1), folder="Work")
        acts.poll()
        client.delete("Work")
        client.create("Work")
    server.deliver(mail(1), mail(2), folder="Work")
    acts.poll()
    assert [payload["message_id"] for payload in payloads()] == ["1@example.com", "2@example.com"]


def test_a_lost_login_is_reported_once(watch, admin):
    watch(password="wrong")
    acts.poll()
    acts.poll()
    [told] = acts.told(admin)
    assert "The mail server refused" in told


def test_navis_own_mail_is_an_echo(server, watch):
    watch()
    server.deliver(mail(1, **{"X-Navi-Notification": "1"}))
    acts.poll()
    assert Delivery.objects.get().reason == "echo"
