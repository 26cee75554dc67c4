"""The one writer of a workspace's rules. Their positions always run from 0, with no gaps."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from agents.profiles.profile import ASSISTANT
from agents.text import tidy
from sessions_app import cron_lines, locks
from sessions_app.errors import Conflict, Forbidden, Refusal, check_fields
from sessions_app.models import Workspace
from sessions_app.providers import catalogue
from sessions_app.workspaces import audit
from synapse_app.models import Rule
from synapse_app.routing import syntax
from synapse_app.targets import targets

MAX_RULES = 200
FIELDS = (
    "name",
    "is_active",
    "event_type",
    "condition",
    "action",
    "profile_id",
    "session_key",
    "task",
    "level",
    "target_id",
    "when_busy",
    "wait_seconds",
    "max_wait_seconds",
    "collect_cron",
)

RuleData = dict[str, Any]
"""A rule's FIELDS, and its `id` or None."""


def draft(*, workspace: Workspace, saved: Rule | None = None, **fields: Any) -> Rule:
    """A checked, unsaved rule: a new one, or a copy of `saved` with these changes."""
    rule = Rule(workspace=workspace, **(as_data(saved) if saved else {}))
    for name, value in fields.items():
        setattr(rule, name, tidy(value) if isinstance(value, str) else value)
    rule.event_type = rule.event_type or "*"
    rule.action, rule.level = rule.action.lower(), rule.level.lower()
    rule.when_busy = rule.when_busy.lower()
    check_fields(rule, exclude=["workspace", "target"])
    if not saved or str(saved.target_id) != str(rule.target_id):
        targets.require_own(workspace, rule.target_id)
    _check_collecting(rule)
    if not saved or saved.condition != rule.condition:
        syntax.check_condition(rule.condition, field="condition")
    syntax.check_template(rule.session_key, field="session_key")
    syntax.check_template(rule.task, field="task")
    # An account that lost its role can still edit its old rules. Their events get the fallback.
    kept = saved and (saved.action, saved.profile_id) == (rule.action, rule.profile_id)
    if rule.action == Rule.Action.ROUTE and not kept:
        rule.profile_id = catalogue.require(workspace, rule.profile_id or ASSISTANT).id
    return rule


def draft_all(*, workspace: Workspace, rules: Sequence[Mapping[str, Any]]) -> list[Rule]:
    """A whole list, checked. An entry with a saved rule's `id` is a change to that rule."""
    _check_count(len(rules))
    saved = workspace.rules.in_bulk()
    drafts: list[Rule] = []
    for index, data in enumerate(rules):
        fields = {name: data[name] for name in FIELDS if name in data}
        try:
            rule = draft(workspace=workspace, saved=saved.pop(data.get("id"), None), **fields)
        except Refusal as refusal:
            kind = Forbidden if isinstance(refusal, Forbidden) else Refusal
            message = f"Rule {index + 1}, {refusal.field or 'profile_id'}: {refusal}"
            raise kind(message, code=refusal.code, field="rules") from refusal
        rule.position = data.get("position", index)
        drafts.append(rule)
    return sorted(drafts, key=lambda rule: rule.position)


def placed(rules: Iterable[Rule], rule: Rule, position: int | None) -> list[Rule]:
    """The list with `rule` at `position`. None leaves it where it is, and puts a new one last."""
    order = list(rules)
    here = order.index(rule) if rule in order else len(order)
    order = [other for other in order if other != rule]
    order.insert(here if position is None else min(position, len(order)), rule)
    return order


def as_data(rule: Rule) -> RuleData:
    data = {name: getattr(rule, name) for name in ("id", *FIELDS)}
    return data | {"target_id": rule.target_id and str(rule.target_id)}


def create(*, workspace: Workspace, position: int | None = None, **fields: Any) -> Rule:
    rule = draft(workspace=workspace, **fields)
    with locks.named(workspace.pk, "rules"):
        _check_count(workspace.rules.count() + 1)
        order = placed(workspace.rules.all(), rule, position)
        rule.save()
        _number(order)
        _record(rule, "rule.created")
    return rule


def update(*, rule: Rule, position: int | None = None, **fields: Any) -> Rule:
    with locks.named(rule.workspace_id, "rules"):
        current = rule.workspace.rules.in_bulk()
        if rule.pk not in current:
            raise Conflict("The rule has been deleted.", code="deleted")
        before = _values_of(current[rule.pk])
        changed = draft(workspace=rule.workspace, saved=current[rule.pk], **fields)
        changed.save()
        _number(placed(current.values(), changed, position))
        _record_change(changed, before)
    return changed


def delete(*, rule: Rule) -> None:
    with locks.named(rule.workspace_id, "rules"):
        _record(rule, "rule.deleted")
        rule.delete()
        _number(list(rule.workspace.rules.all()))


def replace(
    *, workspace: Workspace, rules: Sequence[RuleData], based_on: Sequence[RuleData] | None
) -> None:
    """Put a whole list in force. `based_on` is the list that its editor read, if they say."""
    with locks.named(workspace.pk, "rules"):
        if based_on is not None and list(based_on) != [
            as_data(rule) for rule in workspace.rules.all()
        ]:
            raise Conflict("The rules have changed since they were read.", code="stale")
        drafts = draft_all(workspace=workspace, rules=rules)
        stored = workspace.rules.in_bulk()
        for rule in drafts:
            earlier = stored.pop(rule.pk, None)
            rule.save()
            if earlier:
                _record_change(rule, _values_of(earlier))
            else:
                _record(rule, "rule.created")
        for rule in stored.values():
            _record(rule, "rule.deleted")
        workspace.rules.filter(pk__in=stored).delete()


def _values_of(rule: Rule) -> RuleData:
    return as_data(rule) | {"position": rule.position}


def _record_change(rule: Rule, before: RuleData) -> None:
    if fields := [name for name, value in _values_of(rule).items() if value != before[name]]:
        _record(rule, "rule.changed", fields=fields)


def _record(rule: Rule, action: str, **details: Any) -> None:
    audit.record(rule.workspace_id, action, rule, id=rule.pk, **details)


def _check_collecting(rule: Rule) -> None:
    rule.collect_cron = cron_lines.clean(rule.collect_cron, field="collect_cron")
    if rule.collect_cron and rule.wait_seconds:
        raise Refusal("Collect until a time or until a quiet gap, not both.", field="collect_cron")
    if rule.max_wait_seconds and not 0 < rule.wait_seconds <= rule.max_wait_seconds:
        raise Refusal(
            "The longest wait needs a quiet gap, and cannot be shorter than it.",
            field="max_wait_seconds",
        )


def _check_count(count: int) -> None:
    if count > MAX_RULES:
        raise Refusal(f"There can be at most {MAX_RULES} rules.", code="too_many_rules")


def _number(rules: list[Rule]) -> None:
    moved = [rule for position, rule in enumerate(rules) if rule.position != position]
    for position, rule in enumerate(rules):
        rule.position = position
    Rule.objects.bulk_update(moved, ["position"])
