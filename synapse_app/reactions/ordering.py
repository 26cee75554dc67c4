"""With `when_busy: queue`, which of a conversation's events may land now, in arrival order."""

from datetime import timedelta
from itertools import takewhile

from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from agents import llm
from agents.window import estimate_tokens
from sessions_app.providers import catalogue
from synapse_app.models import Delivery, Reason, Status
from synapse_app.reactions import event_records

LONGEST_WAIT_FOR_EARLIER = timedelta(seconds=10)
LOOK_AGAIN = timedelta(seconds=0.1)
MOST_IN_ONE_RUN = 50
SHARE_OF_WINDOW = 0.4


def line_of(*, user_id: int, thread: str) -> QuerySet[Delivery]:
    """The conversation's events that are routed and have not landed."""
    return _pending(user_id, Status.WAITING).filter(
        thread=thread, run=None, routed_at__isnull=False
    )


def next_batch(delivery: Delivery) -> list[Delivery]:
    """The head of the line that this delivery is in, up to the first event that must still wait."""
    # An event that is not routed yet may belong here, ahead of those that came after it.
    unrouted = _pending(delivery.user_id, Status.ACCEPTED, Status.WAITING).filter(routed_at=None)
    others = line_of(user_id=delivery.user_id, thread=delivery.thread).exclude(pk=delivery.pk)
    line = [delivery, *others.defer(*Delivery.BULKY).order_by("id")[:MOST_IN_ONE_RUN]]
    line = sorted(line, key=lambda event: event.pk)[:MOST_IN_ONE_RUN]
    first_unrouted = dict(
        unrouted.filter(pk__lt=line[-1].pk).values_list("target").annotate(Min("id"))
    )
    waited_enough = timezone.now() - LONGEST_WAIT_FOR_EARLIER

    def may_land(event: Delivery) -> bool:
        assert event.routed_at
        overtakes = first_unrouted.get(event.target_id, event.pk) < event.pk
        return not overtakes or event.routed_at <= waited_enough

    return _one_runs_worth(list(takewhile(may_land, line)))


def _one_runs_worth(events: list[Delivery]) -> list[Delivery]:
    """The first event, and those after it that want its profile and fit the model's window."""
    if len(events) < 2:
        return events
    first, *rest = events
    profile = catalogue.resolve(first.user, first.requested_profile_id)
    model = catalogue.model_for(profile)
    assert model
    room = llm.window_of(model) * SHARE_OF_WINDOW - estimate_tokens(event_records.turn_of(first))
    batch = [first]
    for event in rest:
        room -= estimate_tokens(event_records.turn_of(event))
        if room < 0 or catalogue.resolve(first.user, event.requested_profile_id) != profile:
            break
        batch.append(event)
    return batch


def _pending(user_id: int, *statuses: Status) -> QuerySet[Delivery]:
    """Those that the budget holds keep their place, since they all fall due at midnight."""
    found = Delivery.objects.filter(user_id=user_id, status__in=(*statuses, Status.HELD))
    return found.filter(Q(status__in=statuses) | Q(reason=Reason.BUDGET))
