"""The loop breaker: holds a conversation that starts runs too fast, as one that answers itself."""

from collections.abc import Iterable
from datetime import timedelta

from django.utils import timezone

from agents.text import clip
from sessions_app.models import Run
from sessions_app.notifications import inbox
from synapse_app.models import Delivery, Reason, Status, UserSettings


def is_open(delivery: Delivery, settings: UserSettings) -> bool:
    """Once open, it stays so until the owner has dealt with what it holds."""
    if not delivery.thread or delivery.waived:
        return False
    conversation = {"user_id": delivery.user_id, "thread": delivery.thread}
    if Delivery.objects.filter(**conversation, status=Status.HELD, reason=Reason.LOOP).exists():
        return True
    since = timezone.now() - timedelta(minutes=settings.loop_window_minutes)
    since = max(since, settings.loop_reset_at or since)
    return (
        Run.objects.filter(**conversation, created_at__gt=since).count() >= settings.loop_limit_runs
    )


def tell_owner(delivery: Delivery, settings: UserSettings) -> None:
    inbox.tell_once(
        user_id=delivery.user_id,
        topic=f"loop:{delivery.thread}",
        message=(
            f"The conversation “{clip(delivery.session_key, 100)}” started "
            f"{settings.loop_limit_runs} runs in {settings.loop_window_minutes} minutes, which "
            "looks like a loop. Its events are held until you resume or discard them."
        ),
        link="/app/activity?status=held",
    )


def reset(*, user_id: int, threads: Iterable[str]) -> None:
    UserSettings.objects.filter(user_id=user_id).update(loop_reset_at=timezone.now())
    for thread in threads:
        inbox.settle(user_id=user_id, topic=f"loop:{thread}")
