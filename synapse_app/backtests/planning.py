"""Decides all of a case that costs nothing, and says what the dispatcher must still be asked."""

from dataclasses import asdict
from functools import cached_property
from typing import Any, Literal

from agents import llm
from synapse_app.backtests.outcomes import Action, Outcome
from synapse_app.models import (
    Backtest,
    BacktestCase,
    Delivery,
    Doc,
    Pin,
    Reason,
    Rule,
    UserSettings,
)
from synapse_app.reactions import gate
from synapse_app.routing import dispatcher, examples, rules
from synapse_app.routing.decision import Decision

Side = Literal["before", "after"]
SIDES: tuple[Side, Side] = ("before", "after")

GONE = Outcome.unknown("The event was deleted during the backtest.")
NO_MODEL = Outcome(Action.DISPATCHER, note="No rule matches, and no model is configured.")


class Planner:
    """`before` is what the saved configuration makes of an event, and `after` the draft."""

    def __init__(self, backtest: Backtest) -> None:
        self.backtest = backtest
        self.workspace = backtest.workspace
        self.configurations: dict[Side, dict[str, Any]] = {
            "before": backtest.baseline,
            "after": backtest.proposal,
        }
        self.same_documents = self._documents("before") == self._documents("after")

    def event_of(self, case: BacktestCase) -> Delivery | None:
        deliveries = Delivery.objects.select_related("target", "workspace").defer("body")
        if delivery := deliveries.filter(pk=case.delivery_id or 0).first():
            return delivery
        pin = self.workspace.pins.filter(pk=case.pin_id or 0).first()
        return pin.event if pin else None

    def plan(self, case: BacktestCase, event: Delivery | None) -> None:
        before, after = self._free_outcomes(case, event) if event else (GONE, GONE)
        if dispatcher.model() is None:
            before, after = before or NO_MODEL, after or NO_MODEL
        case.before, case.after = (asdict(o) if o else None for o in (before, after))
        case.is_planned = True

    def questions(self, case: BacktestCase) -> list[tuple[Side, ...]]:
        """One entry for each model call that is left: the sides that its answer settles."""
        unknown = tuple(side for side in SIDES if getattr(case, side) is None)
        return [unknown] if unknown and self.same_documents else [(side,) for side in unknown]

    def question(
        self, model: llm.Model, case: BacktestCase, event: Delivery, side: Side
    ) -> dispatcher.Question:
        """A pinned event is asked about without its own pin, which would give the answer away."""
        pins = [
            pin
            for pin in self._teaching_pins
            if pin.pk != case.pin_id and not (event.pk and pin.delivery_id == event.pk)
        ]
        settings = UserSettings(**self._documents(side))
        return dispatcher.question(model, event, settings, self._keys_before(case, side), pins)

    @cached_property
    def _teaching_pins(self) -> list[Pin]:
        return examples.teaching_pins(self.workspace)

    def _keys_before(self, case: BacktestCase, side: Side) -> list[str]:
        """The keys that this side gave to earlier events, newest first."""
        earlier = self.backtest.cases.filter(pk__lt=case.pk).reverse()
        return [o["session_key"] for o in earlier.values_list(side, flat=True) if o]

    def _documents(self, side: Side) -> dict[str, str]:
        return {doc.field: self.configurations[side][doc.field] for doc in Doc}

    def _free_outcomes(
        self, case: BacktestCase, event: Delivery
    ) -> tuple[Outcome | None, Outcome | None]:
        if event.pk and (objection := gate.objection_to_event(event)):
            stopped = Outcome(Action.SKIP, note=str(objection.reason.label))
            return stopped, stopped
        before, after = (self._by_rule(event, side) for side in SIDES)
        # A pinned event that was replayed may have been taught its answer by its own pin.
        receipt = None if case.expected and event.attempt > 1 else self._by_receipt(event)
        if not self.same_documents or after:
            return before or receipt, after
        if case.expected:
            # A pin is always tried afresh. With no rule on either side, one answer serves both.
            return before, None
        if before is None:
            unchanged = receipt or Outcome(Action.DISPATCHER)
            return unchanged, unchanged
        return before, receipt

    def _by_rule(self, event: Delivery, side: Side) -> Outcome | None:
        decision = rules.decide((Rule(**r) for r in self.configurations[side]["rules"]), event)
        return Outcome.of(decision, self.workspace) if decision else None

    def _by_receipt(self, event: Delivery) -> Outcome | None:
        """The dispatcher's answer at the time, if it read the documents that are saved now."""
        versions = (f"{doc.field}_version" for doc in Doc)
        is_current = all(getattr(event, v) == self.backtest.baseline[v] for v in versions)
        skipped = event.reason == Reason.DISPATCHER_SKIP
        if not (is_current and event.routed_at and not event.rule and (skipped or event.task)):
            return None
        decision = Decision(
            "skip" if skipped else "react",
            understood=event.understood,
            profile_id=event.requested_profile_id,
            session_key=event.session_key,
        )
        return Outcome.of(decision, self.workspace)
