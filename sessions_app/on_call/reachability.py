"""Can a person be woken? Judged by their channels beforehand, and by the copies afterwards."""

from collections.abc import Collection
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from sessions_app.models import OutboxMessage, Page, PushSubscription
from sessions_app.notifications import copies

MOST_TRIES = 3
LONGEST_PAUSE = timedelta(seconds=30)


def reachable(workspace_id: int, people: Collection[int]) -> set[int]:
    """Those who have a device, or a channel whose last message did not fail."""
    devices = PushSubscription.objects.filter(user__in=people)
    channels = copies.channels_of(people, workspace_id=workspace_id).filter(problem="")
    return {*devices.values_list("user", flat=True), *channels.values_list("user", flat=True)}


def may_arrive(page: Page) -> bool:
    """Has one of its copies been delivered, or is one likely to be within seconds?"""
    sent = OutboxMessage.objects.filter(
        Q(channel__user=page.user_id) | Q(subscription__user=page.user_id),
        notification=page.escalation.notification_id,
        created_at__gte=page.created_at,
    )
    return any(
        copy.status == OutboxMessage.Status.DELIVERED or not _is_stuck(copy)
        for copy in sent.select_related("channel")
    )


def _is_stuck(copy: OutboxMessage) -> bool:
    if copy.due_at is None or (copy.channel and copy.channel.problem):
        return True
    is_paused = not copy.holder and copy.due_at > timezone.now() + LONGEST_PAUSE
    return is_paused or copy.retries >= MOST_TRIES
