"""With `when_busy: queue`, which of a conversation's events may land now, in arrival order."""

from datetime import timedelta
from itertools import takewhile

from django.db.models import Min, QuerySet
from django.utils import timezone

from synapse_app.models import Delivery, Status

PATIENCE = timedelta(seconds=10)
LOOK_AGAIN = timedelta(seconds=0.1)
MOST_IN_ONE_RUN = 50


def line_of(*, user_id: int, thread: str) -> QuerySet[Delivery]:
    """The conversation's events that are routed and have not landed."""
    return Delivery.objects.filter(
        user_id=user_id, status=Status.WAITING, thread=thread, run=None, routed_at__isnull=False
    )


def next_batch(delivery: Delivery) -> list[Delivery]:
    """The head of the line that this delivery is in, up to the first event that must still wait."""
    # An event that is not routed yet may belong here, ahead of those that came after it.
    unrouted = Delivery.objects.filter(
        user_id=delivery.user_id, status__in=(Status.ACCEPTED, Status.WAITING), routed_at=None
    )
    others = line_of(user_id=delivery.user_id, thread=delivery.thread).exclude(pk=delivery.pk)
    line = [delivery, *others.defer(*Delivery.BULKY).order_by("id")[:MOST_IN_ONE_RUN]]
    line = sorted(line, key=lambda event: event.pk)[:MOST_IN_ONE_RUN]
    first_unrouted = dict(
        unrouted.filter(pk__lt=line[-1].pk).values_list("target").annotate(Min("id"))
    )
    patience_ended = timezone.now() - PATIENCE

    def may_land(event: Delivery) -> bool:
        assert event.routed_at
        overtakes = first_unrouted.get(event.target_id, event.pk) < event.pk
        return not overtakes or event.routed_at <= patience_ended

    return list(takewhile(may_land, line))
