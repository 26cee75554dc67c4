"""Marks a doubtful skip for review, tells of it, and closes the review once the event is pinned."""

from datetime import timedelta
from typing import Any

from django.db.models import F, Q, QuerySet
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone

from agents.text import clip
from sessions_app import bulk, locks
from sessions_app.live import stream
from sessions_app.models import Level, Notification, User, Workspace
from sessions_app.notifications import inbox, questions
from sessions_app.workspaces import audit
from synapse_app.models import Delivery, Doubt, Pin, Reason, Review, Status

QUESTION = "review"
LIST_PATH = "/app/activity/review"
TOLD_SINGLY = 3
"""Unanswered skips of one type within FLOOD_WINDOW. One more notification stands for the rest."""
FLOOD_WINDOW = timedelta(hours=1)


def pending(workspace: Workspace | int) -> QuerySet[Review]:
    return Review.objects.of(workspace).filter(status=Review.Status.PENDING)


def mark(delivery: Delivery, doubt: str) -> Notification | None:
    """In the transaction that ends the event as a skip. Returns what was sent about it."""
    with locks.named(delivery.workspace_id, "reviews"):
        # Its owner has already said what they think of this very event.
        if Pin.objects.filter(delivery=delivery, action=Pin.Action.SKIP).exists():
            return None
        alike = pending(delivery.workspace_id).filter(
            doubt=doubt, delivery__event_type=delivery.event_type
        )
        if doubt == Doubt.UNPINNED and alike.exists():
            return None
        told = _tell(delivery, alike) if doubt == Doubt.CONTESTED else None
        unanswered = {"status": Review.Status.PENDING, "created_at": timezone.now()}
        unanswered |= dict.fromkeys(["wanted", "answered_by", "answered_at"])
        Review.objects.update_or_create(
            workspace_id=delivery.workspace_id,
            delivery=delivery,
            defaults={"doubt": doubt, "notification": told, **unanswered},
        )
    return told


def _tell(delivery: Delivery, alike: QuerySet[Review]) -> Notification | None:
    lately = alike.filter(created_at__gt=timezone.now() - FLOOD_WINDOW)
    told = lately.filter(notification__isnull=False).count()
    if told < TOLD_SINGLY:
        return inbox.create(
            workspace_id=delivery.workspace_id,
            message=f"Skipped, though it is like an event that you wanted: {delivery}",
            level=Level.WARNING,
            link=delivery.get_absolute_url(),
            question=QUESTION,
        )
    if told == TOLD_SINGLY:
        return inbox.create(
            workspace_id=delivery.workspace_id,
            message=(
                f"More “{clip(delivery.event_type, 80)}” events are being skipped, though they "
                "are like one that you wanted. Each is listed for review. For up to an hour, "
                "they get no notification of their own."
            ),
            level=Level.WARNING,
            link=LIST_PATH,
        )
    return None


def settle(pin: Pin, *, by: User | None = None) -> None:
    """A pin on an event answers its review, however the pin was made."""
    if not pin.delivery_id:
        return
    wanted = pin.action != Pin.Action.SKIP
    if wanted:
        _list_those_behind_the_first(pin)
    reviews = Review.objects.filter(delivery=pin.delivery_id)
    if reviews.exclude(status=Review.Status.DONE, wanted=wanted).update(
        status=Review.Status.DONE, wanted=wanted, answered_by=by, answered_at=timezone.now()
    ):
        asked = Notification.objects.filter(pk__in=reviews.values("notification"))
        questions.close(asked, outcome=f"Answered: {'wanted' if wanted else 'not wanted'}.")
        stream.changed(pin.workspace_id, "deliveries")


def _list_those_behind_the_first(wanted: Pin) -> None:
    """The skips that were left unlisted while the first of their type waited for its answer."""
    alike = Review.objects.of(wanted.workspace_id).filter(
        Q(status=Review.Status.PENDING) | Q(delivery=wanted.delivery_id, wanted=False),
        doubt=Doubt.UNPINNED,
        delivery__event_type=wanted.event_type,
    )
    if (first := alike.order_by("created_at").first()) is None:
        return
    later = Delivery.objects.of(first.workspace_id).filter(
        Q(batch=None) | Q(batch__leader=F("pk")),  # A split message is listed once.
        status=Status.SKIPPED,
        reason=Reason.DISPATCHER_SKIP,
        event_type=wanted.event_type,
        ended_at__gte=first.created_at,
        review=None,
        pin=None,
    )
    reviews = [
        Review(workspace_id=first.workspace_id, delivery_id=pk, doubt=Doubt.CONTESTED)
        for pk in later.order_by("id").values_list("pk", flat=True)
    ]
    if Review.objects.bulk_create(reviews, ignore_conflicts=True):
        stream.changed(first.workspace_id, "deliveries")


def dismiss(*, workspace: Workspace, up_to: int | None = None) -> int:
    """Take events off the list with no answer, and say how many. `up_to` is a review's id."""
    chosen = pending(workspace) if up_to is None else pending(workspace).filter(pk__lte=up_to)
    if count := bulk.delete(chosen):
        audit.record(workspace, "review.dismissed", "reviews", count=count)
        stream.changed(workspace.pk, "deliveries")
    return count


def withdraw(delivery: Delivery) -> None:
    """Before a replay. If that ends in a doubtful skip too, it is marked anew."""
    pending(delivery.workspace_id).filter(delivery=delivery).delete()


@receiver(pre_delete, sender=Review)
def stop_asking(instance: Review, **kwargs: Any) -> None:
    if instance.notification_id:
        asked = Notification.objects.filter(pk=instance.notification_id)
        questions.close(asked, outcome="The event has been replayed, dismissed or deleted.")
