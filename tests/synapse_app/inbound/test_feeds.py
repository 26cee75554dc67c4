from datetime import timedelta
from email.utils import format_datetime

import pytest
from django.utils import timezone

from agents.network import addresses
from sessions_app.connections import checks, connections
from sessions_app.errors import Refusal
from synapse_app.models import Delivery, Poller
from tests import acts
from tests.factories import RuleFactory
from tests.servers.website import website


@pytest.fixture
def site():
    with website() as site:
        yield site


@pytest.fixture
def watch(admin, site, django_capture_on_commit_callbacks):
    RuleFactory(workspace=admin.workspace, action="ignore")

    def watch(**changes):
        config = {"url": f"{site.origin}/feed?key=hush-hush", "interval": 5} | changes
        with django_capture_on_commit_callbacks(execute=True):
            return connections.create(
                workspace=admin.workspace, kind="feed", name="news", config=config
            )

    return watch


def item(name, *, days_ago=0, title=""):
    date = format_datetime(timezone.now() - timedelta(days=days_ago, minutes=1))
    return f"<guid>{name}</guid><title>{title or name}</title><pubDate>{date}</pubDate>"


def publish(site, *items, path="/feed", **headers):
    listed = "".join(f"<item>{each}</item>" for each in items)
    site.serve(path, f"<rss><channel><title>News</title>{listed}</channel></rss>", **headers)


def titles():
    acts.poll()
    return [each.envelope["payload"]["title"] for each in Delivery.objects.order_by("id")]


def seconds_to_next_look():
    return round((Poller.objects.get().due_at - timezone.now()).total_seconds())


def test_each_new_entry_is_one_event_and_no_earlier_one_is(site, watch):
    a, b, c = item("a", days_ago=30), item("b", days_ago=9), item("c")
    publish(site, b, a)
    assert "Entries in it now: 2" in checks.check(connection=watch()).detail
    publish(site, item("dated back", days_ago=20), c, a)
    assert titles() == ["dated back", "c"]
    Delivery.objects.all().delete()
    publish(site, b, item("c", title="c, edited"), a, item("slid back in", days_ago=99))
    assert titles() == []


def test_entries_that_share_a_link_are_told_apart(site, watch):
    up, down = (f"<link>/status</link><title>{state}</title>" for state in ("Up", "Down"))
    publish(site, up)
    watch()
    publish(site, down, down, up)
    assert titles() == ["Down"]


def test_it_asks_conditionally_and_backs_off_when_told(site, watch):
    publish(site, ETag='"v1"', **{"Last-Modified": "Tue, 03 Jun 2025 09:39:21 GMT"})
    watch()
    site.serve("/feed", status=304)
    acts.poll()
    asked = site.requests[-1][2]
    assert (asked["If-None-Match"], asked["If-Modified-Since"][:3]) == ('"v1"', "Tue")
    assert Poller.objects.get().problem == ""
    site.serve("/feed", status=429, **{"Retry-After": "900"})
    acts.poll()
    assert 880 < seconds_to_next_look() <= 900


def test_a_feed_that_keeps_failing_is_told_once_and_loses_nothing(site, watch, admin, clock):
    publish(site, item("a"))
    watch(interval=600)
    site.serve("/feed", "<html>Back soon</html>", kind="text/html")
    assert (titles(), acts.told(admin)) == ([], [])
    site.serve("/feed", status=500)
    for _ in range(3):
        clock.advance(minutes=10)
        acts.poll()
    [told] = acts.told(admin)
    assert "answered 500" in told
    assert "hush-hush" not in told
    assert seconds_to_next_look() > 500
    publish(site, item("b"), item("a"))
    assert titles() == ["b"]


def test_each_change_of_a_page_is_an_event_also_a_change_back(site, watch):
    site.serve("/feed", "<p>Open", kind="text/html")
    watch()
    for page in ("<div>Open</div>", "<p>Closed", "<p>Open"):
        site.serve("/feed", page, kind="text/html")
        acts.poll()
    closed, opened = Delivery.objects.order_by("id")
    assert (closed.event_type, opened.title) == ("page.changed", "Changed: Open")
    assert closed.envelope["payload"]["diff"].endswith("-Open\n+Closed")
    assert "hush-hush" not in closed.envelope_json


def test_another_address_starts_from_now(site, watch, django_capture_on_commit_callbacks):
    publish(site, item("1"))
    connection = watch()
    publish(site, item("2"), path="/other")
    with django_capture_on_commit_callbacks(execute=True):
        connections.update(connection=connection, config={"url": f"{site.origin}/other"})
    publish(site, item("1"), item("2"), path="/other")
    assert titles() == ["1"]


def test_a_redirect_takes_no_credentials_along_and_leads_to_no_other_private_host(site, watch):
    with website() as other:
        publish(other)
        site.serve("/feed", status=302, Location=f"{other.origin}/feed")
        watch(headers={"X-Key": "hush-hush"})
        assert (site.requests[0][2]["X-Key"], other.requests[0][2]["X-Key"]) == ("hush-hush", None)
        by_name = other.origin.replace("127.0.0.1", "localhost")
        site.serve("/feed", status=302, Location=f"{by_name}/feed")
        acts.poll()
        assert len(other.requests) == 1
    assert "private address" in Poller.objects.get().problem


def test_a_private_address_is_for_admins_and_a_public_one_is_asked_less_often(
    site, watch, user, monkeypatch
):
    with pytest.raises(Refusal, match="Only admins"):
        connections.create(
            workspace=user.workspace, kind="feed", name="news", config={"url": site.origin}
        )
    monkeypatch.setattr(addresses, "_is_public", lambda address: True)
    with pytest.raises(Refusal, match="60 seconds or more"):
        watch(interval=59)
