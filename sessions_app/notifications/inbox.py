"""App notifications: stored, shown live, and copied to each member's devices and channels.

One that needs a person is copied only to those whom its escalation pages.
"""

from collections.abc import Collection
from contextlib import suppress

from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef, QuerySet

from agents.text import clip
from sessions_app import signals
from sessions_app.live import stream
from sessions_app.models import (
    Approval,
    Conversation,
    Level,
    Membership,
    Notification,
    Rota,
    Run,
    UnreadMark,
)
from sessions_app.notifications import copies
from sessions_app.on_call import escalations
from sessions_app.workspaces import access

MAX_LENGTH = 10_000


@transaction.atomic
def create(
    *,
    workspace_id: int,
    message: str,
    level: str = Level.INFO,
    run: Run | None = None,
    title: str = "",
    key: str = "",
    link: str = "",
    topic: str = "",
    approval: Approval | None = None,
    question: str = "",
) -> Notification:
    notification = Notification.objects.create(
        workspace_id=workspace_id,
        title=run.title if run else title,
        key_digest=key and Conversation.digest_of(key),
        message=clip(message, MAX_LENGTH),
        level=level,
        run=run,
        session_id=run.session_id if run else None,
        link=link,
        topic=topic,
        approval=approval,
        question=question,
    )
    if question:
        signals.question_asked.send(Notification, notification=notification)
    members = dict(access.in_force().filter(workspace=workspace_id).values_list("pk", "user"))
    UnreadMark.objects.bulk_create(
        UnreadMark(membership_id=pk, notification=notification) for pk in members
    )
    if not escalations.begin(notification):
        copies.queue_for(notification, people=[*members.values()])
    copies.queue_for_workspace(notification)
    stream.to_workspace(
        workspace_id,
        "notification",
        id=notification.pk,
        message=notification.message,
        text=notification.text,
        subtitle=notification.subtitle,
        level=level,
        session_id=str(notification.session_id) if notification.session_id else None,
        url=notification.url,
    )
    return notification


def tell_once(
    *, workspace_id: int, topic: str, message: str, link: str, level: str = Level.WARNING
) -> None:
    """Tell of a lasting trouble, unless it was told since it was last settled."""
    if not Notification.objects.filter(workspace_id=workspace_id, topic=topic).exists():
        with suppress(IntegrityError):  # another worker was quicker
            create(workspace_id=workspace_id, message=message, level=level, link=link, topic=topic)


def tell_of_stuck_events(*, workspace_id: int, topic: str, message: str, link: str) -> None:
    """Any of them may be an alert that nobody is looking at, so whoever is on call is paged."""
    has_rota = Rota.objects.of(workspace_id).exclude(people=[]).exists()
    level = Level.INTERVENTION if has_rota else Level.WARNING
    tell_once(workspace_id=workspace_id, topic=topic, message=message, link=link, level=level)


def settle(*, workspace_id: int, topic: str) -> None:
    settle_all(Notification.objects.filter(workspace_id=workspace_id, topic=topic))


def settle_all(told: QuerySet[Notification]) -> None:
    """The trouble is over: it wakes nobody else, and may be told anew."""
    if pages := [*told.filter(level=Level.INTERVENTION).values_list("pk", flat=True)]:
        with transaction.atomic():
            escalations.end(Notification.objects.filter(pk__in=pages), outcome=Notification.OVER)
    told.update(topic="", outcome=Notification.OVER)


def of(membership: Membership) -> QuerySet[Notification]:
    """The workspace's notifications, each with `read`: has this member read it?"""
    marks = UnreadMark.objects.filter(membership=membership.pk, notification=OuterRef("pk"))
    return membership.workspace.notifications.annotate(read=~Exists(marks))


@transaction.atomic
def mark_read(
    *, membership: Membership, ids: Collection[int] | None = None, read: bool = True
) -> None:
    """Mark these notifications, or all of the workspace's, for this member alone."""
    chosen = Notification.objects.of(membership.workspace_id)
    marks = membership.unread_marks.all()
    if ids is not None:
        chosen, marks = chosen.filter(pk__in=ids), marks.filter(notification__in=ids)
    if read:
        chosen.filter(pk__in=marks.values("notification"), seen=False).update(seen=True)
        marks.delete()
    else:
        pks = chosen.values_list("pk", flat=True)
        unread = (UnreadMark(membership=membership, notification_id=pk) for pk in pks)
        UnreadMark.objects.bulk_create(unread, ignore_conflicts=True)
    stream.to_workspace(membership.workspace_id, "session_sync")


def unread_count(membership: Membership) -> int:
    return membership.unread_marks.count()
