"""What a backtest found: the events that would be routed differently, and how each pin fares."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import models
from django.db.models import F

from sessions_app.models import Workspace
from synapse_app.backtests.outcomes import Action, Outcome
from synapse_app.models import Backtest, BacktestCase
from synapse_app.models.backtests import DELIVERY_TITLE
from synapse_app.routing.decision import Collecting

_UNDECIDED = (Action.UNKNOWN, Action.DISPATCHER)


class Aspect(models.TextChoices):
    ACTION = "action"
    PROFILE = "profile"
    CONVERSATION = "conversation"


class Verdict(models.TextChoices):
    BROKEN = "broken"
    UNCHECKED = "unchecked"
    HOLDS = "holds"


@dataclass(frozen=True)
class Tried:
    case: BacktestCase
    before: Outcome
    after: Outcome

    @classmethod
    def of(cls, case: BacktestCase) -> "Tried":
        unreached = Outcome.unknown("The backtest ended before it came to this event.")
        before, after = (Outcome(**o) if o else unreached for o in (case.before, case.after))
        return cls(case, before, after)

    @property
    def is_comparable(self) -> bool:
        return Action.UNKNOWN not in (self.before.action, self.after.action)

    @property
    def obstacle(self) -> str:
        """Why it could not be compared."""
        return (self.after if self.after.action == Action.UNKNOWN else self.before).note

    @property
    def conversations(self) -> tuple[str | int, str | int]:
        """Before and after. An event with no key is a conversation of its own."""
        return self.before.session_key or self.case.pk, self.after.session_key or self.case.pk


@dataclass(frozen=True)
class Change(Tried):
    aspects: list[str]
    leaves: int
    """Events that would no longer share its conversation."""
    joins: int
    """Events that would newly share it."""


@dataclass(frozen=True)
class PinResult(Tried):
    verdict: str
    problem: str
    failed_before: bool
    """It is broken with what is saved too, so the draft is not to blame."""


@dataclass(frozen=True)
class Report:
    compared: int
    changes: list[Change]
    uncompared: list[Tried]
    pins: list[PinResult]
    runs_saved: int
    """Runs and notifications that the draft's collecting spares, beyond what is spared now."""

    @property
    def broken(self) -> list[PinResult]:
        """By the draft."""
        return [p for p in self.pins if p.verdict == Verdict.BROKEN and not p.failed_before]

    @property
    def still_failing(self) -> list[PinResult]:
        return [p for p in self.pins if p.verdict == Verdict.BROKEN and p.failed_before]

    @property
    def troubled(self) -> list[PinResult]:
        return [*self.broken, *self.still_failing, *self.unchecked]

    @property
    def unchecked(self) -> list[PinResult]:
        return [pin for pin in self.pins if pin.verdict == Verdict.UNCHECKED]

    @property
    def first_obstacle(self) -> str:
        return next((each.obstacle for each in [*self.uncompared, *self.unchecked]), "")

    @property
    def supports_saving(self) -> bool:
        """Every event was tried, and the draft breaks no pin."""
        return not (self.broken or self.unchecked or self.uncompared)

    @property
    def pin_summary(self) -> str:
        total = f"{len(self.pins)} pinned case{'s' * (len(self.pins) != 1)}"
        findings = []
        if self.broken:
            findings.append(f"Breaks {len(self.broken)} of {total}.")
        if failing := len(self.still_failing):
            verb = "fails" if failing == 1 else "fail"
            findings.append(f"{failing} of {total} already {verb} with what is saved.")
        if self.unchecked:
            findings.append(f"Could not check {len(self.unchecked)} of {total}.")
        return " ".join(findings) or (f"Keeps {total}." if self.pins else "No cases are pinned.")


def of(backtest: Backtest) -> Report:
    cases = backtest.cases.annotate(arrived=F("delivery__created_at"), title=DELIVERY_TITLE)
    tried = [Tried.of(case) for case in cases.reverse()]
    recent = [each for each in tried if each.case.is_recent]
    compared = [each for each in recent if each.is_comparable]
    return Report(
        compared=len(compared),
        changes=_changes(compared),
        uncompared=[each for each in recent if not each.is_comparable],
        pins=[_judge(each, tried) for each in tried if each.case.expected],
        runs_saved=_spared(compared, "after", backtest.workspace)
        - _spared(compared, "before", backtest.workspace),
    )


