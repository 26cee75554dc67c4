"""Who is on call, and when. It all follows from stored times, so no handover waits for a worker."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import groupby, takewhile
from operator import attrgetter

from django.db.models import QuerySet
from django.utils import timezone

from agents.prompt.prompts import time_in_words
from sessions_app import cron_lines
from sessions_app.models import Membership, Override, Rota, User, Workspace
from sessions_app.workspaces import access

MOST_CHANGES_AHEAD = 1000


@dataclass(frozen=True)
class Shift:
    person: User | None
    starts_at: datetime
    ends_at: datetime | None
    """None if no end is in sight."""
    is_override: bool = False


def responders(workspace: Workspace | int) -> QuerySet[Membership]:
    """The members who can be on call: owners and responders."""
    members = access.in_force().filter(workspace=workspace).select_related("user").order_by("id")
    return members.exclude(role=Membership.Role.VIEWER)


class Roster:
    """A workspace's rota and overrides, as they stand at the moment of reading."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.moment = timezone.now()

    @cached_property
    def rota(self) -> Rota:
        """With the handovers that have passed since it was saved. It may never have been saved."""
        rota = Rota.objects.of(self.workspace).first() or Rota(workspace=self.workspace)
        passed = sum(1 for _ in takewhile(self.moment.__ge__, self._handovers(rota)))
        if passed:
            first = passed % len(rota.people)
            rota.people = rota.people[first:] + rota.people[:first]
            rota.handover_at = cron_lines.next_after(
                rota.handover, self.moment, self.workspace.zone
            )
        return rota

    @cached_property
    def responders(self) -> dict[int, User]:
        return {member.user_id: member.user for member in responders(self.workspace)}

    @cached_property
    def people(self) -> list[User]:
        """Those in the rota, beginning with the one whose turn it is."""
        return [self.responders[pk] for pk in self.rota.people if pk in self.responders]

    @cached_property
    def overrides(self) -> list[Override]:
        """The present and the coming ones. Where they overlap, the newest counts: it is first."""
        coming = self.workspace.overrides.filter(ends_at__gt=self.moment)
        return list(coming.select_related("membership__user").order_by("-id"))

    @cached_property
    def line(self) -> list[User]:
        """The order in which people are woken. One whom an override relieves comes last."""
        if not (override := self._override_at(self.moment)):
            return self.people
        return [*dict.fromkeys([override.membership.user, *self.people[1:], *self.people[:1]])]

    @property
    def now(self) -> User | None:
        return self.line[0] if self.line else None

    @cached_property
    def next(self) -> Shift | None:
        """The first shift of somebody other than who is on call now."""
        return next((s for s in self.shifts() if s.person and s.person != self.now), None)

    def shifts(self) -> Iterator[Shift]:
        """The present one, and those after it."""
        same = attrgetter("person", "is_override")
        starts = (next(group) for _, group in groupby(self._changes(), same))
        shift = next(starts)
        for later in starts:
            yield Shift(shift.person, shift.starts_at, later.starts_at, shift.is_override)
            shift = later
        yield shift

    def in_words(self) -> list[str]:
        """For the agent. Nothing where nobody is on call, or ever will be."""
        words = [f"On call now: {self.now}."] if self.now else []
        if self.next:
            start = time_in_words(self.workspace.local(self.next.starts_at))
            words.append(f"On call from {start}: {self.next.person}.")
        return words

    def _changes(self) -> Iterator[Shift]:
        """Who is on call from each moment at which that could change."""
        edges = {time for each in self.overrides for time in (each.starts_at, each.ends_at)}
        coming = sorted((time for time in edges if time > self.moment), reverse=True)
        handovers = self._handovers(self.rota) if len(self.people) > 1 else iter(())
        moment, handover, turn = self.moment, next(handovers, None), 0
        for _ in range(MOST_CHANGES_AHEAD):
            if override := self._override_at(moment):
                yield Shift(override.membership.user, moment, None, is_override=True)
            else:
                person = self.people[turn % len(self.people)] if self.people else None
                yield Shift(person, moment, None)
            if coming and (handover is None or coming[-1] < handover):
                moment = coming.pop()
            elif handover:
                moment, handover, turn = handover, next(handovers, None), turn + 1
                coming = [time for time in coming if time > moment]
            else:
                return

    def _handovers(self, rota: Rota) -> Iterator[datetime]:
        if rota.handover_at:
            yield rota.handover_at
            yield from cron_lines.after(rota.handover, rota.handover_at, self.workspace.zone)

    def _override_at(self, moment: datetime) -> Override | None:
        return next((o for o in self.overrides if o.starts_at <= moment < o.ends_at), None)
