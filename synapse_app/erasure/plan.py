"""What one erasure changes. It names rows by their ids, so it can be stored."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Self

from django.db.models import QuerySet

ERASED = "(Erased.)"
IDS_AT_ONCE = 200

LABELS = {
    "events": "Events, with their receipts",
    "files": "Files",
    "sessions": "Whole sessions",
    "other_sessions": "Other sessions that lose turns, a summary or a name",
    "messages": "Messages in all of these sessions",
    "other_events": "Other events that lose their answer, or the dispatcher's words",
    "notifications": "Notifications",
    "hub_events": "Events for Synapse",
    "approvals": "Approvals",
    "permissions": "Permissions, which will ask again",
    "notes": "Notes",
    "schedules": "Follow-ups and schedules that the agent set",
    "pins": "Pins",
    "backtests": "Backtests",
    "conversations": "Keys of conversations",
    "instruction_versions": "Earlier versions of the instructions",
    "refused_requests": "Refused requests",
}
"""Each count, as the API names it and as a page does."""


@dataclass
class Plan:
    # These are deleted.
    events: set[int] = field(default_factory=set)
    files: set[int] = field(default_factory=set)
    emptied: set[str] = field(default_factory=set)
    """The sessions of which nothing would be left."""
    grants: set[int] = field(default_factory=set)
    notes: set[int] = field(default_factory=set)
    schedules: set[int] = field(default_factory=set)
    pins: set[int] = field(default_factory=set)
    backtests: set[int] = field(default_factory=set)
    refusals: set[int] = field(default_factory=set)

    # These lose their words, and stay as the record that something happened.
    sessions: dict[str, int] = field(default_factory=dict)
    """For each, the id of the last message that was looked at."""
    summaries: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    messages: set[int] = field(default_factory=set)
    headings: set[int] = field(default_factory=set)
    """The messages that stay, but whose heading lists a follow-up that goes."""
    runs: set[int] = field(default_factory=set)
    run_titles: set[int] = field(default_factory=set)
    run_instructions: set[int] = field(default_factory=set)
    answers: set[int] = field(default_factory=set)
    """The other events that one of the `runs` handled."""
    receipts: set[int] = field(default_factory=set)
    """The other events whose routing quotes the words."""
    notifications: set[int] = field(default_factory=set)
    hub_events: set[int] = field(default_factory=set)
    approvals: set[int] = field(default_factory=set)
    edited_notes: set[int] = field(default_factory=set)
    """Only their text from before the last edit goes."""
    conversations: set[int] = field(default_factory=set)
    versions: set[int] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.size)

    @property
    def size(self) -> int:
        return sum(map(len, vars(self).values()))

    @property
    def other_events(self) -> set[int]:
        return (self.answers | self.receipts) - self.events

    @property
    def counts(self) -> dict[str, int]:
        counted: dict[str, Any] = vars(self) | {
            "sessions": self.emptied,
            "other_sessions": self.sessions.keys() - self.emptied,
            "other_events": self.other_events,
            "permissions": self.grants,
            "notes": self.notes | self.edited_notes,
            "instruction_versions": self.versions,
            "refused_requests": self.refusals,
        }
        return {name: len(counted[name]) for name in LABELS}

    @property
    def fingerprint(self) -> str:
        """Equal for two plans that change the same rows."""
        rows = self.to_json() | {"sessions": sorted(self.sessions)}
        return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:32]

    def to_json(self) -> dict[str, Any]:
        return {k: sorted(v) if isinstance(v, set) else v for k, v in vars(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        plan = cls()
        for each in fields(cls):
            getattr(plan, each.name).update(stored.get(each.name, ()))
        return plan


def in_steps(
    rows: QuerySet[Any], ids: Iterable[Any], by: str = "pk", *, at_once: int = IDS_AT_ONCE
) -> Iterator[QuerySet[Any]]:
    """The rows whose field `by` is among any number of ids, a few ids at a time."""
    ids = sorted(ids)
    for start in range(0, len(ids), at_once):
        yield rows.filter(**{f"{by}__in": ids[start : start + at_once]})


def values_of(rows: QuerySet[Any], ids: Iterable[Any], by: str, *names: str) -> Iterator[Any]:
    """Like `values_list`, and flat if there is one name."""
    for step in in_steps(rows, ids, by):
        yield from step.values_list(*names, flat=len(names) == 1)
