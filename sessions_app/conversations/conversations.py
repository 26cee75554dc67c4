"""Conversations: their keys, their lock, and the session that one goes on in."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta

from django.db import connection, transaction
from django.utils import timezone

from sessions_app.models import Run, Session

# SQLite's own waiting is sleeping and trying again. A worker's slots would crowd the gateway out.
_sqlite_turn = threading.RLock()


def fold(key: str) -> str:
    """One spelling for a conversation key, so that "TG:42" and "tg:42" do not fork."""
    return " ".join(key.split()).lower()


def thread_of(key: str) -> str:
    """Keys can be too long for an index, so rows are found by this hash."""
    return hashlib.sha256(key.encode()).hexdigest() if key else ""


@contextmanager
def locked(user_id: int, name: str) -> Iterator[None]:
    """A transaction that holds the user's lock of this name, if it has one, across processes.

    Whatever changes a conversation takes its lock before any row lock, which rules out deadlocks
    among them. SQLite admits one writer at a time anyway.
    """
    waits_for_sqlite = connection.vendor == "sqlite" and not connection.in_atomic_block
    with _sqlite_turn if waits_for_sqlite else nullcontext(), transaction.atomic():
        if name and connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute(
                    "SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"{user_id}:{name}"]
                )
        yield


def lock(session: Session) -> AbstractContextManager[None]:
    return locked(session.user_id, session.thread or str(session.pk))


def find(*, user_id: int, thread: str, window: timedelta) -> Session | None:
    """The conversation's newest session that has not been idle for longer than the window."""
    if not thread or not window:
        return None
    sessions = Session.objects.filter(
        user_id=user_id, special=True, thread=thread, last_active__gte=timezone.now() - window
    )
    return sessions.order_by("-created_at").first()


def active_run(session: Session) -> Run | None:
    return Run.objects.filter(session=session, ended_at=None).first()
