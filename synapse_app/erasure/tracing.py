"""Follows words from events into the sessions that read them, and on to all that those wrote.

A model may repeat anything that it has read, in any wording. So from the turn at which a session
read the words, all of the agent's part in it goes. What members typed and what other events brought
stays. `quotations` adds what can only be told by its words.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from sessions_app import bulk
from sessions_app.models import (
    Approval,
    File,
    Message,
    Notification,
    OutboxMessage,
    Run,
    Session,
    Workspace,
)
from synapse_app.clock import agenda
from synapse_app.erasure.plan import Plan, values_of
from synapse_app.models import Attachment, Attempt, Backtest, BacktestCase, Delivery, Pin

# How tools and headings name what they show. Inside an event's own text, the quotes are escaped.
_FOUND = re.compile(r'"name": "(event|message):(\d+)"')
_SHOWS_ANSWERS = re.compile(r'"(?:answer|notified)": |Answer: ')
_LISTED = re.compile(r"\b(?:follow-up|schedule) (\d+) \(")


@dataclass(frozen=True, slots=True)
class Turn:
    pk: int
    at: datetime
    event: int | None
    """The delivery whose record or hidden turn it is."""
    is_typed: bool
    is_blank: bool
    """It has been erased before, or navi worded it."""

    @property
    def is_derived(self) -> bool:
        return not (self.event or self.is_typed or self.is_blank)


@dataclass(frozen=True, slots=True)
class Reading:
    """A message that shows its model other events, messages or schedules."""

    session: str
    message: int
    shown: list[tuple[str, int]]
    is_heading: bool


class Tracer:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.plan = Plan()
        self.left: list[str] = []
        """What has the words too, and is for an owner to edit."""
        self.unsearched_files: set[int] = set()
        """Those that may have the words, for all that a search can tell."""
        self.since = timezone.now()
        """Nothing older can quote what goes."""
        self.cuts: dict[str, Turn] = {}
        """The turn at which each session first read the words."""
        self.own_runs: set[int] = set()
        """Those that handled an event that goes."""
        self.timers: set[int] = set()
        """The schedules whose task goes, also those that have fired and are gone."""
        self._turns: dict[str, list[Turn]] = {}
        self._followed: dict[str, Turn] = {}
        self._readings: list[Reading] = []
        self._read_since: datetime | None = None

    # Where the words are

    def add_events(self, ids: Iterable[int]) -> None:
        events = Delivery.objects.of(self.workspace)
        found = [*values_of(events, {*ids} - self.plan.events, "pk", "pk", "created_at")]
        new = {pk for pk, _ in found}
        self.plan.events |= new
        self.reach_back(*(at for _, at in found))
        self.plan.files.update(values_of(Attachment.objects.all(), new, "delivery", "pk"))
        self.add_pins(values_of(Pin.objects.all(), new, "delivery", "pk"))
        runs = self._add_handling(new)
        self.own_runs |= runs
        self.plan.run_titles |= runs
        # A batch has one turn for all of its events, which stands under its leader's name.
        mates = Delivery.objects.filter(Q(batch__isnull=False) | Q(attempt__gt=1))
        self._add_turns_of(
            chain(
                values_of(mates, runs, "run", "pk", "session"),
                values_of(Attempt.objects.all(), runs, "run", "delivery", "session"),
            )
        )
        # The parts of a split message share what the dispatcher made of them all.
        batches = {*values_of(events.exclude(understood=""), new, "pk", "batch")} - {None}
        self.add_receipts(values_of(events.exclude(understood=""), batches, "batch", "pk"))

    def add_receipts(self, ids: Iterable[int]) -> None:
        new = {*ids} - self.plan.events - self.plan.receipts
        self.plan.receipts |= new
        self.reach_back(*values_of(Delivery.objects.all(), new, "pk", "created_at"))
        self._add_handling(new)

    def add_pins(self, ids: Iterable[int]) -> None:
        new = {*ids} - self.plan.pins
        self.plan.pins |= new
        self.plan.backtests.update(values_of(BacktestCase.objects.all(), new, "pin", "backtest"))

    def add_message(self, session: object, pk: int) -> None:
        self.plan.messages.add(pk)
        self.cut(session, pk)

    def cut(self, session: object, pk: int) -> None:
        """The session has read the words in this message, or in the first one after it."""
        key = str(session)
        if key in self.cuts and self.cuts[key].pk <= pk:
            return
        if turn := next((each for each in self.turns_of(key) if each.pk >= pk), None):
            self.cuts[key] = turn
            self.reach_back(turn.at)

    def reach_back(self, *moments: datetime) -> None:
        self.since = min([self.since, *moments])

    def turns_of(self, session: str) -> list[Turn]:
        if session not in self._turns:
            rows = Message.objects.filter(session=UUID(session))
            names = ("created_at", "role", "is_display", "metadata")
            self._turns[session] = turns = [
                Turn(
                    pk,
                    at,
                    event=metadata.get("delivery_id"),
                    is_typed=role == Message.Role.USER and is_shown and "erased" not in metadata,
                    is_blank=bool(metadata.keys() & {"erased", "puts_aside", "reminds"}),
                )
                for pk, at, role, is_shown, metadata in bulk.read(rows, *names)
            ]
            self.plan.sessions[session] = turns[-1].pk if turns else 0
        return self._turns[session]

    # Where they went from there

    def follow(self) -> None:
        size = -1
        while size != self.plan.size:
            size = self.plan.size
            self._follow_cuts()
            self._follow_readings()
        self._follow_cuts()

    def readers_of(self, shown: set[tuple[str, int]]) -> None:
        """For rows that have gone already. Set `since` first."""
        for reading in self._all_readings():
            if not shown.isdisjoint(reading.shown):
                self.add_message(reading.session, reading.message)

    def finish(self) -> Plan:
        plan = self.plan
        for session, summarised in values_of(
            Session.objects.all(), self.cuts, "pk", "pk", "summarised_until"
        ):
            key, turns = str(session), self.turns_of(str(session))
            if summarised >= self.cuts[key].pk:
                plan.summaries.add(key)
            if turns[0].pk in plan.messages:
                plan.names.add(key)
            if all(turn.pk in plan.messages or turn.is_blank for turn in turns):
                plan.emptied.add(key)
        plan.files.update(values_of(File.objects.all(), plan.emptied, "session", "pk"))
        plan.backtests.update(values_of(Backtest.objects.all(), plan.approvals, "approval", "pk"))
        plan.headings -= plan.messages
        return plan

    def _add_handling(self, events: set[int]) -> set[int]:
        """What each attempt at these events left behind. Returns their runs."""
        names = ("session", "run", "notification", "outbox_event")
        attempts = [
            *values_of(Delivery.objects.all(), events, "pk", "pk", *names),
            *values_of(Attempt.objects.all(), events, "delivery", "delivery", *names),
        ]
        self._add_turns_of((event, session) for event, session, *_ in attempts)
        self.plan.notifications.update(told for *_, told, _ in attempts if told)
        self.plan.hub_events.update(sent for *_, sent in attempts if sent)
        links = [self.workspace.page_url(f"/app/activity/{pk}") for pk in events]
        links += [f"/app/activity/{pk}" for pk in events]
        told = Notification.objects.of(self.workspace).filter(link__contains="/app/activity/")
        if wanted := set(links):
            self.plan.notifications.update(
                pk for pk, link in bulk.read(told, "link") if link in wanted
            )
        cases = BacktestCase.objects.all()
        self.plan.backtests.update(values_of(cases, events, "delivery", "backtest"))
        runs = {run for _, _, run, *_ in attempts if run}
        begun = [*values_of(Run.objects.all(), runs, "pk", "pk", "session", "created_at")]
        for _, session, at in begun:
            # Its batch's leader may be gone, so the turn that began the run is found by its time.
            if session and str(session) not in self.cuts:
                before = [each.pk for each in self.turns_of(str(session)) if each.at <= at]
                self.cut(session, before[-1] if before else 0)
        self._add_runs({run: at for run, _, at in begun})
        return runs

    def _add_turns_of(self, handled: Iterable[tuple[int, object]]) -> None:
        by_session = defaultdict(set)
        for event, session in handled:
            if session:
                by_session[str(session)].add(event)
        for key, events in by_session.items():
            for turn in self.turns_of(key):
                if turn.event in events:
                    self.add_message(key, turn.pk)

    def _add_runs(self, since: dict[int, datetime]) -> None:
        """Each run, with all that it sent from that moment on."""
        plan = self.plan
        plan.runs.update(since)
        plan.answers.update(values_of(Delivery.objects.all(), since, "run", "pk"))
        plan.answers.update(values_of(Attempt.objects.all(), since, "run", "delivery"))
        sent = values_of(OutboxMessage.objects.all(), since, "run", "pk", "run", "created_at")
        plan.hub_events.update(pk for pk, run, at in sent if at >= since[run])
        names = ("pk", "run", "created_at", "approval")
        for pk, run, at, approval in values_of(Notification.objects.all(), since, "run", *names):
            if at >= since[run]:
                plan.notifications.add(pk)
                plan.approvals.update([approval] if approval else ())

    def _follow_cuts(self) -> None:
        moved = {key: cut for key, cut in self.cuts.items() if self._followed.get(key) != cut}
        self._followed |= moved
        for key, cut in moved.items():
            later = (turn for turn in self.turns_of(key) if turn.pk >= cut.pk)
            self.plan.messages.update(turn.pk for turn in later if turn.is_derived)
        since = {key: cut.at for key, cut in moved.items()}
        runs = values_of(Run.objects.all(), moved, "session", "pk", "session", "ended_at")
        self._add_runs(
            {
                run: since[str(session)]
                for run, session, ended_at in runs
                if ended_at is None or ended_at >= since[str(session)]
            }
        )
        for model, found in ((Approval, self.plan.approvals), (File, self.plan.files)):
            made = values_of(model.objects.all(), moved, "session", "pk", "session", "created_at")
            found.update(pk for pk, session, at in made if at >= since[str(session)])
        # A member's uploads go only with the message that brought them.
        typed = [turn.pk for key in moved for turn in self.turns_of(key) if turn.is_typed]
        for pk, listed in values_of(Message.objects.all(), typed, "pk", "pk", "metadata__files"):
            uploads = {file["id"] for file in listed or ()}
            if pk in self.plan.messages:
                self.plan.files |= uploads
            else:
                self.plan.files -= uploads

    def _follow_readings(self) -> None:
        plan = self.plan
        gone = {
            "event": plan.events | plan.receipts,
            "answer": plan.answers,
            "message": plan.messages,
            "schedule": plan.schedules | self.timers,
        }
        for reading in self._all_readings():
            if any(pk in gone[kind] for kind, pk in reading.shown):
                (plan.headings if reading.is_heading else plan.messages).add(reading.message)
                self.cut(reading.session, reading.message)

    def _all_readings(self) -> list[Reading]:
        if self._read_since and self._read_since <= self.since:
            return self._readings
        rows = Message.objects.filter(session__workspace=self.workspace, created_at__gte=self.since)
        if self._read_since:
            rows = rows.filter(created_at__lt=self._read_since)
        self._read_since = self.since
        results = rows.filter(
            role=Message.Role.TOOL, metadata__name__in=["search_history", "follow_up"]
        )
        for pk, session, *texts in bulk.read(
            results, "session", "content", "answered_call__whole__text"
        ):
            self._readings.append(Reading(str(session), pk, _shown(texts[1] or texts[0]), False))
        headed = rows.filter(role=Message.Role.USER, metadata__heading__icontains=agenda.PENDING)
        for pk, session, heading in bulk.read(headed, "session", "metadata__heading"):
            self._readings.append(Reading(str(session), pk, _shown(heading), True))
        return self._readings


def _shown(text: str) -> list[tuple[str, int]]:
    shown = [("schedule", int(pk)) for pk in _LISTED.findall(text)]
    found = [*_FOUND.finditer(text)]
    for this, following in zip(found, [*found[1:], None], strict=False):
        shown.append((this[1], int(this[2])))
        end = following.start() if following else len(text)
        if this[1] == "event" and _SHOWS_ANSWERS.search(text, this.end(), end):
            shown.append(("answer", int(this[2])))
    return shown
