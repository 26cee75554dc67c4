"""The daily totals of what model calls cost. A day is the workspace's own, in its time zone."""

from datetime import date
from typing import Any, NamedTuple

from django.db.models import QuerySet

from agents.messages import Usage
from sessions_app import prepared
from sessions_app.models import DailyUsage, Workspace


def record(*, workspace: Workspace, usage: Usage, unattended: bool) -> None:
    today = {"workspace": workspace, "day": workspace.today}
    spent = {
        "calls": 1,
        "tokens": usage.tokens,
        "unattended_tokens": usage.tokens if unattended else 0,
        "cost": usage.cost or 0,
        "unattended_cost": (usage.cost or 0) if unattended else 0,
        "unpriced_tokens": usage.unpriced_tokens,
        "unattended_unpriced_tokens": usage.unpriced_tokens if unattended else 0,
    }
    while not prepared.update(DailyUsage, today, add=spent):
        DailyUsage.objects.bulk_create([DailyUsage(**today)], ignore_conflicts=True)


class Spent(NamedTuple):
    tokens: int = 0
    unattended_tokens: int = 0
    unattended_cost: float = 0
    unattended_unpriced_tokens: int = 0


def spent_today(workspace: Workspace) -> Spent:
    return Spent(*next(iter(_spent_on(workspace.pk, workspace.today)), ()))


@prepared.query
def _spent_on(workspace_id: int, day: date) -> QuerySet[DailyUsage, Any]:
    return DailyUsage.objects.filter(workspace=workspace_id, day=day).values_list(*Spent._fields)
