"""Expected events: notices when one stays away, and when it comes again.

An event counts from its arrival, whatever becomes of it. So an expectation reads the stored
deliveries, and nothing is added to an ack or a reaction.
"""

import glob
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median
from typing import Any
from uuid import UUID

from django.db.models import Max, QuerySet
from django.dispatch import receiver
from django.utils import timezone

from agents.prompt.prompts import time_in_words
from agents.text import clip
from sessions_app import cron_lines
from sessions_app.errors import Refusal
from sessions_app.live import stream
from sessions_app.models import Level, Workspace
from sessions_app.queue import uptime
from sessions_app.queue.leases import Lease
from sessions_app.queue.wakeups import wake
from synapse_app import wire
from synapse_app.clock import timers, times
from synapse_app.models import Delivery
from synapse_app.models.clock import Expectation, Timer
from synapse_app.preferences import user_settings
from synapse_app.routing import rules, syntax
from synapse_app.targets import targets

FIELDS = (*timers.FIELDS, "target_id", "event_type", "condition", "every_seconds", "grace_seconds")
SHORTEST_INTERVAL = 60
# An event can be committed a little after the time of its arrival.
OVERLAP = timedelta(seconds=10)
LOOK_AGAIN_WHILE_MISSED = timedelta(minutes=5)
HISTORY_READ = 20
READ_AT_START = 1000
READ_AT_ONCE = 25
# How much a sender's usual time may vary, as a share of the gap between two cron times.
JITTER = 0.05

State = Expectation.State


def create(*, workspace: Workspace, **fields: Any) -> Expectation:
    expectation = Expectation(workspace=workspace)
    _fill(expectation, fields)
    timers.add(expectation)
    return expectation


def update(*, expectation: Expectation, **fields: Any) -> None:
    with timers.editing(expectation):
        _fill(expectation, fields)


def in_words(expectation: Expectation) -> str:
    if expectation.every_seconds:
        when = (
            f"At least once in {times.span_in_words(timedelta(seconds=expectation.every_seconds))}"
        )
    else:
        when = (
            f"{cron_lines.in_words(expectation.cron)} ({expectation.workspace.zone}) at the latest"
        )
    grace = f", with {times.span_in_words(_grace(expectation))} of grace"
    return when + grace if expectation.grace_seconds else when


