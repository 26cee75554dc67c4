"""Leaves a failing service alone, however many messages wait for it.

If each message backed off by itself, a hundred would make a hundred requests at every turn, and
ntfy.sh bans an address for that. So a failure pauses the whole service. When the pause is over, one
message tries, and its outcome holds for the rest.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.utils import timezone

from sessions_app import locks
from sessions_app.models import Backoff
from sessions_app.notifications.transports import SendError
from sessions_app.queue.leases import LONGEST_BACKOFF

# Longer than a request may take. If the worker that tries has died, another goes after this long.
TRIAL = timedelta(seconds=15)
FORGET_AFTER = timedelta(days=2)


class Paused(SendError):
    """Nothing was tried."""

    def __init__(self, pause: Backoff) -> None:
        super().__init__(pause.cause, retry_after=(pause.until - timezone.now()).total_seconds())
        self.pause = pause


def admit(service: str) -> bool:
    """Raises Paused. Returns whether this request is the one trial after a pause."""
    rows = Backoff.objects.filter(pk=service)
    while pause := rows.first():
        now = timezone.now()
        if pause.noted_at <= now < pause.until:  # The first half fails if the clock was set back.
            raise Paused(pause)
        if rows.filter(until=pause.until).update(noted_at=now, until=now + TRIAL, is_limit=False):
            return True
    return False


def note_failure(service: str, error: SendError, *, was_trial: bool) -> Backoff:
    with locks.writing():
        now = timezone.now()
        Backoff.objects.filter(until__lt=now - FORGET_AFTER).delete()
        first = {"failures": 1, "noted_at": now, "until": now, "is_limit": False}
        pause, _ = Backoff.objects.select_for_update().get_or_create(pk=service, defaults=first)
        # Requests that were under way together count as one failure.
        pause.failures += was_trial
        seconds = max(min(2 ** (pause.failures - 1), LONGEST_BACKOFF), error.retry_after or 0)
        until = now + timedelta(seconds=seconds)
        pause.until = until if was_trial and not pause.is_limit else max(until, pause.until)
        pause.cause, pause.noted_at = str(error), now
        pause.is_limit |= error.retry_after is not None
        pause.save()
    return pause


def end(service: str) -> None:
    """The service has answered. A limit that it set meanwhile, on another request, stands."""
    Backoff.objects.filter(pk=service).exclude(is_limit=True, until__gt=timezone.now()).delete()


@contextmanager
def within_limits(service: str) -> Iterator[None]:
    """Around a request that is not the outbox's. It waits for a limit, but not for an outage."""
    now = timezone.now()
    limits = Backoff.objects.filter(pk=service, is_limit=True, noted_at__lte=now, until__gt=now)
    if pause := limits.first():
        raise Paused(pause)
    try:
        yield
    except SendError as error:
        if error.retry_after is not None:
            note_failure(service, error, was_trial=False)
        raise
