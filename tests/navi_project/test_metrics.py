import json
from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.db.models import F
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from agents.scripted import Answer, route, skip
from sessions_app.accounts import accounts
from sessions_app.models import WorkerProcess
from synapse_app.models import Delivery
from tests import acts
from tests.factories import UserFactory

pytestmark = pytest.mark.django_db


@pytest.fixture
def scrape(client, settings):
    settings.NAVI_METRICS_TOKEN = "scraper"

    def scrape():
        response = client.get("/metrics", headers={"Authorization": "Bearer scraper"})
        families = text_string_to_metric_families(response.text)
        return {
            " ".join([sample.name.removeprefix("navi_"), *sample.labels.values()]): sample.value
            for family in families
            for sample in family.samples
        }

    return scrape


@pytest.mark.parametrize("configured", ["", "scraper"])
def test_it_takes_the_metrics_token_or_a_superusers(client, settings, admin, configured):
    settings.NAVI_METRICS_TOKEN = configured

    def status(header):
        return client.get("/metrics", headers={"Authorization": header}).status_code

    lesser = accounts.create_token(user=UserFactory(role="admin", is_staff=True))
    for header in ("", "Bearer", "Bearer ", "Bearer wröng", "Basic scraper", f"Bearer {lesser}"):
        assert status(header) == 401, header
    assert status("bearer  scraper ") == (200 if configured else 401)
    assert status(f"Bearer {accounts.create_token(user=admin)}") == 200


def test_an_idle_installation_reports_zeros(scrape):
    figures = scrape()
    assert set(figures.values()) == {0}
    assert {"backlog_deliveries held", "outbox_events failed", "workers"} <= figures.keys()


def test_the_backlog_has_a_size_and_an_age_across_accounts(scrape, target, admin_target):
    acts.react(target)
    acts.send(target)
    old = acts.send(admin_target)
    earlier = timezone.now() - timedelta(days=1)
    Delivery.objects.filter(pk=old.pk).update(started_at=earlier, due_at=earlier)
    figures = scrape()
    assert (figures["backlog_deliveries held"], figures["backlog_deliveries accepted"]) == (1, 2)
    assert (figures["queue_due delivery"], figures["queue_claimed delivery"]) == (2, 0)
    assert figures["backlog_age_seconds accepted"] // 86400 == 1
    assert figures["queue_lag_seconds delivery"] // 86400 == 1


def test_outcomes_tokens_and_the_outbox_follow_real_reactions(scrape, model, target, hub):
    hub.status = 503
    model.queue(replace(skip(), tokens=10), replace(route(), tokens=20), Answer("Ok.", tokens=40))
    acts.react(target)
    acts.react(target)
    figures = scrape()
    assert figures["recent_outcomes dispatcher_skip skipped"] == 1
    assert figures["recent_outcomes  finished"] == 1
    assert (figures["model_calls_total"], figures["tokens_total unattended"]) == (3, 70)
    assert figures["outbox_events queued"] == 1
    assert target.workspace.person.username not in json.dumps(figures)


def test_latencies_are_quantiles_of_the_last_five_minutes(scrape, target):
    for seconds in range(1, 12):
        ended = timezone.now() - timedelta(minutes=6 if seconds == 11 else 0)
        Delivery.objects.filter(pk=acts.send(target).pk).update(
            status="finished", ended_at=ended, started_at=ended - timedelta(seconds=seconds)
        )
    Delivery.objects.update(routed_at=F("started_at") + timedelta(seconds=0.5))
    figures = scrape()
    assert [figures[f"recent_latency_seconds {q} ended"] for q in (0.5, 0.9, 0.99)] == [5, 9, 10]
    assert figures["recent_latency_seconds 0.5 routed"] == 0.5
    assert figures["recent_outcomes  finished"] == 10


def test_only_workers_with_a_recent_heartbeat_count(scrape):
    for days in (0, 1):
        WorkerProcess(f"host{days}", 8, timezone.now() - timedelta(days=days)).save()
    figures = scrape()
    assert (figures["workers"], figures["worker_slots"]) == (1, 8)


def test_with_the_database_down_the_scrape_fails(scrape, client):
    def down(*args):
        raise OperationalError

    with connection.execute_wrapper(down):
        response = client.get("/metrics", headers={"Authorization": "Bearer scraper"})
    assert response.status_code == 503
