"""How a backtest's draft differs from what is saved now."""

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
        found["Rules"] = instructions.diff(_listing(rules), _listing(edits["rules"]))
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


def _listing(rules: list[RuleData]) -> str:
    return "\n".join(_sentence(Rule(**data)) for data in rules)


def _sentence(rule: Rule) -> str:
    routes = rule.action == Rule.Action.ROUTE
    words = [
        "" if rule.is_active else "(off)",
        rule.name and f"{rule.name}:",
        f"{rule.action} {rule.event_type}",
        rule.condition and f"if {rule.condition}",
        f"to {rule.profile_id}" if routes else "",
        f"in {rule.session_key}" if routes and rule.session_key else "",
        f"as {rule.level}" if rule.action == Rule.Action.NOTIFY else "",
        f"with “{rule.task}”" if rule.task and rule.action != Rule.Action.IGNORE else "",
    ]
    return " ".join(filter(None, words))