def suggested_by(delivery: Delivery) -> dict[str, Any]:
    """The fields of an expectation for events like this one, at their usual interval."""
    alike = delivery.target.deliveries.filter(event_type=delivery.event_type).order_by("-id")
    arrivals = alike.values_list("created_at", flat=True)[:HISTORY_READ]
    gaps = [(later - earlier).total_seconds() for later, earlier in pairwise(arrivals)]
    minutes = max(1, round(median(gaps or [86_400]) / 60))
    return {
        "name": clip(delivery.event_type, 100),
        "target_id": delivery.target_id,
        "event_type": glob.escape(delivery.event_type)[:200],
        "every_seconds": 60 * minutes,
        "grace_seconds": 60 * max(1, minutes // 10),
    }


@receiver(user_settings.zone_changed)
def follow_zone(workspace: Workspace, **kwargs: Any) -> None:
    for expectation in Expectation.objects.filter(workspace=workspace, is_active=True).exclude(
        cron=""
    ):
        with timers.editing(expectation):
            _start(expectation)


def _fill(expectation: Expectation, fields: Mapping[str, Any]) -> None:
    watched = [name for name in FIELDS if name not in timers.FIELDS] + ["cron", "is_active"]
    before = expectation.pk and [getattr(expectation, name) for name in watched]
    if fields.get("cron") or fields.get("every_seconds"):
        fields = {"cron": "", "every_seconds": None} | dict(fields)
    if fields.get("target_id", expectation.target_id) != expectation.target_id:
        targets.require_own(expectation.workspace, fields["target_id"])
    saved_condition = expectation.condition if expectation.pk else ""
    timers.fill(expectation, fields)
    expectation.event_type = expectation.event_type or "*"
    if expectation.condition != saved_condition:
        syntax.check_condition(expectation.condition, field="condition")
    if not expectation.name:
        raise Refusal("Give it a name.", field="name")
    if bool(expectation.cron) == (expectation.every_seconds is not None):
        raise Refusal("Give either an interval or a cron line.", field="every_seconds")
    longest = int(times.FARTHEST.total_seconds())
    if not (expectation.cron or SHORTEST_INTERVAL <= (expectation.every_seconds or 0) <= longest):
        raise Refusal(
            f"An interval is from {SHORTEST_INTERVAL} seconds to {times.FARTHEST.days} days.",
            field="every_seconds",
        )
    if expectation.grace_seconds > longest:
        raise Refusal(f"The grace is at most {times.FARTHEST.days} days.", field="grace_seconds")
    if before != [getattr(expectation, name) for name in watched]:
        _start(expectation)
    expectation.due_at = timezone.now() if expectation.is_active else None


def _start(expectation: Expectation) -> None:
    """Count from now. What came earlier for a cron line's next time counts too."""
    now = timezone.now()
    expectation.counts_from = expectation.read_until = now
    expectation.deadline = _deadline_after(expectation, now) if expectation.is_active else None
    if expectation.state == State.MISSED:
        expectation.state = State.WAITING
    elif expectation.cron:
        previous = cron_lines.last_before(expectation.cron, now, expectation.workspace.zone)
        expectation.read_until = min(now, previous + _grace(expectation))
        if (seen := expectation.last_seen_at) and seen > expectation.read_until:
            expectation.last_seen_at = None  # It is found again, if it still matches.
    expectation.due_at = now if expectation.is_active else None


def _deadline_after(expectation: Expectation, moment: datetime) -> datetime:
    if expectation.every_seconds:
        return moment + timedelta(seconds=expectation.every_seconds) + _grace(expectation)
    return cron_lines.next_after(expectation.cron, moment, expectation.workspace.zone) + _grace(
        expectation
    )


def _check(lease: Lease[Expectation]) -> None:
    now = timezone.now()
    match = _latest_match(lease.job)
    with timers.firing(lease):
        _conclude(lease, match, now)


def _conclude(lease: Lease[Expectation], match: Delivery | None, now: datetime) -> None:
    expectation = lease.job
    if match:
        _note_match(lease, match)
    assert expectation.deadline
    if expectation.state != State.MISSED and expectation.deadline <= now:
        _note_silence(lease)
    is_missed = expectation.state == State.MISSED
    lease.release(
        read_until=now, due_at=now + LOOK_AGAIN_WHILE_MISSED if is_missed else expectation.deadline
    )


def _latest_match(expectation: Expectation) -> Delivery | None:
    since = expectation.read_until - OVERLAP
    events = Delivery.objects.filter(
        workspace=expectation.workspace,
        created_at__gt=max(since, expectation.last_seen_at or since),
    )
    if expectation.target_id:
        events = events.filter(target=expectation.target_id)
    events = events.exclude(target__scheme=wire.Clock.name).order_by("-created_at")
    fields = ["workspace", "target", "event_id", "event_type", "created_at"]
    if expectation.condition:
        fields.append("envelope_json")
    kinds = events.values_list("pk", "event_type")
    candidates = [pk for pk, kind in kinds if rules.type_matches(expectation.event_type, kind)]
    for start in range(0, len(candidates), READ_AT_ONCE):
        some = Delivery.objects.filter(pk__in=candidates[start : start + READ_AT_ONCE])
        for event in some.only(*fields).order_by("-created_at"):
            event.workspace = expectation.workspace
            if rules.is_like(expectation, event):
                return event
    return None


def _note_match(lease: Lease[Expectation], match: Delivery) -> None:
    expectation, seen = lease.job, match.created_at
    served = seen
    if _awaits_recovery(expectation):
        text = f"“{expectation}” has come again."
        _fire(
            lease,
            "recovered",
            seen,
            facts={
                "task": _task(expectation, text, is_recovery=True),
                "level": Level.INFO,
                "delivery_id": match.pk,
            },
        )
    if expectation.cron and not _is_late(expectation, seen):
        served = _time_for(expectation, seen)
        lease.stage(last_on_time_at=seen)
    elif expectation.cron:
        served = seen - _grace(expectation)
    lease.stage(
        state=State.OK,
        last_seen_at=seen,
        counts_from=seen,
        deadline=_deadline_after(expectation, served),
    )
    stream.changed(expectation.workspace_id, "timers")


def _awaits_recovery(expectation: Expectation) -> bool:
    """One that waits though it has fired was edited or resumed while it was missed."""
    has_fired = expectation.last_delivery_id is not None
    return expectation.state == State.MISSED or (expectation.state == State.WAITING and has_fired)


def _time_for(expectation: Expectation, seen: datetime) -> datetime:
    """The first cron time for which an event of this moment is in time."""
    zone = expectation.workspace.zone
    return cron_lines.next_after(expectation.cron, seen - _grace(expectation), zone)


def _is_late(expectation: Expectation, seen: datetime) -> bool:
    """Is it the event of a cron time that was missed, rather than an early one for the next?

    It is if it comes nearer to the missed time, unless the sender is usually this early.
    """
    coming = _time_for(expectation, seen)
    previous = cron_lines.last_before(expectation.cron, coming, expectation.workspace.zone)
    gap, usual_lead = coming - previous, timedelta()
    if on_time := expectation.last_on_time_at:
        served = _time_for(expectation, on_time)
        was_missed, usual_lead = served < previous, served - on_time
    else:
        was_missed = expectation.created_at < previous
    return was_missed and coming - seen > max(gap / 2, usual_lead + gap * JITTER)


def _note_silence(lease: Lease[Expectation]) -> None:
    expectation, workspace = lease.job, lease.job.workspace
    assert expectation.deadline
    seen = expectation.last_seen_at
    last = (
        f"The last came on {time_in_words(workspace.local(seen))}."
        if seen
        else "None has come since you began to expect it."
    )
    due = time_in_words(workspace.local(expectation.deadline))
    text = f"“{expectation}” did not come by {due}. {last}"
    down = uptime.downtime(expectation.counts_from)
    note = (
        f"navi itself was down for {times.span_in_words(down)} meanwhile, so it may have missed "
        "the event."
    )
    facts = {"task": _task(expectation, text), "navi_down_seconds": int(down.total_seconds())}
    _fire(lease, "missed", expectation.deadline, note=note if down else "", facts=facts)
    lease.stage(state=State.MISSED)


def _fire(lease: Lease[Expectation], what: str, moment: datetime, **more: Any) -> None:
    occasion = f"{what}:{moment.isoformat()}"
    if delivery := timers.fire(lease.job, f"expectation.{what}", occasion=occasion, **more):
        lease.stage(last_delivery=delivery)


def _task(expectation: Expectation, news: str, *, is_recovery: bool = False) -> str:
    """A notification's own text is about the silence, so a recovery goes without it."""
    is_wanted = expectation.action == Timer.Action.ROUTE or not is_recovery
    return f"{news}\n{expectation.task}".strip() if is_wanted else news


def _grace(expectation: Expectation) -> timedelta:
    return timedelta(seconds=expectation.grace_seconds)


class ArrivalWatch:
    """A chore: makes the expectations due that newly arrived events may match."""

    def __init__(self) -> None:
        self._seen = 0

    def __call__(self) -> None:
        newest = Delivery.objects.aggregate(id=Max("id"))["id"] or 0
        if newest > self._seen:
            since = self._seen or newest - READ_AT_START
            self._wake_for(Delivery.objects.filter(pk__gt=since, pk__lte=newest))
        self._seen = newest

    def _wake_for(self, arrived: QuerySet[Delivery]) -> None:
        types: defaultdict[tuple[int, UUID | None], set[str]] = defaultdict(set)
        for workspace_id, target_id, event_type in arrived.values_list(
            "workspace", "target", "event_type"
        ):
            # An expectation with no target listens to all of its user's.
            types[workspace_id, None].add(event_type)
            types[workspace_id, target_id].add(event_type)
        now = timezone.now()
        idle = Expectation.objects.filter(due_at__gt=now, holder="")
        listening = idle.filter(workspace__in={workspace_id for workspace_id, _ in types})
        if matching := [
            pk
            for pk, workspace_id, target_id, wanted in listening.values_list(
                "pk", "workspace", "target", "event_type"
            )
            if any(rules.type_matches(wanted, each) for each in types[workspace_id, target_id])
        ]:
            idle.filter(pk__in=matching).update(due_at=now)
            wake(Expectation)


queue = timers.queue_of(Expectation, _check)
