from datetime import timedelta

import pytest
from django.core.cache import caches
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from agents.scripted import Answer, call, route, skip
from sessions_app.models import DailyUsage
from synapse_app.models import Delivery
from synapse_app.pages.activity import chart, filters, selection
from tests import acts
from tests.factories import RuleFactory, TargetFactory

ACTIVITY = "/app/activity"
HTMX = {"HX-Request": "true"}


@pytest.fixture(autouse=True)
def signed_in(client, user):
    client.force_login(user)
    caches["process"].clear()


def stored(target, count=1, **fields):
    fields = {"event_type": "todo.created", "event_id": "e", "status": "finished"} | fields
    digest = Delivery.digest_of(fields["event_id"])
    if fields["status"] not in Delivery.UNFINISHED:
        fields.setdefault("ended_at", timezone.now())
    return Delivery.objects.bulk_create(
        Delivery(workspace=target.workspace, target=target, event_id_digest=digest, **fields)
        for _ in range(count)
    )


def listed(client, **query):
    return client.get(ACTIVITY, query).context["page"].deliveries


def statements(client, url):
    with CaptureQueriesContext(connection) as queries:
        assert client.get(url).status_code == 200
    return [query["sql"] for query in queries]


@pytest.mark.parametrize("path", ["", "/banners", "/chart", "/1", "/1/envelope.json"])
def test_a_stranger_is_sent_to_the_login(client, path):
    client.logout()
    assert client.get(ACTIVITY + path).url.startswith("/app/login")


def test_an_empty_list_says_how_to_get_an_event(client):
    assert "Get your first event" in client.get(ACTIVITY).text


def test_events_that_caused_no_run_are_listed_too_with_their_reason(client, model, target, user):
    RuleFactory(workspace=user.workspace, name="No pings", event_type="ping")
    model.queue(skip("Routine noise."), route(), "Done.")
    events = [acts.react(target, event_type=name) for name in ("ping", "backup", "alert")]
    response = client.get(ACTIVITY)
    assert response.context["page"].deliveries == events[::-1]
    assert "Rule “No pings”" in response.text
    assert "Routine noise." in response.text


def test_nothing_of_another_user_is_listed_or_counted(client, admin_target):
    stored(admin_target, status="held", reason="loop")
    stored(admin_target, status="failed", reason="model_failed")
    assert listed(client) == listed(client, target=admin_target.pk) == []
    assert admin_target.token_ref not in client.get(ACTIVITY, {"target": admin_target.pk}).text
    assert "callout" not in client.get(reverse("activity-banners")).text
    assert client.get(reverse("activity-chart")).context["event_count"] == 0


def test_filters_narrow_the_list_together(client, user, target):
    other = TargetFactory(workspace=user.workspace)
    stored(target, profile_id="assistant")
    held = stored(target, status="held", reason="loop")
    budget = stored(other, status="held", reason="budget", profile_id="assistant")
    assert listed(client, status=" Held ") == budget + held
    assert listed(client, status="held", reason="loop") == held
    assert listed(client, target=other.pk) == budget
    assert listed(client, status="held", profile="Assistant") == budget


@pytest.mark.parametrize("words", ["DISK  full ", "ДИСК", "100%", "alert:db-1", "évé(nement"])
def test_search_ignores_case_and_spacing_in_any_script(client, target, words):
    stored(target, understood="1000 other things")
    wanted = stored(
        target, understood="The disk is 100% full", task="Диск ÉVÉ(NEMENT", session_key="alert:db-1"
    )
    assert listed(client, q=words) == wanted


@pytest.mark.parametrize(
    "query", [{"status": "lost"}, {"target": "x"}, {"before": "9" * 30}, {"q": "a\0"}]
)
def test_a_bad_filter_is_named_in_place(client, query):
    response = client.get(ACTIVITY, query)
    assert response.status_code == 400
    assert "Clear the filters" in response.text


def test_paging_misses_and_repeats_nothing_while_events_arrive(client, target):
    events = stored(target, filters.PAGE_SIZE + 5)
    first = client.get(ACTIVITY).context["page"]
    stored(target, 3)
    second = client.get(ACTIVITY, {"before": first.older}).context["page"]
    assert first.deliveries + second.deliveries == events[::-1]
    assert second.older is None


def test_a_live_filter_reads_the_latest_events_and_offers_the_rest(client, target, monkeypatch):
    monkeypatch.setattr(filters, "SCAN_LENGTH", 3)
    old = stored(target, understood="needle", event_id="evt-17", profile_id="secretary")
    stored(target, 2)
    new = stored(target, understood="needle", profile_id="secretary")
    response = client.get(ACTIVITY, {"profile": "secretary"})
    assert response.context["page"].deliveries == new
    assert "Search the older ones" in response.text
    rest = {"profile": "secretary", "before": response.context["page"].older}
    assert listed(client, **rest) == old
    assert client.get(ACTIVITY, rest, headers=HTMX).status_code == 204
    assert listed(client, q="evt-17") == old
    assert listed(client, q="needl") == new + old


