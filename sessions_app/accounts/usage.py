"""The daily totals of what model calls cost. A day is the workspace's own, in its time zone."""

from typing import NamedTuple

from django.db.models import F

from agents.messages import Usage
from sessions_app.models import DailyUsage, Workspace


def record(*, workspace: Workspace, usage: Usage, unattended: bool) -> None:
    day = workspace.today
    while not DailyUsage.objects.filter(workspace=workspace, day=day).update(
        calls=F("calls") + 1,
        tokens=F("tokens") + usage.tokens,
        unattended_tokens=F("unattended_tokens") + (usage.tokens if unattended else 0),
        cost=F("cost") + (usage.cost or 0),
    ):
        DailyUsage.objects.bulk_create(
            [DailyUsage(workspace=workspace, day=day)], ignore_conflicts=True
        )


class Spent(NamedTuple):
    tokens: int = 0
    unattended_tokens: int = 0


def spent_today(workspace: Workspace) -> Spent:
    today = DailyUsage.objects.filter(workspace=workspace, day=workspace.today)
    return Spent(*today.values_list(*Spent._fields).first() or ())
