"""Fetches what nobody can post. A poller's cursor commits with the deliveries that it made."""

from datetime import timedelta
from typing import Any

import structlog
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone

from agents.tools import ToolError
from sessions_app import locks
from sessions_app.connections import access_tokens, sign_ins
from sessions_app.models import Connection
from sessions_app.notifications import inbox
from sessions_app.notifications.transports.base import SendError
from sessions_app.queue import leases
from sessions_app.queue.lanes import Lane
from sessions_app.queue.leases import Lease, Queue
from synapse_app.inbound import intake, lost_presses, sources
from synapse_app.models.targets import Poller

log = structlog.get_logger()

WHILE_DISABLED = timedelta(seconds=10)
LONGEST_BACKOFF = 60
TELL_AFTER = timedelta(minutes=2)


def poll(lease: Lease[Poller]) -> None:
    poller = lease.job
    # It is nearly always under way, so a crash of the worker says nothing against it.
    lease.write(crashes=0, strikes=0)
    lease.alone = False
    if poller.target and not poller.target.is_active:
        return lease.release(due_at=timezone.now() + WHILE_DISABLED)
    began = timezone.now()
    try:
        fetched = sources.fetch(poller)
        arrivals = [
            intake.admit(target=poller.target, event=event, body=b"")
            for event in fetched.events
            if poller.target
        ]
    except access_tokens.NoToken as error:
        # The owners hear of that from the sign-in itself, and once is enough.
        return lease.release(due_at=timezone.now() + WHILE_DISABLED, problem=str(error))
    except (ToolError, SendError, intake.BacklogFull) as error:
        asked = getattr(error, "retry_after", None) or 0
        return _note_failure(
            lease, str(error), is_lasting=sources.is_lasting(error), at_least=asked
        )
    now = timezone.now()
    with locks.writing():
        if poller.problem:
            inbox.settle(workspace_id=poller.workspace_id, topic=_topic(poller))
        lost_presses.tell(poller, asked_at=began)
        due_at = None if fetched.pause is None else now + timedelta(seconds=fetched.pause)
        lease.release(
            cursor=fetched.cursor, worked_at=now, problem="", due_at=due_at, **leases.FRESH
        )
        intake.store(arrivals)
        if poller.target:
            intake.pass_over(target=poller.target, events=fetched.passed_over)
    intake.announce(arrivals)
    if due_at is None and poller.channel and poller.channel.user_id:
        sources.listen_for_answers(user=poller.channel.user_id)
    return None


@receiver(post_save, sender=Connection)
def try_again_at_once(instance: Connection, **kwargs: Any) -> None:
    """After its login was mended."""
    Poller.objects.filter(target__connection=instance, holder="").exclude(problem="").update(
        due_at=timezone.now()
    )


@receiver(sign_ins.signed_in)
def try_after_sign_in(connection: Connection, **kwargs: Any) -> None:
    try_again_at_once(connection)


def _note_failure(
    lease: Lease[Poller], problem: str, *, is_lasting: bool, at_least: float = 0
) -> None:
    poller, now = lease.job, timezone.now()
    log.warning("poller.failed", poller=poller.pk, error=problem)
    since = poller.retrying_since or now
    pause = timedelta(seconds=max(min(2 ** min(poller.retries, 10), LONGEST_BACKOFF), at_least))
    with locks.writing():
        lease.release(
            due_at=now + pause, problem=problem, retries=poller.retries + 1, retrying_since=since
        )
        if is_lasting or now - since >= TELL_AFTER:
            source = poller.target or poller.channel
            assert source
            inbox.tell_once(
                workspace_id=poller.workspace_id,
                topic=_topic(poller),
                message=f"navi cannot read from “{source}”, and keeps trying. {problem}",
                link=source.get_absolute_url(),
            )


def _topic(poller: Poller) -> str:
    return f"poller:{poller.pk}"


queue = Queue(
    Poller,
    handle=poll,
    give_up=lambda lease, reason, detail: _note_failure(lease, detail, is_lasting=True),
    lane=Lane.LONG_POLL,
    related=("workspace", "target__connection", "channel__user"),
)
