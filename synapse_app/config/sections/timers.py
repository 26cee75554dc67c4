"""`schedules` and `expectations`. A follow-up belongs to its conversation, and is in no file."""

from collections.abc import Hashable
from contextlib import suppress
from datetime import datetime

from django.utils import timezone

from agents.text import clip
from synapse_app.api.timers import ExpectationSerializer, ScheduleSerializer
from synapse_app.clock import expectations, schedules, timers
from synapse_app.config.section import Data, Entry, Item, Items, ListSection, folded
from synapse_app.config.sections.targeted import Targeted
from synapse_app.config.target_names import TargetNames
from synapse_app.models import Expectation, Schedule


def _name(data: Data) -> str:
    return folded(data.get("name") or clip(data.get("task", ""), 60))


class Schedules(ListSection):
    key, noun = "schedules", "schedule"
    shape, model = ScheduleSerializer, Schedule
    most = timers.MAX_TIMERS

    def items(self) -> Items:
        items: Items = {}
        for each in Schedule.objects.of(self.workspace).filter(depth=0).order_by("pk"):
            at = each.at and self.workspace.local(each.at).isoformat()
            is_over = each.at is not None and each.at <= timezone.now()
            data = self.brief(self.shown(each, at=at))
            items[each.pk] = Item(each.name, data, each, is_exported=not is_over)
        return items

    def identity(self, data: Data) -> Hashable:
        return _name(data)

    def save(self, entry: Entry, stored: Item | None) -> None:
        fields = self.defaults | entry.fields
        if stored is None:
            schedules.create(workspace=self.workspace, **fields)
        elif not self.is_as_stored(entry, stored):
            # A time that has passed since the file was first applied is no mistake in it.
            with suppress(ValueError):
                at = datetime.fromisoformat((fields["at"] or "").upper())
                fields["at"] = at if at.tzinfo else at.replace(tzinfo=self.workspace.zone)
            schedules.update(schedule=stored.row, **fields)

    def remove(self, row: Schedule) -> None:
        timers.delete(timer=row)


class Expectations(Targeted):
    key, noun = "expectations", "expected event"
    shape, model = ExpectationSerializer, Expectation
    most = timers.MAX_TIMERS

    def items(self) -> Items:
        names = TargetNames(self.workspace)
        stored = Expectation.objects.of(self.workspace).order_by("pk")
        return {each.pk: self.item(each, names) for each in stored}

    def identity(self, data: Data) -> Hashable:
        return _name(data)

    def save(self, entry: Entry, stored: Item | None) -> None:
        if stored is None:
            expectations.create(workspace=self.workspace, **self.rest_fields(entry))
        elif not self.is_as_stored(entry, stored):
            expectations.update(expectation=stored.row, **self.rest_fields(entry))

    def remove(self, row: Expectation) -> None:
        timers.delete(timer=row)
