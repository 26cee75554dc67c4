"""A fortnight of events by outcome and of spend, drawn apart from the page so as not to slow it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from django.contrib.auth.decorators import login_required
from django.core.cache import caches
from django.db.models import Case, Count, When
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_safe

from sessions_app.models import DailyUsage, Workspace
from sessions_app.pages.access import UserRequest
from synapse_app.models import Delivery, Status

DAYS = 14
# From the bottom of a bar to its top.
STACKED = (
    *(Status.FINISHED, Status.SKIPPED, Status.DISCARDED, Status.FAILED),
    *(Status.HELD, Status.WAITING, Status.RUNNING, Status.ACCEPTED),
)
COUNTED_PER_SECOND = 1000
LONGEST_CACHE_SECONDS = 120

# In the plot's own units. One failure among thousands of events must still show.
HEIGHT, THINNEST = 100, 1.5


@dataclass(frozen=True)
class Slice:
    tone: str
    y: float
    height: float


@dataclass(frozen=True)
class Day:
    date: date
    events: Mapping[str, int]
    usage: DailyUsage
    event_bar: list[Slice]
    spend_bar: list[Slice]


@login_required
@require_safe
def chart(request: UserRequest) -> HttpResponse:
    today = timezone.localdate()
    dates = [today - timedelta(days=ago) for ago in reversed(range(DAYS))]
    events = _events_by_day(request.workspace, dates)
    recorded = {row.day: row for row in request.workspace.daily_usage.filter(day__gte=dates[0])}
    usage = [recorded.get(day, DailyUsage()) for day in dates]
    cost, tokens = sum(row.cost for row in usage), sum(row.tokens for row in usage)
    is_partial = any(row.unpriced_tokens for row in usage)
    # A local model has no price, and its tokens are then the only measure of spend.
    spend = [{"accent": row.cost if cost else row.tokens} for row in usage]
    columns = zip(dates, events, usage, _bars(events), _bars(spend), strict=True)
    totals = sum(map(Counter, events), Counter[str]())
    context = {
        "days": [Day(*column) for column in columns],
        "totals": {status: totals[status] for status in STACKED if totals[status]},
        "event_count": totals.total(),
        "cost": None if is_partial and not cost else cost,
        "tokens": tokens,
        "is_partial": is_partial,
    }
    return render(request, "activity/chart.html", context)


def _events_by_day(workspace: Workspace, dates: list[date]) -> list[dict[str, int]]:
    """The more there was to count, the longer the result is kept. A small count is always exact."""
    key = f"activity-chart:{workspace.pk}:{dates[-1]}"
    if (days := caches["process"].get(key)) is None:
        days = _count(workspace, dates)
        seconds = sum(sum(day.values()) for day in days) // COUNTED_PER_SECOND
        caches["process"].set(key, days, min(seconds, LONGEST_CACHE_SECONDS))
    return days


def _count(workspace: Workspace, dates: list[date]) -> list[dict[str, int]]:
    starts = [datetime.combine(day, time.min, timezone.get_current_timezone()) for day in dates]
    # Not TruncDate, for which SQLite calls Python on each row.
    day = Case(*reversed([When(created_at__gte=start, then=n) for n, start in enumerate(starts)]))
    recent = Delivery.objects.filter(workspace=workspace, created_at__gte=starts[0])
    rows = recent.annotate(day=day).values_list("day", "status").annotate(count=Count("*"))
    counts = {(n, status): count for n, status, count in rows}
    return [
        {status.value: counts[n, status] for status in STACKED if (n, status) in counts}
        for n in range(len(dates))
    ]


def _bars(days: Sequence[Mapping[str, float]]) -> list[list[Slice]]:
    tallest = max(sum(day.values()) for day in days)
    bars = []
    for day in days:
        parts = {tone: amount for tone, amount in day.items() if amount}
        room, top, bar = HEIGHT - THINNEST * len(parts), float(HEIGHT), []
        for tone, amount in parts.items():
            height = THINNEST + room * amount / tallest
            top -= height
            bar.append(Slice(tone, round(top, 2), round(height, 2)))
        bars.append(bar)
    return bars


urlpatterns = [path("activity/chart", chart, name="activity-chart")]
