"""A follow-up is a schedule that the agent sets, to come back to the same session once."""

import json
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from agents.prompt import prompts
from agents.text import clip
from sessions_app.errors import Refusal
from sessions_app.models import Run, Session
from sessions_app.trust import record
from synapse_app import wire
from synapse_app.clock import schedules, times
from synapse_app.models import Delivery
from synapse_app.models.clock import Schedule

MOST_IN_A_SESSION = 10
# Fewer than the schedules that they count among, so that events cannot crowd the owner's out.
MOST_OF_A_USER = 300
MAX_DEPTH = 10
NEAREST = timedelta(seconds=60)


def add(*, run: Run, session: Session, task: str, at: datetime) -> Schedule:
    """The caller holds the session's lock."""
    if at > timezone.now() + times.FARTHEST:
        raise Refusal(f"A follow-up is at most {times.FARTHEST.days} days away.")
    if session.follow_ups.count() >= MOST_IN_A_SESSION:
        raise Refusal(f"A session has at most {MOST_IN_A_SESSION} follow-ups. Cancel one first.")
    if (
        Schedule.objects.filter(workspace=session.workspace, session__isnull=False).count()
        >= MOST_OF_A_USER
    ):
        raise Refusal(f"An account has at most {MOST_OF_A_USER} follow-ups.")
    if (depth := _depth(run) + 1) > MAX_DEPTH:
        raise Refusal(
            f"{MAX_DEPTH} follow-ups in a row is the limit. Tell the user how things stand."
        )
    return schedules.create(
        workspace=session.workspace,
        task=task,
        at=at,
        session=session,
        set_in=session,
        depth=depth,
        sources=session.sources,
    )


def pending(session: Session) -> QuerySet[Schedule]:
    """Its follow-ups, and the recurring schedules that were set in it."""
    return (
        Schedule.objects.filter(set_in=session)
        .select_related("workspace")
        .order_by("next_at", "id")
    )


def listed_for(session: Session, *, most: int | None = None) -> list[str]:
    """What is pending, for the session's model. A member may have edited a task since."""
    found = list(pending(session)[:most])
    record.has_read(session, [source for schedule in found for source in schedule.sources])
    return [*map(describe, found)]


def in_words(session: Session) -> list[str]:
    lines = listed_for(session, most=2 * MOST_IN_A_SESSION)
    return [f"Pending here: {'; '.join(lines)}. Cancel what is no longer needed."] if lines else []


def describe(schedule: Schedule) -> str:
    kind = "follow-up" if schedule.session_id else "schedule"
    state = "" if schedule.is_active else ", paused"
    task = prompts.escaped(json.dumps(clip(schedule.task, 150), ensure_ascii=False))
    return f"{kind} {schedule.pk} ({schedules.in_words(schedule)}{state}): {task}"


def _depth(run: Run) -> int:
    own = Delivery.objects.filter(run=run, target__scheme=wire.Clock.name).defer("body")
    return max((event.envelope["payload"].get("depth", 0) for event in own), default=0)
