"""The figures behind /metrics. They are read from the database, so any process gives the same."""

import math
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Min, Q, Sum
from django.utils import timezone
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from sessions_app.models import Approval, DailyUsage, Workspace
from sessions_app.queue import jobs, worker
from synapse_app.models import Delivery, OutboxEvent, Status

WINDOW = timedelta(minutes=5)
QUANTILES = (0.5, 0.9, 0.99)
LATENCY_SAMPLE = 2000


class Measurements(Collector):
    def collect(self) -> Iterator[Metric]:
        for measure in (_backlog, _outcomes, _latencies, _usage, _outbox, _queues, _workers):
            yield from measure()


def _backlog() -> Iterator[Metric]:
    # Naming every user lets these queries use the indexes that begin with the user.
    everyone = Workspace.objects.values("pk")
    unfinished = Delivery.objects.filter(workspace__in=everyone, status__in=Delivery.UNFINISHED)
    rows = list(unfinished.values_list("status").annotate(Count("id"), Min("started_at")))
    none = dict.fromkeys(Delivery.UNFINISHED, 0)
    counts = {status: count for status, count, _ in rows}
    ages = {status: _age(oldest) for status, _, oldest in rows}
    yield _gauge("backlog_deliveries", "Deliveries that have not ended.", "status", none | counts)
    yield _gauge("backlog_age_seconds", "The age of the oldest of them.", "status", none | ages)
    pending = Approval.objects.filter(workspace__in=everyone, status=Approval.Status.PENDING)
    yield GaugeMetricFamily("navi_approvals_pending", "Unanswered approvals.", pending.count())


def _outcomes() -> Iterator[Metric]:
    counts = {(status, ""): 0 for status in Status.values if status not in Delivery.UNFINISHED}
    recent = Delivery.objects.filter(ended_at__gt=timezone.now() - WINDOW)
    for status, reason, count in recent.values_list("status", "reason").annotate(Count("id")):
        counts[status, reason] = count
    family = GaugeMetricFamily(
        "navi_recent_outcomes",
        "Deliveries that ended in the last five minutes.",
        labels=["status", "reason"],
    )
    for labels, count in counts.items():
        family.add_metric(labels, count)
    yield family


def _latencies() -> Iterator[Metric]:
    recent = Delivery.objects.filter(ended_at__gt=timezone.now() - WINDOW).order_by("-ended_at")
    rows = list(recent.values_list("started_at", "routed_at", "ended_at")[:LATENCY_SAMPLE])
    spans = {
        # A replay that goes on from a transcript keeps the routing of the earlier attempt.
        "routed": [routed - start for start, routed, _ in rows if routed and routed >= start],
        "ended": [ended - start for start, _, ended in rows if ended],
    }
    family = GaugeMetricFamily(
        "navi_recent_latency_seconds",
        "From ack or replay until routed or ended, for deliveries ended in the last five minutes.",
        labels=["until", "quantile"],
    )
    for until, sample in spans.items():
        sample.sort()
        for quantile in QUANTILES if sample else ():
            span = sample[math.ceil(quantile * len(sample)) - 1]
            family.add_metric([until, str(quantile)], span.total_seconds())
    yield family


def _usage() -> Iterator[Metric]:
    fields = ("calls", "tokens", "unattended_tokens", "cost")
    sums = DailyUsage.objects.aggregate(*(Sum(field) for field in fields))
    calls, tokens, unattended, cost = (sums[f"{field}__sum"] or 0 for field in fields)
    yield CounterMetricFamily("navi_model_calls", "Model calls that were answered.", calls)
    family = CounterMetricFamily("navi_tokens", "Tokens of those calls.", labels=["work"])
    family.add_metric(["unattended"], unattended)
    family.add_metric(["attended"], tokens - unattended)
    yield family
    yield CounterMetricFamily("navi_cost_dollars", "Their cost, where the price is known.", cost)


def _outbox() -> Iterator[Metric]:
    statuses = (OutboxEvent.Status.QUEUED, OutboxEvent.Status.FAILED)
    undelivered = OutboxEvent.objects.filter(status__in=statuses)
    rows = list(undelivered.values_list("status").annotate(Count("id"), Min("created_at")))
    counts = dict.fromkeys(statuses, 0) | {status: count for status, count, _ in rows}
    oldest = next((at for status, _, at in rows if status == OutboxEvent.Status.QUEUED), None)
    yield _gauge("outbox_events", "Events that the hub has not taken.", "status", counts)
    yield GaugeMetricFamily("navi_outbox_age_seconds", "The oldest queued one's age.", _age(oldest))


def _queues() -> Iterator[Metric]:
    due, lag, claimed = {}, {}, {}
    is_due = Q(due_at__lte=timezone.now())
    for model in jobs.queues():
        name, rows = model._meta.model_name, model._default_manager
        figures = rows.filter(due_at__isnull=False).aggregate(
            due=Count("id", filter=is_due),
            since=Min("due_at", filter=is_due),
            claimed=Count("id", filter=~is_due & ~Q(holder="")),
        )
        due[name], claimed[name] = figures["due"], figures["claimed"]
        lag[name] = _age(figures["since"])
    yield _gauge("queue_due", "Rows that wait for a free worker.", "queue", due)
    yield _gauge("queue_lag_seconds", "How long the first of them has waited.", "queue", lag)
    yield _gauge("queue_claimed", "Rows that a worker is working on.", "queue", claimed)


def _workers() -> Iterator[Metric]:
    slots = list(worker.alive().values_list("concurrency", flat=True))
    yield GaugeMetricFamily("navi_workers", "Workers with a recent heartbeat.", len(slots))
    yield GaugeMetricFamily("navi_worker_slots", "Reactions that they can run at once.", sum(slots))


def _gauge(name: str, meaning: str, label: str, values: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"navi_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([str(key)], value)
    return family


def _age(moment: datetime | None) -> float:
    return max((timezone.now() - moment).total_seconds(), 0) if moment else 0
