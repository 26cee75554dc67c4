"""A follow-up is a schedule that the agent sets, to come back to a conversation once.

It goes on in the session that set it. If that is deleted or awaits an approval, it gets another.
"""

from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from sessions_app.errors import Refusal
from sessions_app.models import Run, Session
from synapse_app import wire
from synapse_app.clock import schedules, times
from synapse_app.models import Delivery
from synapse_app.models.clock import Schedule

MOST_IN_A_SESSION = 10
# Fewer than the schedules that they count among, so that events cannot crowd the owner's out.
MOST_OF_A_USER = 300
MAX_DEPTH = 10
NEAREST = timedelta(seconds=60)


def add(*, run: Run, session: Session, task: str, at: datetime, **asker: Any) -> Schedule:
    """The caller holds the session's lock."""
    if at > timezone.now() + times.FARTHEST:
        raise Refusal(f"A follow-up is at most {times.FARTHEST.days} days away.")
    if session.follow_ups.count() >= MOST_IN_A_SESSION:
        raise Refusal(f"A session has at most {MOST_IN_A_SESSION} follow-ups. Cancel one first.")
    if Schedule.objects.filter(workspace=session.workspace, depth__gt=0).count() >= MOST_OF_A_USER:
        raise Refusal(f"There can be at most {MOST_OF_A_USER} follow-ups in all.")
    if (depth := _depth(run) + 1) > MAX_DEPTH:
        raise Refusal(
            f"{MAX_DEPTH} follow-ups in a row is the limit. Tell the user how things stand."
        )
    return schedules.create(
        workspace=session.workspace,
        task=task,
        at=at,
        session=session,
        session_profile_id=session.profile_id,
        set_in=session,
        conversation_id=session.conversation_id,
        depth=depth,
        sources=session.sources,
        **asker,
    )


def _depth(run: Run) -> int:
    own = Delivery.objects.filter(run=run, target__scheme=wire.Clock.name).defer("body")
    return max((event.envelope["payload"].get("depth", 0) for event in own), default=0)
