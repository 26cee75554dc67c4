"""How a backtest's draft differs from what is saved now."""

from collections import Counter

from sessions_app.models import Workspace
from synapse_app import instructions
from synapse_app.models import Backtest, Doc, Rule
from synapse_app.preferences import user_settings
from synapse_app.routing import rulebook
from synapse_app.routing.rulebook import RuleData


def diffs(backtest: Backtest) -> dict[str, str]:
    """What saving the draft would change, as a unified diff under each part's title."""
    saved, edits = user_settings.of(backtest.workspace), backtest.edits
    found = {
        f"{doc.label} instructions": instructions.diff(saved.text_of(doc), edits[doc.field])
        for doc in Doc
        if doc.field in edits
    }
    if "rules" in edits:
        rules = [rulebook.as_data(rule) for rule in backtest.workspace.rules.all()]
        targets = _target_names(backtest.workspace)
        before, after = (_listing(each, targets) for each in (rules, edits["rules"]))
        found["Rules"] = instructions.diff(before, after)
    return {title: diff for title, diff in found.items() if diff}


def edited_rules(backtest: Backtest) -> list[Rule]:
    """The unsaved draft's new and changed rules. One has an id only if that rule exists."""
    if backtest.saved_at:
        return []
    existing = set(backtest.workspace.rules.values_list("pk", flat=True))
    return [
        Rule(position=position, **data | {"id": data["id"] if data["id"] in existing else None})
        for position, data in enumerate(backtest.draft.get("rules", []))
        if data not in backtest.baseline["rules"]
    ]


def _target_names(workspace: Workspace) -> dict[str, str]:
    """By id. Targets of one name are told apart by the start of their ids."""
    names = {str(pk): name for pk, name in workspace.targets.values_list("pk", "token_ref")}
    uses = Counter(names.values())
    return {pk: name if uses[name] == 1 else f"{name} ({pk[:8]})" for pk, name in names.items()}


def _listing(rules: list[RuleData], targets: dict[str, str]) -> str:
    return "\n".join(_sentence(Rule(**data), targets.get(data["target_id"], "")) for data in rules)


def _sentence(rule: Rule, target: str) -> str:
    """It names every field that has an effect, so that no change goes unseen."""
    routes, acts = rule.action == Rule.Action.ROUTE, rule.action != Rule.Action.IGNORE
    words = [
        "" if rule.is_active else "(off)",
        rule.name and f"{rule.name}:",
        f"{rule.action} {rule.event_type}",
        target and f"from {target}",
        rule.condition and f"if {rule.condition}",
        routes and f"to {rule.profile_id}",
        acts and rule.session_key and f"in {rule.session_key}",
        routes and rule.when_busy and f"(when busy: {rule.when_busy})",
        rule.action == Rule.Action.NOTIFY and f"as {rule.level}",
        acts and rule.wait_seconds and f"after a quiet gap of {rule.wait_seconds} s",
        acts and rule.max_wait_seconds and f"or {rule.max_wait_seconds} s at most",
        acts and rule.collect_cron and f"in one digest {rule.digest_times}",
        acts and rule.task and f"with “{rule.task}”",
    ]
    return " ".join(str(word) for word in words if word)
