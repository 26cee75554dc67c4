"""App notifications: stored, shown live, and queued for each subscribed device."""

from collections.abc import Collection
from contextlib import suppress

from django.db import IntegrityError, transaction
from django.utils import timezone

from agents.text import clip
from sessions_app.live import stream
from sessions_app.models import Level, Notification, PushMessage, PushSubscription, Run
from sessions_app.queue.wakeups import wake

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
) -> Notification:
    notification = Notification.objects.create(
        user_id=user_id,
        message=clip(message, MAX_LENGTH),
        level=level,
        run=run,
        session_id=run.session_id if run else None,
        link=link,
        topic=topic,
    )
    if PushMessage.objects.bulk_create(
        PushMessage(
            user_id=user_id, notification=notification, subscription_id=pk, due_at=timezone.now()
        )
        for pk in PushSubscription.objects.filter(user_id=user_id).values_list("pk", flat=True)
    ):
        wake(PushMessage)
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


def tell_once(*, user_id: int, topic: str, message: str, link: str) -> None:
    """Tell of a lasting trouble, unless the user was told since it was last settled."""
    if not Notification.objects.filter(user_id=user_id, topic=topic).exists():
        with suppress(IntegrityError):  # another worker was quicker
            create(user_id=user_id, message=message, level=Level.WARNING, link=link, topic=topic)


def settle(*, user_id: int, topic: str) -> None:
    Notification.objects.filter(user_id=user_id, topic=topic).update(topic="")


def mark_read(*, user_id: int, ids: Collection[int] | None = None, read: bool = True) -> None:
    """Mark these notifications, or all of the user's."""
    chosen = Notification.objects.filter(user_id=user_id, read=not read)
    if (chosen if ids is None else chosen.filter(pk__in=ids)).update(read=read):
        stream.to_user(user_id, "session_sync")


def unread_count(user_id: int) -> int:
    return Notification.objects.filter(user_id=user_id, read=False).count()
