"""`on_call`: the rota and its escalation. Overrides last for hours, and are in no file."""

from collections.abc import Collection, Hashable

from sessions_app.api.on_call import OnCallSerializer
from sessions_app.models import User
from sessions_app.on_call import rota
from sessions_app.on_call.shifts import Roster
from synapse_app.config.reading import Mapping
from synapse_app.config.section import Data, Item, Items, Section, blaming


class OnCall(Section):
    """A field that the file omits stays as it is."""

    key, noun = "on_call", "rota"
    shape = OnCallSerializer

    def items(self) -> Items:
        return {self.key: Item("", self.export())}

    def export(self) -> Data:
        return rota.describe(Roster(self.workspace))

    def read(self, document: Mapping) -> None:
        line = document.lines[self.key]
        self._entry = self.checked(document[self.key] or Mapping(line), line=line)

    def write(self, *, prunable: Collection[Hashable]) -> list[Hashable]:
        fields, stored = dict(self._entry.fields), self.export()
        # Or each application would hand the shift back to whoever is first in the file.
        moves_on = stored["handover"] and (stored | fields)["handover"]
        if moves_on and _is_turned(fields.get("rota", []), stored["rota"]):
            del fields["rota"]
        with blaming(self._entry.node):
            rota.configure(workspace=self.workspace, **fields)
        return []


def _is_turned(listed: list[str], stored: list[str]) -> bool:
    """Are these the same people in the same order, whoever's turn it is?"""
    ours, theirs = [*map(User.fold, listed)], [*map(User.fold, stored)]
    return any(ours == theirs[turn:] + theirs[:turn] for turn in range(len(theirs)))
