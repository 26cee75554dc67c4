"""Which pinned and recent events other rules would route differently. No model is asked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sessions_app.models import Workspace
from synapse_app.backtests.outcomes import Action, Outcome
from synapse_app.models import Delivery, Rule
from synapse_app.routing import preview, rules

RECENT_EVENTS = 200


@dataclass(frozen=True)
class Rerouted:
    delivery_id: int | None
    event: str
    before: str
    after: str
    pinned_as: str
    """The action of its pin, if it has one."""

    def __str__(self) -> str:
        pin = f" (pinned as {self.pinned_as})" if self.pinned_as else ""
        return f"{self.event}{pin}: {self.before} → {self.after}"


def compare(workspace: Workspace, before: Sequence[Rule], after: Sequence[Rule]) -> list[Rerouted]:
    found = []
    for event, pinned_as in _events(workspace):
        old, new = _outcome(before, event), _outcome(after, event)
        if old != new:
            found.append(Rerouted(event.pk, event.title or str(event), old, new, pinned_as))
    return found


def _events(workspace: Workspace) -> Iterator[tuple[Delivery, str]]:
    for pin in workspace.pins.select_related("delivery").iterator(chunk_size=5):
        yield pin.delivery or pin.event, pin.action
    recent = preview.recent_events(workspace).filter(pin=None).defer("body")
    for event in recent.select_related("workspace", "target")[:RECENT_EVENTS].iterator(10):
        yield event, ""


def _outcome(in_force: Sequence[Rule], event: Delivery) -> str:
    if (decision := rules.decide(in_force, event)) is None:
        return "ask the dispatcher"
    outcome = Outcome.of(decision, event.workspace)
    return f"{outcome} as {decision.level}" if outcome.action == Action.NOTIFY else str(outcome)
