"""The daily totals of what model calls cost."""

from typing import NamedTuple

from django.db.models import F
from django.utils import timezone

from agents.messages import Usage
from sessions_app.models import DailyUsage


def record(*, user_id: int, usage: Usage, unattended: bool) -> None:
    day = timezone.localdate()
    while not DailyUsage.objects.filter(user_id=user_id, day=day).update(
        calls=F("calls") + 1,
        tokens=F("tokens") + usage.tokens,
        unattended_tokens=F("unattended_tokens") + (usage.tokens if unattended else 0),
        cost=F("cost") + (usage.cost or 0),
    ):
        DailyUsage.objects.bulk_create(
            [DailyUsage(user_id=user_id, day=day)], ignore_conflicts=True
        )


class Spent(NamedTuple):
    tokens: int = 0
    unattended_tokens: int = 0


def spent_today(user_id: int) -> Spent:
    today = DailyUsage.objects.filter(user_id=user_id, day=timezone.localdate())
    return Spent(*today.values_list(*Spent._fields).first() or ())
