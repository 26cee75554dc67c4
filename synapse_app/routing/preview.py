"""What a rule that is being written would do to the user's recent events."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from sessions_app.models import Workspace
from synapse_app.models import Delivery, Reason, Rule
from synapse_app.routing import rules
from synapse_app.routing.decision import Decision

EVENTS = 50

_SHOWN = ("id", "event_id", "event_type", "title", "created_at", "understood")


@dataclass(frozen=True)
class Match:
    delivery: Delivery
    decision: Decision
    taken_by: Rule | None
    """An earlier rule that matches too, and so wins."""


@dataclass(frozen=True)
class Preview:
    tried: int
    matches: list[Match]


def recent_events(workspace: Workspace) -> QuerySet[Delivery]:
    """Newest first, without those that the gate keeps from every rule."""
    routable = Delivery.objects.exclude(
        reason__in=(Reason.ECHO, Reason.CHAT_NOT_ALLOWED, Reason.PHONE_ANSWER)
    )
    return routable.filter(workspace=workspace).order_by("-id")


def of(rule: Rule, *, earlier: Sequence[Rule]) -> Preview:
    tried, matches = 0, []
    for delivery in (
        recent_events(rule.workspace)
        .select_related("workspace", "target")
        .defer("body")[:EVENTS]
        .iterator(chunk_size=10)
    ):
        tried += 1
        if rules.matches(rule, delivery):
            # Fifty envelopes at once could be hundreds of megabytes.
            light = Delivery(**{name: getattr(delivery, name) for name in _SHOWN})
            decision = rules.apply(rule, delivery)
            matches.append(Match(light, decision, rules.first_match(earlier, delivery)))
    return Preview(tried, matches)