def _spared(compared: Sequence[Tried], side: str, workspace: Workspace) -> int:
    """How many events would have joined an earlier one's batch, at the times when they came."""
    spared, open_batches = 0, dict[str, tuple[datetime, datetime]]()
    for each in reversed(compared):
        fields, arrived = getattr(each, side).collect, getattr(each.case, "arrived", None)
        if fields and arrived:
            how = Collecting(**fields)
            first, release_at = open_batches.get(how.key, (arrived, arrived))
            joins = arrived < release_at
            first, spared = first if joins else arrived, spared + joins
            open_batches[how.key] = (
                first,
                how.release_at(first=first, latest=arrived, zone=workspace.zone),
            )
    return spared


def _changes(compared: Sequence[Tried]) -> list[Change]:
    reacting = [e for e in compared if e.before.action == e.after.action == Action.REACT]
    overlaps = Counter(each.conversations for each in reacting)
    sizes_before = Counter(each.conversations[0] for each in reacting)
    sizes_after = Counter(each.conversations[1] for each in reacting)
    same = _same_conversations(overlaps)
    changes = []
    for each in compared:
        aspects: list[str] = []
        leaves = joins = 0
        if (each.before.action, each.before.waiting) != (each.after.action, each.after.waiting):
            aspects.append(Aspect.ACTION)
        elif each.after.action == Action.REACT:
            if each.before.profile_id != each.after.profile_id:
                aspects.append(Aspect.PROFILE)
            if (pair := each.conversations) not in same:
                aspects.append(Aspect.CONVERSATION)
                leaves = sizes_before[pair[0]] - overlaps[pair]
                joins = sizes_after[pair[1]] - overlaps[pair]
        if aspects:
            changes.append(Change(each.case, each.before, each.after, aspects, leaves, joins))
    return changes


def _same_conversations(
    overlaps: Counter[tuple[str | int, str | int]],
) -> set[tuple[str | int, str | int]]:
    """Pairs each old conversation with the new one that has most of its events.

    So a key that is only respelled changes nothing, and one event that moves is one change.
    """
    pairs: dict[str | int, str | int] = {}
    for old, new in sorted(overlaps, key=lambda pair: (-overlaps[pair], pair[0] != pair[1])):
        if old not in pairs and new not in pairs.values():
            pairs[old] = new
    return set(pairs.items())


def _judge(pinned: Tried, tried: Sequence[Tried]) -> PinResult:
    after = pinned.after
    if after.action in _UNDECIDED:
        verdict, problem = Verdict.UNCHECKED, after.note
    else:
        problem = _breach(pinned, tried, "after")
        verdict = Verdict.BROKEN if problem else Verdict.HOLDS
    failed_before = pinned.before.action not in _UNDECIDED and _breach(pinned, tried, "before")
    return PinResult(pinned.case, pinned.before, after, verdict, problem, bool(failed_before))


def _breach(pinned: Tried, tried: Sequence[Tried], side: str) -> str:
    expected, outcome = pinned.case.expected or {}, getattr(pinned, side)
    if outcome.action != expected["action"]:
        return f"Pinned to {expected['action']}, but it would {outcome}."
    if expected["profile_id"] not in ("", outcome.profile_id):
        return f"Pinned to {expected['profile_id']}, but it would go to {outcome.profile_id}."
    name = expected["session_key"]
    if name and not outcome.session_key:
        return f"Pinned to the conversation “{name}”, but it would stand alone."
    for other in tried:
        theirs = getattr(other, side)
        if other is pinned or theirs.action != Action.REACT:
            continue
        shares = bool(outcome.session_key) and theirs.session_key == outcome.session_key
        other_name = (other.case.expected or {}).get("session_key")
        if expected["stands_alone"] and shares:
            return f"Pinned to stand alone, but it would share a conversation with {other.case}."
        if name and other_name and shares != (name == other_name):
            fault = "share it with" if shares else "be parted from"
            return f"Pinned to the conversation “{name}”, but it would {fault} {other.case}."
    return ""
