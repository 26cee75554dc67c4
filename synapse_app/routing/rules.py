"""Rules decide on an event for free, before the dispatcher is asked."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from agents.text import clip
from sessions_app.conversations import conversations
from sessions_app.models import Conversation
from synapse_app.models import Delivery, Reason, Rule
from synapse_app.routing import expressions
from synapse_app.routing.decision import MAX_TASK_LENGTH, Decision

LONGEST_MATCHED_TYPE = 1000
LONGEST_KEY = 500


def matches(rule: Rule, delivery: Delivery) -> bool:
    event_type = delivery.event_type[:LONGEST_MATCHED_TYPE].strip().casefold()
    if not fnmatchcase(event_type, rule.event_type.casefold() or "*"):
        return False
    return not rule.condition or expressions.holds(rule.condition, delivery.envelope)


def first_match(rules: Iterable[Rule], delivery: Delivery) -> Rule | None:
    return next((rule for rule in rules if rule.is_active and matches(rule, delivery)), None)


def decide(rules: Iterable[Rule], delivery: Delivery) -> Decision | None:
    """By the first rule that matches. The rules need not be saved."""
    rule = first_match(rules, delivery)
    return apply(rule, delivery) if rule else None


def apply(rule: Rule, delivery: Delivery) -> Decision:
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
        session_key=_key(rule, delivery),
        rule=str(rule),
    )


def _key(rule: Rule, delivery: Delivery) -> str:
    key = conversations.fold(expressions.render_whole(rule.session_key, delivery.envelope))
    if len(key) <= LONGEST_KEY:
        return key
    # Merely cutting it could put two conversations under one key.
    digest = Conversation.digest_of(key)
    return clip(key, LONGEST_KEY - len(digest)) + digest
