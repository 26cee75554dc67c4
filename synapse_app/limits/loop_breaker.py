"""The loop breaker: holds a conversation that starts runs too fast, as one that answers itself."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, QuerySet
from django.template.defaultfilters import pluralize
from django.utils import timezone

from agents.text import clip
from sessions_app.models import Conversation
from sessions_app.notifications import inbox
from synapse_app.models import Delivery, Reason, Status, UserSettings


def holds(delivery: Delivery, conversation: Conversation, settings: UserSettings) -> bool:
    """Must this event be held? The caller holds the conversation's lock.

    Once tripped, the breaker stays so until the owner has dealt with all that it holds.
    """
    if delivery.waived:
        return False
    if conversation.breaker_tripped_at is None:
        count = _recent_runs(conversation, settings)
        if count >= settings.loop_limit_runs:
            _trip(conversation, count, settings.loop_window_minutes)
    return conversation.breaker_tripped_at is not None


def reset_cleared(workspace_id: int) -> None:
    """Reset each tripped breaker that holds no event any more, and start its count afresh."""
    held = Delivery.objects.filter(
        conversation=OuterRef("pk"), ended_at=None, status=Status.HELD, reason=Reason.LOOP
    )
    _untrip(_tripped(workspace_id).filter(~Exists(held)), breaker_reset_at=timezone.now())


def count_again(workspace_id: int) -> None:
    """After the limit was eased: each tripped breaker judges its next event by the new one."""
    _untrip(_tripped(workspace_id))


def _recent_runs(conversation: Conversation, settings: UserSettings) -> int:
    """Runs that the owner started, by typing, resuming or replaying, are no sign of a loop."""
    since = timezone.now() - timedelta(minutes=settings.loop_window_minutes)
    since = max(since, conversation.breaker_reset_at or since)
    runs = conversation.runs.filter(created_at__gt=since, unattended=True)
    return runs.exclude(Exists(Delivery.objects.filter(run=OuterRef("pk"), waived=True))).count()


def _trip(conversation: Conversation, count: int, minutes: int) -> None:
    conversation.breaker_tripped_at = timezone.now()
    conversation.save(update_fields=["breaker_tripped_at"])
    inbox.tell_of_stuck_events(
        workspace_id=conversation.workspace_id,
        topic=_topic(conversation),
        message=(
            f"The conversation “{clip(conversation.key, 100)}” started {count} "
            f"run{pluralize(count)} in {minutes} minute{pluralize(minutes)}, which looks like a "
            "loop. Its events are held until you resume or discard them."
        ),
        link="/app/activity?status=held",
    )


def _tripped(workspace_id: int) -> QuerySet[Conversation]:
    return Conversation.objects.filter(workspace_id=workspace_id, breaker_tripped_at__isnull=False)


def _untrip(conversations: QuerySet[Conversation], **fields: object) -> None:
    for conversation in conversations:
        Conversation.objects.filter(pk=conversation.pk).update(breaker_tripped_at=None, **fields)
        inbox.settle(workspace_id=conversation.workspace_id, topic=_topic(conversation))


def _topic(conversation: Conversation) -> str:
    return f"loop:{conversation.key_digest}"
