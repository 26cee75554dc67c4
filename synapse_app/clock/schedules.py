"""Schedules: making and changing them, and firing each due time once."""

import uuid
from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import islice, takewhile
from typing import Any

from django.dispatch import receiver
from django.template.defaultfilters import pluralize
from django.utils import timezone

from agents.prompt.prompts import time_in_words
from sessions_app import cron_lines
from sessions_app.accounts import scopes
from sessions_app.errors import Conflict, Refusal
from sessions_app.models import Workspace
from sessions_app.queue.leases import Lease
from sessions_app.trust import parties
from synapse_app.clock import timers, times
from synapse_app.inbound import intake
from synapse_app.models import Delivery
from synapse_app.models.clock import Schedule
from synapse_app.preferences import user_settings

FIELDS = (*timers.FIELDS, "at")
LATE_AFTER = timedelta(minutes=1)
WAIT_FOR_PREDECESSOR = timedelta(seconds=5)
MOST_MISSED_COUNTED = 10_000


def draft(*, workspace: Workspace, **fields: Any) -> Schedule:
    """A checked, unsaved schedule."""
    schedule = Schedule(workspace=workspace, sources=scopes.sources_of_request())
    _fill(schedule, fields)
    return schedule


def create(*, workspace: Workspace, **fields: Any) -> Schedule:
    schedule = draft(workspace=workspace, **fields)
    timers.add(schedule)
    return schedule


def update(*, schedule: Schedule, **fields: Any) -> None:
    with timers.editing(schedule):
        words = (schedule.name, schedule.task)
        _fill(schedule, fields)
        if words != (schedule.name, schedule.task):
            schedule.sources = parties.merge(schedule.sources, scopes.sources_of_request())


def run_now(*, schedule: Schedule) -> Delivery:
    """An extra firing, which leaves the next time as it is. A follow-up is used up by it."""
    with timers.editing(schedule):
        if _is_still_running(schedule):
            raise Conflict("Its last firing has not ended yet.", code="unfinished")
        try:
            delivery = _fire(schedule, due=timezone.now(), occasion=str(uuid.uuid4()))
        except intake.BacklogFull as error:
            raise Conflict(str(error), code="limit") from None
        assert delivery
        timers.record(schedule, "run", event=delivery.pk)
        schedule.last_delivery, schedule.due_at = delivery, schedule.next_at
        if schedule.is_follow_up:
            schedule.delete()
    return delivery


def coming(schedule: Schedule, count: int = 3) -> list[datetime]:
    if not (schedule.next_at and schedule.cron):
        return [schedule.next_at] if schedule.next_at else []
    later = cron_lines.after(schedule.cron, schedule.next_at, schedule.workspace.zone)
    return [schedule.next_at, *islice(later, count - 1)]


def in_words(schedule: Schedule) -> str:
    if schedule.cron:
        return f"{cron_lines.in_words(schedule.cron)} ({schedule.workspace.zone})"
    return f"Once, on {time_in_words(schedule.workspace.local(schedule.at))}"


@receiver(user_settings.zone_changed)
def follow_zone(workspace: Workspace, **kwargs: Any) -> None:
    for schedule in Schedule.objects.filter(
        workspace=workspace, next_at__gt=timezone.now()
    ).exclude(cron=""):
        with timers.editing(schedule):
            _plan(schedule)


def _fill(schedule: Schedule, fields: Mapping[str, Any]) -> None:
    before = (schedule.cron, schedule.at, schedule.is_active)
    fields = dict(fields)
    if (at := fields.get("at")) and at != schedule.at:
        fields = {"cron": ""} | fields | {"at": times.clean_moment(at, schedule.workspace.zone)}
    elif fields.get("cron"):
        fields = {"at": None} | fields
    timers.fill(schedule, fields)
    if bool(schedule.cron) == bool(schedule.at):
        raise Refusal("Give either a cron line or one time.", field="cron")
    if schedule.cron and schedule.is_follow_up:
        raise Refusal("A follow-up fires once.", field="cron")
    if not (schedule.task or schedule.name):
        raise Refusal("Say what is to be done, or what the notification says.", field="task")
    if before != (schedule.cron, schedule.at, schedule.is_active):
        _plan(schedule)
    schedule.due_at = schedule.next_at


def _plan(schedule: Schedule) -> None:
    """From now: the times that passed during a pause are not made up for."""
    now = timezone.now()
    if not schedule.is_active:
        schedule.next_at = None
    elif schedule.cron:
        schedule.next_at = cron_lines.next_after(schedule.cron, now, schedule.workspace.zone)
    else:
        assert schedule.at
        schedule.next_at = times.clean_moment(schedule.at, schedule.workspace.zone)
    schedule.due_at = schedule.next_at


def _fire_due(lease: Lease[Schedule]) -> None:
    schedule, now = lease.job, timezone.now()
    due = schedule.next_at
    if due is None or due > now:
        return lease.release(due_at=due)
    if _is_still_running(schedule):
        return lease.release(due_at=now + WAIT_FOR_PREDECESSOR)
    missed, next_at = 0, None
    if schedule.cron:
        passed = takewhile(
            now.__ge__, cron_lines.after(schedule.cron, due, schedule.workspace.zone)
        )
        missed = sum(1 for _ in islice(passed, MOST_MISSED_COUNTED))
        next_at = cron_lines.next_after(schedule.cron, now, schedule.workspace.zone)
    delivery = _fire(schedule, due=due, occasion=due.isoformat(), missed=missed)
    lease.release(due_at=next_at, next_at=next_at, last_delivery=delivery or schedule.last_delivery)
    if schedule.is_follow_up:
        Schedule.objects.filter(pk=schedule.pk).delete()
    return None


def _fire(schedule: Schedule, *, due: datetime, occasion: str, missed: int = 0) -> Delivery | None:
    late = timezone.now() - due
    notes = [f"It fired {times.span_in_words(late)} late."] if late >= LATE_AFTER else []
    if missed:
        more = " or more" if missed == MOST_MISSED_COUNTED else ""
        notes.append(f"{missed:,}{more} later time{pluralize(missed, ' was,s were')} missed.")
    facts: dict[str, Any] = {
        "task": schedule.task or schedule.name,
        "due_at": schedule.workspace.local(due).isoformat(),
        "late_seconds": int(late.total_seconds()),
        "missed": missed,
        "depth": schedule.depth,
    }
    if schedule.is_reminder:
        facts |= {"is_reminder": True, "asked_in": schedule.chat}
    goes_on_in = schedule.conversation if schedule.is_follow_up else None
    if schedule.is_follow_up:
        facts |= {"session_profile_id": schedule.session_profile_id}
    return timers.fire(
        schedule,
        "follow_up.due" if schedule.is_follow_up else "schedule.due",
        occasion=occasion,
        note=" ".join(notes),
        facts=facts,
        key=goes_on_in.key if goes_on_in else "",
        sources=schedule.sources,
        wanted_session_id=schedule.session_id,
    )


def _is_still_running(schedule: Schedule) -> bool:
    return Delivery.objects.filter(pk=schedule.last_delivery_id or 0, ended_at=None).exists()


def _work(lease: Lease[Schedule]) -> None:
    with timers.firing(lease):
        _fire_due(lease)


queue = timers.queue_of(Schedule, _work)
