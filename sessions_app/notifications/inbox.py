"""App notifications: stored, shown live, and copied to each device and channel."""

from collections.abc import Collection
from contextlib import suppress

from django.db import IntegrityError, transaction

from agents.text import clip
from sessions_app.live import stream
from sessions_app.models import Approval, Level, Notification, Run
from sessions_app.notifications import copies

MAX_LENGTH = 10_000


@transaction.atomic
def create(
    *,
    user_id: int,
    message: str,
    level: str = Level.INFO,
    run: Run | None = None,
    link: str = "",
    topic: str = "",
    approval: Approval | None = None,
) -> Notification:
    notification = Notification.objects.create(
        user_id=user_id,
        message=clip(message, MAX_LENGTH),
        level=level,
        run=run,
        session_id=run.session_id if run else None,
        link=link,
        topic=topic,
        approval=approval,
    )
    copies.queue_for(notification)
    stream.to_user(
        user_id,
        "notification",
        id=notification.pk,
        message=notification.message,
        level=level,
        session_id=str(notification.session_id) if notification.session_id else None,
        url=notification.url,
    )
    return notification


def tell_once(
    *, user_id: int, topic: str, message: str, link: str, level: str = Level.WARNING
) -> None:
    """Tell of a lasting trouble, unless the user was told since it was last settled."""
    if not Notification.objects.filter(user_id=user_id, topic=topic).exists():
        with suppress(IntegrityError):  # another worker was quicker
            create(user_id=user_id, message=message, level=level, link=link, topic=topic)


def settle(*, user_id: int, topic: str) -> None:
    Notification.objects.filter(user_id=user_id, topic=topic).update(topic="")


def mark_read(*, user_id: int, ids: Collection[int] | None = None, read: bool = True) -> None:
    """Mark these notifications, or all of the user's."""
    chosen = Notification.objects.filter(user_id=user_id, read=not read)
    if (chosen if ids is None else chosen.filter(pk__in=ids)).update(read=read):
        stream.to_user(user_id, "session_sync")


def unread_count(user_id: int) -> int:
    return Notification.objects.filter(user_id=user_id, read=False).count()
