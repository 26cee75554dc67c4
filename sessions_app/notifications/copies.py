"""Queues a notification's copies, and folds those that waited out quiet hours, a flood or an
outage into one message."""

from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import Any

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from sessions_app import locks
from sessions_app.models import (
    Approval,
    Channel,
    Level,
    Notification,
    OutboxMessage,
    PushSubscription,
    User,
)
from sessions_app.notifications import quiet_hours
from sessions_app.queue import leases
from sessions_app.queue.leases import Lease
from sessions_app.queue.wakeups import wake

MOST_A_MINUTE = 10
MOST_AFTER_OUTAGE = 3
QUIET = "It waits for the end of quiet hours."
FLOOD = "Many came at once, so it is sent with the others in a minute."
BACKLOG = "It is sent with the others that have waited for the service."


def queue_for(notification: Notification, *, people: Collection[int]) -> None:
    devices = PushSubscription.objects.filter(user__in=people).values_list("pk", flat=True)
    _queue(notification, channels_of(people, workspace_id=notification.workspace_id), devices)


def queue_for_workspace(notification: Notification) -> None:
    """The workspace's own channels get each notification once, whoever is on call."""
    _queue(notification, Channel.objects.filter(workspace=notification.workspace_id), [])


def _queue(notification: Notification, channels: QuerySet[Channel], devices: Iterable[int]) -> None:
    workspace_id = notification.workspace_id
    channels = channels.filter(min_level__in=Level.up_to(notification.level))
    places: list[dict[str, Any]] = [{"subscription_id": pk} for pk in devices]
    places += [
        {"channel_id": pk, "transport": kind}
        for pk, kind in channels.values_list("pk", "kind")
        if notification.topic != trouble_topic(pk)
    ]
    if OutboxMessage.objects.bulk_create(
        OutboxMessage(
            workspace_id=workspace_id, notification=notification, due_at=timezone.now(), **place
        )
        for place in places
    ):
        wake(OutboxMessage)


def channels_of(people: Collection[int], *, workspace_id: int) -> QuerySet[Channel]:
    """Those that may carry this workspace's notifications."""
    # A team's bot carries nothing from elsewhere, since others hold its token.
    is_own = Q(connection=None) | Q(connection__workspace__person=F("user"))
    return Channel.objects.filter(
        is_own | Q(connection__workspace=workspace_id), user__in=people, is_confirmed=True
    )


def trouble_topic(channel_id: int) -> str:
    return f"channel:{channel_id}"


def revise(*, approval_ids: Collection[int]) -> None:
    """Have the messages that ask about these approvals show the outcome, and no buttons."""
    send_anew(Notification.objects.filter(approval__in=approval_ids))


def send_anew(notifications: QuerySet[Notification]) -> None:
    """Replace those of their messages that were sent with buttons."""
    _send_again(OutboxMessage.objects.filter(notification__in=notifications))


def revise_if_overtaken(copy: OutboxMessage) -> None:
    """After its first delivery. Somebody may have answered while it was on its way."""
    sent = copy.notification
    if not (sent and copy.remote_id and (sent.approval or sent.question)):
        return
    # The locks wait for an answer that is being stored, which has not seen this copy as delivered.
    is_answered = False
    if sent.approval:
        asked = Approval.objects.select_for_update(no_key=True).filter(pk=sent.approval.pk)
        is_answered = getattr(asked.first(), "status", None) != sent.approval.status
    stored = Notification.objects.select_for_update(no_key=True).filter(pk=sent.pk).first()
    if is_answered or (stored and stored.question != sent.question):
        _send_again(OutboxMessage.objects.filter(pk=copy.pk))


def _send_again(copies: QuerySet[OutboxMessage]) -> None:
    editable = copies.filter(status=OutboxMessage.Status.DELIVERED).exclude(remote_id="")
    if editable.update(**leases.revoked(due_at=timezone.now())):
        wake(OutboxMessage)


def look_again(user: User) -> None:
    """After the user's quiet hours or time zone have changed."""
    waiting = OutboxMessage.objects.filter(due_at__isnull=False, holder="", is_collecting=True)
    waiting.filter(Q(channel__user=user) | Q(subscription__user=user)).update(due_at=timezone.now())
    wake(OutboxMessage)


def put_off(lease: Lease[OutboxMessage]) -> bool:
    """Release a copy that must wait. The first to wait for a place carries all the later ones."""
    copy = lease.job
    if not _may_fold(copy):
        return False
    until, why = quiet_hours.end(copy.recipient) if copy.recipient else None, QUIET
    if not (until or copy.is_collecting or copy.retrying_since) and _is_flooded(copy):
        until, why = timezone.now() + timedelta(minutes=1), FLOOD
    if not (until or copy.is_collecting):
        return False
    with locks.named(copy.workspace_id, "outbox"):
        if until is None:
            lease.write(is_collecting=False)
        elif carrier := _same_place(copy).filter(is_collecting=True, due_at__isnull=False).first():
            lease.release(folded_into=carrier, is_collecting=False, detail=why)
            copy.folded.update(folded_into=carrier)
        else:
            lease.release(is_collecting=True, due_at=until, detail=why)
    return until is not None


def fold_backlog(lease: Lease[OutboxMessage]) -> None:
    """Let a copy that has waited for its service carry the others, if more than a few wait."""
    copy = lease.job
    if not (copy.retrying_since and _may_fold(copy)):
        return
    idle = {"holder": "", "due_at__isnull": False, "status": OutboxMessage.Status.QUEUED}
    waiting = _same_place(copy).filter(**idle).exclude(notification__level=Level.INTERVENTION)
    with locks.named(copy.workspace_id, "outbox"):
        if waiting.count() + copy.folded.count() < MOST_AFTER_OUTAGE:
            return
        lease.write()
        # `idle` again, for PostgreSQL to check on a row that another worker is claiming just now.
        OutboxMessage.objects.filter(pk__in=waiting.values("pk"), **idle).update(
            due_at=None, folded_into=copy, is_collecting=False, detail=BACKLOG
        )
        OutboxMessage.objects.filter(folded_into__folded_into=copy).update(folded_into=copy)


def unfold(carrier: OutboxMessage, *, made_within: timedelta) -> None:
    """Before a copy is given up: the newer ones that it carries still have time of their own."""
    now = timezone.now()
    carrier.folded.filter(created_at__gt=now - made_within).update(
        folded_into=None, due_at=now, retrying_since=F("created_at")
    )


def _may_fold(copy: OutboxMessage) -> bool:
    return copy.notification is not None and copy.notification.level != Level.INTERVENTION


def _same_place(copy: OutboxMessage) -> QuerySet[OutboxMessage]:
    return OutboxMessage.objects.exclude(pk=copy.pk).filter(
        workspace=copy.workspace_id,
        transport=copy.transport,
        channel=copy.channel_id,
        subscription=copy.subscription_id,
    )


def _is_flooded(copy: OutboxMessage) -> bool:
    if copy.channel_id is None:
        return False
    lately = _same_place(copy).filter(sent_at__gt=timezone.now() - timedelta(minutes=1))
    return lately.filter(folded_into=None).count() >= MOST_A_MINUTE
