"""The names by which a file refers to targets."""

from itertools import count
from typing import Any

from agents.text import clip, name_the_nearest
from sessions_app.errors import Refusal
from sessions_app.models import Workspace
from synapse_app import wire
from synapse_app.clock import timers
from synapse_app.config.section import folded
from synapse_app.models import Target


class TargetNames:
    """Targets may share a name. Then the later ones are “alerts (2)”, “alerts (3)” and so on."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        stored = Target.objects.of(workspace).filter(deleted_at=None).order_by("created_at", "pk")
        rows = list(stored.values_list("pk", "token_ref", "scheme"))
        real = {folded(name) for _, name, _ in rows}
        self._names: dict[str, str] = {}
        # The clock's target is made when it is first needed.
        self._ids: dict[str, Any] = {folded(wire.Clock.label): None}
        for pk, name, scheme in rows:
            if scheme != wire.Clock.name and folded(name) in self._ids:
                numbered = (f"{name[:190]} ({number})" for number in count(2))
                name = next(
                    each
                    for each in numbered
                    if folded(each) not in real and folded(each) not in self._ids
                )
            self._names[str(pk)], self._ids[folded(name)] = name, pk

    def name_of(self, pk: Any) -> str | None:
        """None for a deleted target, and for none at all."""
        return self._names.get(str(pk))

    def id_of(self, name: str | None, *, field: str = "target") -> Any:
        if not name:
            return None
        if folded(name) not in self._ids:
            hint = name_the_nearest(name, [*self._names.values()])
            raise Refusal(f"There is no target “{clip(name, 60)}”. {hint}", field=field)
        return self._ids[folded(name)] or timers.clock_of(self._workspace).pk
