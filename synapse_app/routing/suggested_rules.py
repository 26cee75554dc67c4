"""Rules that would do for free what the dispatcher keeps deciding. None is saved unasked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from agents.messages import Usage
from sessions_app.errors import Refusal
from sessions_app.models import Workspace
from synapse_app.models import Delivery, Pin, Reason, Rule, Target
from synapse_app.preferences import user_settings
from synapse_app.routing import rule_from_event, rulebook, rules

LEAST_EVENTS = 20
DECISIONS_READ = 2000
MOST_SUGGESTED = 10
FIELDS = ("event_type", "condition", "action", "profile_id", "session_key", "level")

_KEYS_CHECKED = 20
_READ = ("target", "event_type", "reason", "profile_id", "session_key", "dispatcher_usage")


@dataclass(frozen=True)
class Trial:
    """A rule, tried on the latest events that it matches. That needs no model."""

    events: int
    changed_ids: list[int]
    """Those that it would have routed otherwise than they were."""


@dataclass(frozen=True)
class Suggestion:
    rule: Rule
    """Checked, and not saved."""
    target: Target
    events: int
    since: datetime
    tokens: int
    """What the dispatcher spent on those events, which the rule would have saved."""
    cost: float | None
    delivery_ids: list[int]
    """The latest of those events."""
    backtest: Trial
    answers: int = 0
    """How many of the user's pins agree on it, if it is offered for that reason."""

    @property
    def query(self) -> str:
        """Fills in the form for a new rule."""
        return urlencode(self.fields)

    @property
    def fields(self) -> dict[str, str]:
        return {name: getattr(self.rule, name) for name in FIELDS}


def for_workspace(workspace: Workspace) -> list[Suggestion]:
    """Those that would save the most come first."""
    targets = workspace.targets.in_bulk()
    # A rule tells senders apart by an event's source, so it covers all targets of one scheme.
    kinds: dict[str, dict[str, list[Delivery]]] = {}
    for event in _decided_by_dispatcher(workspace):
        by_scheme = kinds.setdefault(event.event_type.strip().casefold(), {})
        by_scheme.setdefault(targets[event.target_id].scheme, []).append(event)
    found = []
    for by_scheme in kinds.values():
        for events in by_scheme.values():
            target_id, count = Counter(event.target_id for event in events).most_common(1)[0]
            if count < LEAST_EVENTS or len({event.profile_id for event in events}) > 1:
                continue
            target = targets[target_id]
            if rule := _rule_for(workspace, events, condition_for(target, [*by_scheme])):
                found.append(with_evidence(rule, target, events, since=events[-1].created_at))
    return sorted(found, key=lambda suggestion: -suggestion.tokens)[:MOST_SUGGESTED]


def _decided_by_dispatcher(workspace: Workspace) -> list[Delivery]:
    """Newest first. What it decided under other instructions is no evidence."""
    saved = user_settings.of(workspace)
    latest = (
        Delivery.objects.filter(workspace=workspace).order_by("-id").values("pk")[:DECISIONS_READ]
    )
    decided = Delivery.objects.filter(
        pk__in=latest,
        dispatcher_usage__has_key="model",
        instructions_version=saved.instructions_version,
        dispatcher_instructions_version=saved.dispatcher_instructions_version,
    )
    events = decided.only("created_at", *_READ).order_by("-id")
    return [e for e in events if e.profile_id or e.reason == Reason.DISPATCHER_SKIP]


def condition_for(target: Target, schemes: Sequence[str]) -> str:
    if not target.is_hub:
        return f"source == '{target.scheme}'"
    return " && ".join(f"source != '{name}'" for name in schemes if name != target.scheme)


def _rule_for(workspace: Workspace, events: Sequence[Delivery], condition: str) -> Rule | None:
    """None unless a rule can route them just as they were, and nothing of the user's objects."""
    latest = Delivery.objects.filter(pk__in=[event.pk for event in events[:_KEYS_CHECKED]])
    latest = latest.defer("body").order_by("-id")
    newest = latest[0]
    # A rule that is switched off counts too: its owner has considered these events.
    if any(rules.matches(rule, newest) for rule in workspace.rules.all()):
        return None
    keys = {event.session_key for event in events}
    if len(keys) == 1:
        templates = [rule_from_event.literal(keys.pop())]
    else:
        templates = [*{rule_from_event.key_template(e): None for e in latest.iterator(1)}]
    for template in templates:
        fields: dict[str, Any] = rule_from_event.rule_for(newest) | {"session_key": template}
        try:
            rule = rulebook.draft(workspace=workspace, condition=condition, **fields)
        except Refusal:  # Such as a profile that the account has lost.
            return None
        if all(rules.apply(rule, e).session_key == e.session_key for e in latest.iterator(1)):
            return None if _breaks_a_pin(rule, newest.event_type) else rule
    return None


def _breaks_a_pin(rule: Rule, event_type: str) -> bool:
    action = Pin.Action.REACT if rule.action == Rule.Action.ROUTE else Pin.Action.SKIP
    pins = rule.workspace.pins.filter(event_type__iexact=event_type)
    differing = pins.exclude(action=action, profile_id__in=("", rule.profile_id))
    return any(rules.matches(rule, pin.event) for pin in differing.iterator(1))


def with_evidence(
    rule: Rule, target: Target, events: Sequence[Delivery], *, since: datetime
) -> Suggestion:
    spent = [Usage(**event.dispatcher_usage) for event in events]
    costs = [usage.cost for usage in spent if usage.cost is not None]
    return Suggestion(
        rule=rule,
        target=target,
        events=len(events),
        since=since,
        tokens=sum(usage.tokens for usage in spent),
        cost=sum(costs) if len(costs) == len(spent) else None,
        delivery_ids=[event.pk for event in events[:LEAST_EVENTS]],
        backtest=Trial(len(events), []),
    )
