"""Rules decide on an event for free, before the dispatcher is asked."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from django.db.models import QuerySet

from agents.text import clip
from sessions_app import prepared
from sessions_app.conversations import conversations
from sessions_app.models import Conversation
from synapse_app.models import Delivery, Reason, Rule, WhenBusy
from synapse_app.models.clock import Expectation, Timer
from synapse_app.routing import expressions
from synapse_app.routing.decision import MAX_TASK_LENGTH, Collecting, Decision

LONGEST_MATCHED_TYPE = 1000
LONGEST_KEY = 500


def matches(rule: Rule, delivery: Delivery) -> bool:
    # A rule for all events was not meant to swallow the user's own reminders.
    if delivery.is_own and not rule.target_id and rule.event_type in ("", "*"):
        return False
    return is_like(rule, delivery)


def is_like(wanted: Rule | Expectation, delivery: Delivery) -> bool:
    if wanted.target_id and str(wanted.target_id) != str(delivery.target_id):
        return False
    if not type_matches(wanted.event_type, delivery.event_type):
        return False
    return not wanted.condition or expressions.holds(wanted.condition, _with_time(delivery))


def type_matches(glob: str, event_type: str) -> bool:
    return fnmatchcase(event_type[:LONGEST_MATCHED_TYPE].strip().casefold(), glob.casefold() or "*")


def _with_time(delivery: Delivery) -> dict[str, Any]:
    """The envelope, and as `navi` the time of its arrival on the user's clock."""
    local = delivery.workspace.local(delivery.created_at)
    return delivery.envelope | {"navi": {"hour": local.hour, "weekday": local.isoweekday()}}


@prepared.query
def of(workspace_id: int) -> QuerySet[Rule]:
    return Rule.objects.of(workspace_id)


def first_match(rules: Iterable[Rule], delivery: Delivery) -> Rule | None:
    return next((rule for rule in rules if rule.is_active and matches(rule, delivery)), None)


def decide(rules: Iterable[Rule], delivery: Delivery) -> Decision | None:
    """By the first rule that matches, or else by its timer. The rules need not be saved."""
    if rule := first_match(rules, delivery):
        return apply(rule, delivery)
    return _as_its_timer_says(delivery.envelope["payload"]) if delivery.is_own else None


def apply(rule: Rule, delivery: Delivery) -> Decision:
    if rule.action == Rule.Action.IGNORE:
        return Decision("skip", Reason.RULE, rule=str(rule))
    text = clip(expressions.render(rule.task, delivery.envelope).strip(), MAX_TASK_LENGTH)
    if rule.action == Rule.Action.NOTIFY:
        message = text or f"An event arrived: {delivery}"
        return Decision(
            "notify",
            Reason.RULE,
            task=message,
            level=rule.level,
            rule=str(rule),
            collect=_collecting(rule, key=_key(rule, delivery), level=rule.level),
        )
    return Decision(
        "react",
        task=text or default_task(delivery),
        profile_id=rule.profile_id,
        session_key=(key := _key(rule, delivery)),
        rule=str(rule),
        when_busy=rule.when_busy,
        collect=_collecting(rule, key=key),
    )


def _collecting(rule: Rule, *, key: str, level: str = "") -> Collecting | None:
    if not (rule.wait_seconds or rule.collect_cron):
        return None
    return Collecting(
        key=f"rule:{rule.pk or rule}:{level}:{rule.profile_id}:{key}",
        name=str(rule),
        quiet_seconds=rule.wait_seconds,
        longest_seconds=rule.max_wait_seconds,
        cron=rule.collect_cron,
        level=level,
    )


def _as_its_timer_says(payload: dict[str, Any]) -> Decision:
    task, note, timer = payload["task"], payload["note"], f"{payload['timer']}: {payload['name']}"
    if payload["action"] == Timer.Action.NOTIFY:
        message = f"{task}\n\n{note}".strip()
        return Decision(
            "notify", Reason.RULE, understood=note, task=message, level=payload["level"], rule=timer
        )
    return Decision(
        "react",
        understood=note,
        task=task,
        profile_id=payload["profile_id"],
        session_key=payload["session_key"],
        rule=timer,
        when_busy=WhenBusy.QUEUE,
    )


def default_task(delivery: Delivery) -> str:
    return f"Handle this {clip(delivery.event_type, 200)} event."


def _key(rule: Rule, delivery: Delivery) -> str:
    key = conversations.fold(expressions.render_whole(rule.session_key, delivery.envelope))
    if len(key) <= LONGEST_KEY:
        return key
    # Merely cutting it could put two conversations under one key.
    digest = Conversation.digest_of(key)
    return clip(key, LONGEST_KEY - len(digest)) + digest
