"""`rules`, which are tried in the file's order."""

from collections.abc import Collection, Hashable

from synapse_app.api.rules import RuleSerializer
from synapse_app.config.section import Data, Entry, Item, Items, folded
from synapse_app.config.sections.targeted import Targeted
from synapse_app.config.target_names import TargetNames
from synapse_app.models import Rule
from synapse_app.routing import rulebook


class Rules(Targeted):
    key, noun = "rules", "rule"
    shape, model = RuleSerializer, Rule
    most = rulebook.MAX_RULES
    left_out = {**Targeted.left_out, "position": "It is the place in the list."}

    def items(self) -> Items:
        names = TargetNames(self.workspace)
        return {rule.pk: self.item(rule, names) for rule in self.workspace.rules.all()}

    def identity(self, data: Data) -> Hashable:
        """One with no name is known by the events that it matches."""
        if data.get("name"):
            return folded(data["name"])
        return (
            folded(data.get("target") or ""),
            data.get("event_type") or "*",
            data.get("condition", ""),
        )

    def write(self, *, prunable: Collection[Hashable]) -> list[Hashable]:
        stored = list(self.workspace.rules.values_list("pk", flat=True))
        self._listed: list[int] = []
        unnamed = super().write(prunable=prunable)
        wanted = _arranged(self._listed, [pk for pk in stored if pk in {*self._listed, *unnamed}])
        rules = self.workspace.rules.in_bulk()
        order = sorted(rules, key=lambda pk: rules[pk].position)
        for position, pk in enumerate(wanted):
            if order[position] != pk:
                rulebook.update(rule=rules[pk], position=position)
                order.insert(position, order.pop(order.index(pk)))
        return unnamed

    def save(self, entry: Entry, stored: Item | None) -> None:
        if stored is None:
            rule = rulebook.create(workspace=self.workspace, **self.rest_fields(entry))
        elif self.is_as_stored(entry, stored):
            rule = stored.row
        else:
            rule = rulebook.update(rule=stored.row, **self.rest_fields(entry))
        self._listed.append(rule.pk)

    def remove(self, row: Rule) -> None:
        rulebook.delete(rule=row)


def _arranged(listed: list[int], stored: list[int]) -> list[int]:
    """Rules that the file does not name keep their places, and the named ones share out theirs.

    A new one goes just before the next stored one in the file. With none, it follows the last.
    """
    groups: list[list[int]] = [[]]
    for pk in listed:
        groups[-1].append(pk)
        if pk in stored:
            groups.append([])
    last = groups.pop()
    if not groups:
        return [*stored, *last]
    groups[-1] += last
    return [each for pk in stored for each in (groups.pop(0) if pk in listed else [pk])]
