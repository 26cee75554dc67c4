"""What is old enough to go."""

from datetime import datetime, timedelta
from typing import Any

import structlog
from django.conf import settings
from django.contrib.sessions.models import Session as Login
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from sessions_app import bulk
from sessions_app.files import storage
from sessions_app.memory import notes
from sessions_app.models import (
    Approval,
    AuditEntry,
    Conversation,
    Notification,
    OutboxMessage,
    Run,
    Session,
    WorkerProcess,
)
from sessions_app.models.notes import Note
from synapse_app.history import purge
from synapse_app.models import (
    Attempt,
    Backtest,
    BacktestCase,
    DedupeKey,
    Delivery,
    Doubt,
    Review,
    UserSettings,
)
from synapse_app.models.clock import Batch, Schedule

log = structlog.get_logger()

MOST_DAYS = 36_500
WORKER_DEAD_AFTER = timedelta(hours=1)


def prune_as_configured() -> None:
    if days := min(settings.NAVI_AUDIT_KEEP_DAYS, MOST_DAYS):
        bulk.delete(AuditEntry.objects.filter(created_at__lt=timezone.now() - timedelta(days=days)))
    if days := min(settings.NAVI_KEEP_DAYS, MOST_DAYS):
        counts = prune(days=days)
        log.info("history.pruned", days=days, deleted={k: n for k, n in counts.items() if n})
    else:
        bulk.delete(_deleted_notes(days=MOST_DAYS))


def prune(*, days: int) -> dict[str, int]:
    """How many of each kind were deleted."""
    counts = {kind: bulk.delete(rows) for kind, rows in expired(days=days).items()}
    edited = Note.objects.filter(updated_at__lt=timezone.now() - timedelta(days=days))
    edited.exclude(previous_text="").update(previous_text="")
    transaction.on_commit(storage.sweep)
    transaction.on_commit(purge.purge)
    return counts


def expired(*, days: int) -> dict[str, QuerySet[Any]]:
    """Each kind's rows, in the order of deletion. No kind's count depends on that order."""
    now = timezone.now()
    cutoff = now - timedelta(days=days)
    under_test = BacktestCase.objects.filter(backtest__status__in=Backtest.ACTIVE)
    perhaps_wanted = Review.objects.filter(status=Review.Status.PENDING, doubt=Doubt.CONTESTED)
    long_ended = Q(
        ~Q(status__in=Delivery.UNFINISHED),
        ~Exists(perhaps_wanted.filter(delivery=OuterRef("pk"))),
        ~Exists(under_test.filter(delivery=OuterRef("pk"))),
        ended_at__lt=cutoff,
    )
    kept = Delivery.objects.exclude(long_ended)
    kept_attempts = Attempt.objects.filter(Exists(kept.filter(pk=OuterRef("delivery"))))

    def uncited(field: str, key: str = "pk") -> Q:
        """A receipt that stays keeps what it cites. Replay, for one, reads if tools ran there."""
        cites = {field: OuterRef(key)}
        return Q(~Exists(kept.filter(**cites)), ~Exists(kept_attempts.filter(**cites)))

    idle = Session.objects.filter(
        ~_may_go_on(now, days=days),
        ~Exists(Run.objects.filter(session=OuterRef("pk"), ended_at=None)),
        ~Exists(Schedule.objects.filter(session=OuterRef("pk"))),
        uncited("session"),
        special=True,
        last_active__lt=cutoff,
    )
    # A session that stays keeps its runs, which hold its tool calls.
    sessionless = Q(session=None) | Exists(idle.filter(pk=OuterRef("session")))
    on_its_way = OutboxMessage.objects.filter(notification=OuterRef("pk"), due_at__isnull=False)
    done = {"due_at": None, "created_at__lt": cutoff}
    return {
        "deliveries": Delivery.objects.filter(long_ended),
        "service sessions": idle,
        "conversations": Conversation.objects.filter(
            ~Exists(Session.objects.filter(conversation=OuterRef("pk")).exclude(pk__in=idle)),
            ~Exists(kept.filter(conversation=OuterRef("pk"))),
            ~Exists(Schedule.objects.filter(conversation=OuterRef("pk"))),
        ),
        "approvals": Approval.objects.filter(sessionless, decided_at__lt=cutoff),
        "runs": Run.objects.filter(sessionless, uncited("run"), ended_at__lt=cutoff),
        "notification copies": OutboxMessage.objects.filter(
            uncited("notification", "notification"),
            uncited("run", "notification__run"),
            notification__isnull=False,
            **done,
        ),
        "notifications": Notification.objects.filter(
            ~Exists(on_its_way),
            uncited("notification"),
            uncited("run", "run"),
            created_at__lt=cutoff,
        ),
        "outbox events": OutboxMessage.objects.filter(
            uncited("outbox_event"), uncited("run", "run"), notification=None, **done
        ),
        "batches": Batch.objects.filter(~Exists(kept.filter(batch=OuterRef("pk"))), **done),
        "backtests": Backtest.objects.filter(**done).exclude(status__in=Backtest.ACTIVE),
        "deleted notes": _deleted_notes(days=days),
        "expired dedupe keys": DedupeKey.objects.filter(expires_at__lte=now),
        "dead workers": WorkerProcess.objects.filter(seen_at__lt=now - WORKER_DEAD_AFTER),
        "expired logins": Login.objects.filter(expire_date__lt=now),
    }


def _deleted_notes(*, days: int) -> QuerySet[Note]:
    """Those that are this old, and any whose deletion can no longer be undone."""
    kept_for = min(timedelta(days=days), notes.UNDO_FOR)
    return Note.objects.filter(deleted_at__lt=timezone.now() - kept_for)


def _may_go_on(now: datetime, *, days: int) -> Q:
    """Sessions within their owner's continuation window, where that is the longer time."""
    longer = UserSettings.objects.filter(reaction_session_ttl_minutes__gt=days * 24 * 60)
    sessions = Q()
    for minutes in longer.values_list("reaction_session_ttl_minutes", flat=True).distinct():
        sessions |= Q(
            workspace__synapse__reaction_session_ttl_minutes=minutes,
            last_active__gte=now - timedelta(minutes=minutes),
        )
    return sessions
