import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from sessions_app.notifications import inbox
from tests.factories import SessionFactory


@pytest.fixture(autouse=True)
def signed_in(client, user):
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")


def test_opening_a_notification_reads_it_and_leads_to_its_session(client, user):
    session = SessionFactory(workspace=user.workspace)
    opened = inbox.create(workspace_id=user.workspace.pk, message="The first")
    user.workspace.notifications.update(session=session)
    inbox.create(workspace_id=user.workspace.pk, message="The second")
    assert client.get(f"/app/notifications/{opened.pk}").url == session.get_absolute_url()
    unread = client.get("/app/notifications?unread=1").text
    assert ("The first" in unread, "The second" in unread) == (False, True)


def test_nothing_of_another_users_is_shown_read_or_removed(client, user, admin):
    theirs = inbox.create(workspace_id=admin.workspace.pk, message="Private")
    device = admin.push_subscriptions.create(label="Their phone")
    user.workspace.notifications.create(message="Mine")
    page = client.get("/app/notifications").text
    assert ("Private" in page, "Their phone" in page) == (False, False)
    assert client.get(f"/app/notifications/{theirs.pk}").status_code == 404
    assert client.post(f"/app/notifications/devices/{device.pk}/remove").status_code == 404
    client.post("/app/notifications/read")
    assert [inbox.unread_count(each.memberships.get()) for each in (user, admin)] == [0, 1]


def test_a_device_is_listed_without_its_endpoint_and_can_be_removed(client, user):
    device = user.push_subscriptions.create(label="My phone", endpoint="secret-endpoint")
    page = client.get("/app/notifications").text
    assert ("My phone" in page, "secret-endpoint" in page) == (True, False)
    client.post(f"/app/notifications/devices/{device.pk}/remove")
    assert not user.push_subscriptions.exists()


def test_the_inbox_makes_the_same_queries_however_full_it_is(client, user):
    assert "No notifications yet" in client.get("/app/notifications").text
    counts = set()
    for _ in range(3):
        user.workspace.notifications.create(
            message="Hello", session=SessionFactory(workspace=user.workspace)
        )
        with CaptureQueriesContext(connection) as captured:
            client.get("/app/notifications")
        counts.add(len(captured))
    assert len(counts) == 1


def test_the_manifest_and_the_service_worker_need_no_login():
    assert Client().get("/app/manifest.webmanifest").json()["start_url"] == "/app/"
    assert Client().get("/app/service-worker.js")["Content-Type"] == "text/javascript"
