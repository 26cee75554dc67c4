"""The names by which a file refers to targets."""

from typing import Any

from agents.text import clip, name_the_nearest
from sessions_app.errors import Refusal
from sessions_app.models import Workspace
from synapse_app import wire
from synapse_app.clock import timers
from synapse_app.config.section import folded, told_apart
from synapse_app.models import Target


class TargetNames:
    """Targets may share a name. Then the later ones are numbered."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        stored = Target.objects.of(workspace).filter(deleted_at=None).order_by("created_at", "pk")
        rows = list(stored.values_list("pk", "token_ref", "scheme"))
        clock = {pk: name for pk, name, scheme in rows if scheme == wire.Clock.name}
        others = {pk: name for pk, name, _ in rows if pk not in clock}
        names = clock | told_apart(others, taken=[wire.Clock.label], longest=200)
        self._names = {str(pk): name for pk, name in names.items()}
        # The clock's target is made when it is first needed.
        self._ids: dict[str, Any] = {folded(wire.Clock.label): None}
        self._ids |= {folded(name): pk for pk, name in names.items()}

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
