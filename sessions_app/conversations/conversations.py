"""Conversations: their keys, their lock, and the session that one goes on in.

Whatever changes a conversation takes its lock before any other row's, which rules out deadlocks.
A session that has no conversation key is locked by its own row instead.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import connection
from django.utils import timezone

from sessions_app import locks
from sessions_app.models import Conversation, Run, Session


def fold(key: str) -> str:
    """One spelling for a conversation key, so that "TG:42" and "tg:42" do not fork."""
    return " ".join(key.split()).lower()


@contextmanager
def enter(*, workspace_id: int, key: str) -> Iterator[Conversation | None]:
    """A transaction that holds the conversation with this folded key, made now if it is new.

    An empty key has no conversation.
    """
    with locks.writing():
        if not key:
            yield None
            return
        yield Conversation.objects.select_for_update(no_key=True).get_or_create(
            workspace_id=workspace_id, key_digest=Conversation.digest_of(key), defaults={"key": key}
        )[0]


@contextmanager
def lock(session: Session) -> Iterator[None]:
    """A transaction in which nobody else changes this session or its conversation."""
    with locks.writing():
        if connection.features.has_select_for_update:
            model: Any = Conversation if session.conversation_id else Session
            row = model.objects.filter(pk=session.conversation_id or session.pk)
            row.select_for_update(no_key=True).exists()
        yield


def session_to_continue(conversation: Conversation, *, window: timedelta) -> Session | None:
    """Its newest session that has not been idle for longer than the window."""
    if not window:
        return None
    since = timezone.now() - window
    if (current := conversation.current_session) and current.last_active >= since:
        return current
    recent = conversation.sessions.filter(last_active__gte=since)
    if conversation.kept_since:
        recent = recent.filter(created_at__gte=conversation.kept_since)
    return recent.order_by("-created_at").first()


def move_to(conversation: Conversation, session: Session) -> None:
    conversation.current_session = session
    conversation.save(update_fields=["current_session"])


def active_run(session: Session) -> Run | None:
    return Run.objects.filter(session=session, ended_at=None).first()
