"""What model calls have cost, by day, by target and by rule.

The days come from the daily totals, which hold every call. Targets and rules come from the
receipts of the events that arrived in the period, so that no reaction has to write one more row.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from agents.messages import Usage
from sessions_app.models import DailyUsage, Workspace
from synapse_app.models import Attachment, Attempt, Delivery

DEFAULT_DAYS = 30
MOST_DAYS = 366

_READ = ("rule", "dispatcher_usage", "run", "run__tokens", "run__unpriced_tokens", "run__cost")


@dataclass(frozen=True)
class Amount:
    tokens: int = 0
    unpriced_tokens: int = 0
    known_cost: float = 0
    """US dollars, of the tokens that have a price."""

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(
            self.tokens + other.tokens,
            self.unpriced_tokens + other.unpriced_tokens,
            round(self.known_cost + other.known_cost, 12),
        )

    @classmethod
    def of_call(cls, stored: dict[str, Any]) -> "Amount":
        spent = Usage(**stored)
        return cls(spent.tokens, spent.unpriced_tokens, spent.cost or 0)

    @classmethod
    def of_day(cls, day: DailyUsage) -> "Amount":
        return cls(day.tokens, day.unpriced_tokens, round(day.cost, 12))

    @property
    def cost(self) -> float | None:
        """None if any of the tokens have no price."""
        return None if self.unpriced_tokens else self.known_cost

    def without(self, part: "Amount") -> "Amount":
        tokens = max(self.tokens - part.tokens, 0)
        unpriced = min(max(self.unpriced_tokens - part.unpriced_tokens, 0), tokens)
        cost = max(round(self.known_cost - part.known_cost, 9), 0)
        return Amount(tokens, unpriced, cost if tokens else 0)


class Line(NamedTuple):
    name: str
    amount: Amount
    target_id: UUID | None = None


class Day(NamedTuple):
    day: date
    amount: Amount


@dataclass(frozen=True)
class Report:
    since: date
    total: Amount
    days: list[Day]
    """The latest first. A day with no call is left out."""
    targets: list[Line]
    rules: list[Line]
    """The events that the dispatcher routed are under the empty name."""
    other: Amount
    """Of the total, what no receipt of the period accounts for."""

    @property
    def exceeds_total(self) -> bool:
        """Events that were moved here bring their receipts, and leave their days' totals behind."""
        return sum(line.amount.tokens for line in self.targets) > self.total.tokens


def report(workspace: Workspace, *, days: int = DEFAULT_DAYS) -> Report:
    since = workspace.today - timedelta(days=days - 1)
    by_target, by_rule = defaultdict[UUID, Amount](Amount), defaultdict[str, Amount](Amount)
    for target_id, rule, amount in _charges(workspace, since):
        by_target[target_id] += amount
        by_rule[rule] += amount
    names = dict(workspace.targets.values_list("pk", "token_ref"))
    recorded = workspace.daily_usage.filter(day__gte=since).order_by("-day")
    by_day = [Day(row.day, Amount.of_day(row)) for row in recorded]
    total = sum((each.amount for each in by_day), Amount())
    return Report(
        since=since,
        total=total,
        days=by_day,
        targets=_dearest_first([Line(names.get(pk, ""), a, pk) for pk, a in by_target.items()]),
        rules=_dearest_first([Line(*each) for each in by_rule.items()]),
        other=total.without(sum(by_target.values(), Amount())),
    )


def _charges(workspace: Workspace, since: date) -> Iterator[tuple[UUID, str, Amount]]:
    """A run that handled several events counts once, for the first of them."""
    start = datetime.combine(since, time.min, workspace.zone)
    counted: set[int] = set()
    for target_id, rule, dispatch, run_id, tokens, unpriced, cost in _receipts(workspace, start):
        if dispatch:
            yield target_id, rule, Amount.of_call(dispatch)
        if tokens and run_id not in counted:
            counted.add(run_id)
            yield target_id, rule, Amount(tokens, unpriced, cost or 0)
    heard = Attachment.objects.filter(
        workspace=workspace, delivery__created_at__gte=start, transcription_usage__isnull=False
    )
    read = ("delivery__target", "delivery__rule", "transcription_usage")
    for target_id, rule, spent in heard.values_list(*read).iterator():
        yield target_id, rule, Amount.of_call(spent)


def _receipts(workspace: Workspace, start: datetime) -> Iterator[tuple[Any, ...]]:
    events = Delivery.objects.of(workspace).filter(created_at__gte=start)
    earlier = Attempt.objects.filter(delivery__workspace=workspace, delivery__created_at__gte=start)
    yield from earlier.order_by("id").values_list("delivery__target", *_READ).iterator()
    spending = events.exclude(dispatcher_usage__isnull=True, run=None)
    yield from spending.order_by("created_at").values_list("target", *_READ).iterator()


def _dearest_first(lines: list[Line]) -> list[Line]:
    return sorted(lines, key=lambda line: (-line.amount.known_cost, -line.amount.tokens))
