"""Rules decide on an event for free, before the dispatcher is asked."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from agents.text import clip
from sessions_app import threads
from synapse_app.models import Delivery, Reason, Rule
from synapse_app.routing import expressions
from synapse_app.routing.decision import MAX_TASK_LENGTH, Decision


def matches(rule: Rule, delivery: Delivery) -> bool:
    return fnmatchcase(
        delivery.event_type.strip().casefold(), rule.event_type.casefold() or "*"
    ) and expressions.holds(rule.condition, delivery.envelope)


def decide(rules: Iterable[Rule], delivery: Delivery) -> Decision | None:
    """By the first rule that matches. The rules need not be saved."""
    rule = next((rule for rule in rules if rule.is_active and matches(rule, delivery)), None)
    if rule is None:
        return None
    if rule.action == Rule.Action.IGNORE:
        return Decision("skip", Reason.RULE, rule=str(rule))
    text = clip(expressions.render(rule.task, delivery.envelope).strip(), MAX_TASK_LENGTH)
    event_type = clip(delivery.event_type, 200)
    if rule.action == Rule.Action.NOTIFY:
        message = text or f"An event arrived: {event_type}"
        return Decision("notify", Reason.RULE, task=message, level=rule.level, rule=str(rule))
    return Decision(
        "react",
        task=text or f"Handle this {event_type} event.",
        profile_id=rule.profile_id,
        session_key=threads.fold(expressions.render_whole(rule.session_key, delivery.envelope)),
        rule=str(rule),
    )
