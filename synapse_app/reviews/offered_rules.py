"""Where all answers about a kind of event agree: the rule that would route it with no model."""

import glob
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from sessions_app.conversations import conversations
from sessions_app.errors import Refusal
from sessions_app.models import Workspace
from sessions_app.providers import catalogue
from synapse_app.models import Delivery, Pin, Reason, Rule, Status, Target
from synapse_app.routing import examples, preview, rule_from_event, rulebook, rules, suggested_rules
from synapse_app.routing.suggested_rules import Suggestion, Trial

LEAST_ANSWERS = 3
EVENTS_TRIED = 50


def with_suggested(workspace: Workspace) -> list[Suggestion]:
    """Those from the answers first, and then those from the dispatcher's own decisions."""
    offered = for_workspace(workspace)
    covered = {(each.rule.event_type, each.target.scheme) for each in offered}
    others = suggested_rules.for_workspace(workspace)
    return offered + [s for s in others if (s.rule.event_type, s.target.scheme) not in covered]


def for_workspace(workspace: Workspace) -> list[Suggestion]:
    """The most answers first. A pin is an answer, however it was made."""
    kinds: dict[str, list[Pin]] = {}
    light = workspace.pins.select_related("target").defer("envelope_json", "gist")
    for pin in examples.with_profiles(light):
        kinds.setdefault(pin.event_type.strip().casefold(), []).append(pin)
    agreed = sorted(filter(_agree, kinds.values()), key=len, reverse=True)
    offers = (_offer(workspace, pins) for pins in agreed[: suggested_rules.MOST_SUGGESTED])
    return [offer for offer in offers if offer]


def _agree(pins: Sequence[Pin]) -> bool:
    actions = {pin.action for pin in pins}
    return (
        len(pins) >= LEAST_ANSWERS
        and actions in ({Pin.Action.SKIP}, {Pin.Action.REACT})
        and len({pin.profile_id for pin in pins} - {""}) <= 1
    )


def _offer(workspace: Workspace, pins: Sequence[Pin]) -> Suggestion | None:
    targets = [pin.target for pin in pins if pin.target]
    # Answers about one sender's events say nothing of another's that have the same type.
    if len({target.scheme for target in targets}) != 1:
        return None
    newest = pins[0].event
    if any(rules.matches(rule, newest) for rule in workspace.rules.all()):
        return None
    if (rule := _rule_for(workspace, pins, targets[0])) is None:
        return None
    events = [*_recent_matches(rule, pins[0].event_type)]
    changed = [event.pk for event in events if _would_change(rule, event)]
    # Three unwanted newsletters are no reason to ignore all mail.
    unanswered = {*changed} - {pin.delivery_id for pin in pins}
    if rule.action == Rule.Action.IGNORE and len(unanswered) >= len(pins):
        return None
    since = events[-1].created_at if events else pins[-1].received_at
    offer = suggested_rules.with_evidence(rule, targets[0], events, since=since)
    return replace(offer, answers=len(pins), backtest=Trial(len(events), changed))


def _rule_for(workspace: Workspace, pins: Sequence[Pin], target: Target) -> Rule | None:
    fields: dict[str, Any] = {"action": Rule.Action.IGNORE}
    if pins[0].action == Pin.Action.REACT:
        if (template := _key_template(pins)) is None:
            return None
        profile = catalogue.resolve(workspace, max(pin.profile_id for pin in pins))
        fields = {"action": Rule.Action.ROUTE, "profile_id": profile.id, "session_key": template}
    schemes = sorted({*workspace.targets.values_list("scheme", flat=True)})
    try:
        return rulebook.draft(
            workspace=workspace,
            event_type=glob.escape(pins[0].event_type.strip()),
            condition=suggested_rules.condition_for(target, schemes),
            **fields,
        )
    except Refusal:  # Such as a type that is too long for a rule.
        return None


def _key_template(pins: Sequence[Pin]) -> str | None:
    """None unless one template keeps each of these events in the conversation that it had."""
    latest = pins[:LEAST_ANSWERS]
    keys = dict(Delivery.objects.filter(pin__in=latest).values_list("pin", "session_key"))
    events = [pin.event for pin in latest]
    for pin, event in zip(latest, events, strict=True):
        key = pin.session_key or keys.get(pin.pk, pin.natural_key)
        event.session_key = "" if pin.stands_alone else conversations.fold(key)
    constant = rule_from_event.literal(events[0].session_key)
    for template in (rule_from_event.key_template(events[0]), constant):
        rule = Rule(action=Rule.Action.ROUTE, session_key=template)
        if all(rules.apply(rule, event).session_key == event.session_key for event in events):
            return template
    return None


def _recent_matches(rule: Rule, event_type: str) -> Iterator[Delivery]:
    """Those that the dispatcher has decided on, each without its bulk."""
    latest = preview.recent_events(rule.workspace).values("pk")[: suggested_rules.DECISIONS_READ]
    decided = Delivery.objects.filter(
        pk__in=latest, event_type__iexact=event_type, dispatcher_usage__has_key="model"
    )
    newest = decided.select_related("workspace").defer("body").order_by("-id")[:EVENTS_TRIED]
    for event in newest.iterator(chunk_size=10):
        if rules.matches(rule, event):
            del event.envelope_json
            vars(event).pop("envelope", None)
            yield event


def _would_change(rule: Rule, event: Delivery) -> bool:
    if rule.action == Rule.Action.IGNORE:
        return event.status != Status.SKIPPED
    return event.reason == Reason.DISPATCHER_SKIP or event.profile_id not in ("", rule.profile_id)
