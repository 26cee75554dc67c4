"""What the sections share whose entries may name a target."""

from collections.abc import Collection, Hashable
from typing import Any

from rest_framework import serializers

from synapse_app.config.section import Data, Entry, Field, Item, ListSection
from synapse_app.config.target_names import TargetNames


class Targeted(ListSection):
    left_out = {"target_id": "`target` names it."}

    def own_fields(self) -> dict[str, Field]:
        text = "A target's name. Omit it for any."
        return {"target": serializers.CharField(required=False, allow_null=True, help_text=text)}

    def write(self, *, prunable: Collection[Hashable]) -> list[Hashable]:
        self.names = TargetNames(self.workspace)
        return super().write(prunable=prunable)

    def item(self, row: Any, names: TargetNames) -> Item:
        """One whose target is deleted is not exported: with no target it would match all events."""
        target = names.name_of(row.target_id)
        data = self.shown(row, target=target)
        data = self.brief({"name": data["name"], "target": target} | data)
        if row.target_id and not target:
            return Item(str(row), data | {"target": "(deleted)"}, row, is_exported=False)
        return Item(str(row), data, row)

    def rest_fields(self, entry: Entry) -> Data:
        fields = self.defaults | entry.fields
        return {"target_id": self.names.id_of(fields.pop("target"))} | fields