def test_the_list_makes_the_same_queries_however_long_and_loads_no_payload(client, user, target):
    stored(target)
    few = statements(client, ACTIVITY)
    for _ in range(5):
        stored(
            TargetFactory(workspace=user.workspace),
            5,
            reason="rule",
            rule="r",
            profile_id="assistant",
        )
    many = statements(client, ACTIVITY)
    assert len(many) == len(few)
    assert not [sql for sql in many for column in Delivery.BULKY if f'"{column}"' in sql]


def test_the_chart_counts_by_local_day_and_outcome(client, user, target, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    midnight = timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0)
    stored(target, 3, created_at=midnight)
    stored(target, status="failed", created_at=midnight)
    stored(target, 2, status="skipped", created_at=midnight - timedelta(seconds=1))
    stored(target, created_at=midnight - timedelta(days=chart.DAYS))
    DailyUsage.objects.create(
        workspace=user.workspace, day=midnight.date(), tokens=12_300, cost=0.25
    )
    response = client.get(reverse("activity-chart"))
    *_, yesterday, today = response.context["days"]
    assert (yesterday.events, today.events) == ({"skipped": 2}, {"finished": 3, "failed": 1})
    assert response.context["event_count"] == 6
    assert today.event_bar[-1].y == pytest.approx(0)
    assert "12.3k tokens, $0.25" in response.text


def test_a_model_with_no_price_is_charted_in_tokens_not_as_free(client, user):
    user.workspace.daily_usage.create(day=timezone.localdate(), tokens=500, unpriced_tokens=500)
    response = client.get(reverse("activity-chart"))
    assert response.context["days"][-1].spend_bar
    assert "$" not in response.text


def test_only_a_costly_count_is_cached(client, target, monkeypatch):
    def charted():
        return client.get(reverse("activity-chart")).context["event_count"]

    stored(target)
    assert charted() == 1
    stored(target)
    assert charted() == 2
    monkeypatch.setattr(chart, "COUNTED_PER_SECOND", 0.01)
    charted()
    stored(target)
    assert charted() == 2


@pytest.fixture
def looping(model, target, user):
    """Two events that the breaker holds."""
    acts.configure(user, loop_limit_runs=1)
    model.script = lambda prompt: route(session_key="k") if prompt.is_dispatch else "Done."
    return [acts.react(target) for _ in range(3)][1:]


@pytest.mark.parametrize(
    ("door", "status"), [("held-resume", "finished"), ("held-discard", "discarded")]
)
def test_held_events_are_released_in_one_step_for_one_reason(client, target, looping, door, status):
    [other] = stored(target, status="held", reason="budget")
    assert "2 events are held" in client.get(ACTIVITY).text
    assert "2 events." in client.post(reverse(door, args=["loop"]), follow=True).text
    acts.work(*looping, other)
    assert [event.status for event in [*looping, other]] == [status, status, "held"]


def test_resuming_with_no_model_says_why_it_cannot(client, target):
    acts.react(target)
    response = client.post(reverse("held-resume", args=["no_model"]), follow=True)
    assert "set NAVI_MODEL and restart" in response.text


def test_model_failures_are_replayed_together_and_repeat_no_tool(client, model, target, user):
    wrong_key = Answer("Wrong key.", status=401)
    model.queue(wrong_key, route(), call("notify", message="Once."), wrong_key)
    events = [acts.react(target), acts.react(target)]
    assert "The model failed on 2 events" in client.get(ACTIVITY).text
    model.script = lambda prompt: route() if prompt.is_dispatch else "Done."
    response = client.post(reverse("failures-replay"), follow=True)
    acts.work(*events)
    assert "Replayed 2 events." in response.text
    assert [event.status for event in events] == ["finished", "finished"]
    assert user.workspace.notifications.filter(message="Once.").count() == 1


def test_a_great_many_failures_are_replayed_oldest_first(client, target, monkeypatch):
    monkeypatch.setattr(selection, "AT_ONCE", 2)
    stored(target, 3, status="skipped", reason="dispatcher_failed")
    assert "Replay the oldest 2" in client.get(ACTIVITY).text
    client.post(reverse("failures-replay"))
    assert [event.status for event in listed(client)] == ["skipped", "accepted", "accepted"]


def test_a_dismissed_banner_returns_only_for_new_failures(client, target):
    stored(target, 2, status="failed", reason="model_failed")
    assert "The model failed on" not in client.post(reverse("failures-dismiss"), follow=True).text
    stored(target, status="failed", reason="model_failed")
    assert "The model failed on 1 event" in client.get(ACTIVITY).text


def test_the_page_says_when_reactions_are_off(client, user):
    acts.configure(user, reactions_enabled=False)
    assert "Reactions are off" in client.get(ACTIVITY).text
