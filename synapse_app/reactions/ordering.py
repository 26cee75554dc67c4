"""A conversation's line: the events that queue for it, and which of them may start now.

Only the head of a line, its oldest event, has a due time. So whatever takes the head out of the
line must either start a run, whose end wakes the next, or call `wake_head` itself.
"""

from datetime import timedelta
from itertools import takewhile

from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from agents import llm
from agents.prompt.window import estimate_tokens
from sessions_app.conversations import conversations
from sessions_app.models import Run
from sessions_app.providers import catalogue
from sessions_app.queue.leases import Lease
from sessions_app.queue.wakeups import wake
from synapse_app.models import Delivery, Reason, Status, WhenBusy
from synapse_app.reactions import event_records, gate, states
from synapse_app.routing import origins

LONGEST_WAIT_FOR_EARLIER = timedelta(seconds=10)
LOOK_AGAIN = timedelta(seconds=0.1)
MOST_IN_ONE_RUN = 50
SHARE_OF_WINDOW = 0.4


def queues(delivery: Delivery) -> bool:
    """Does it wait for its turn? Otherwise it takes a new session when the current one is busy."""
    has_line = bool(delivery.conversation_id and delivery.workspace.synapse.window)
    return has_line and delivery.busy_choice != WhenBusy.NEW_SESSION


def is_worth_waiting_for(run: Run) -> bool:
    """An approval, a sign-in or tomorrow's budget can take a day, so no event waits for one."""
    if run.status == Run.Status.PARKED and run.reason == Reason.BUDGET:
        return bool(run.holder) or (run.due_at is not None and run.due_at <= timezone.now())
    return not run.awaits_a_person


def line_of(conversation_id: int) -> QuerySet[Delivery]:
    """Oldest first. An accepted event has a conversation only if it goes on from a failed run."""
    waiting = Q(status=Status.ACCEPTED) | _waiting_for_turn() | _budget_is_back()
    unfinished = Delivery.objects.filter(conversation=conversation_id, ended_at=None)
    return unfinished.filter(waiting, Q(wanted_session=None) | Q(run__isnull=False)).order_by("id")


def wake_head(conversation_id: int | None, *, after: timedelta = timedelta()) -> None:
    if conversation_id:
        head = Delivery.objects.filter(pk__in=line_of(conversation_id).values("pk")[:1])
        if head.filter(due_at=None).update(due_at=timezone.now() + after):
            wake(Delivery)


def wake_all_heads(workspace_id: int) -> None:
    waiting = Delivery.objects.filter(_waiting_for_turn(), workspace_id=workspace_id)
    for conversation_id in set(waiting.values_list("conversation", flat=True)):
        wake_head(conversation_id)


def wait_for_earlier(lease: Lease[Delivery]) -> None:
    """The conversation is idle, yet nothing could start. Its head looks again in a moment."""
    states.wait(lease, Reason.ORDER)
    wake_head(lease.job.conversation_id, after=LOOK_AGAIN)


def end_and_wake_next(lease: Lease[Delivery], status: str, reason: str, detail: str = "") -> None:
    """End an event that may be the head of a line."""
    delivery = lease.job
    with conversations.enter(workspace_id=delivery.workspace_id, key=delivery.conversation_key):
        states.end(lease, status, reason, detail)
        wake_head(delivery.conversation_id)


def ready(delivery: Delivery) -> list[Delivery]:
    """The front of the line that this delivery is in, up to the first event that must wait."""
    assert delivery.conversation_id
    others = line_of(delivery.conversation_id).exclude(pk=delivery.pk).defer(*Delivery.BULKY)
    line = sorted([delivery, *others[:MOST_IN_ONE_RUN]], key=lambda event: event.pk)
    line = line[:MOST_IN_ONE_RUN]
    # An event that is not routed yet may belong here, ahead of those that came after it.
    unrouted = Delivery.objects.filter(
        Q(status__in=(Status.ACCEPTED, Status.WAITING)) | _budget_is_back(),
        ~Q(reason=Reason.COLLECTING),
        workspace_id=delivery.workspace_id,
        status__in=(Status.ACCEPTED, Status.WAITING, Status.HELD),
        routed_at=None,
        pk__lt=line[-1].pk,
    )
    first_unrouted = dict(unrouted.values_list("target").annotate(Min("id")))
    waited_enough = timezone.now() - LONGEST_WAIT_FOR_EARLIER

    def may_start(event: Delivery) -> bool:
        assert event.routed_at
        overtakes = first_unrouted.get(event.target_id, event.pk) < event.pk
        return not overtakes or max(event.routed_at, event.started_at) <= waited_enough

    return list(takewhile(may_start, line))


def next_batch(delivery: Delivery) -> list[Delivery]:
    """The events for the conversation's next run. One that goes on from a failed run starts it."""

    def may_join(event: Delivery) -> bool:
        return not event.run_id and (event is delivery or gate.still_admits(event))

    events = list(takewhile(may_join, ready(delivery)))
    # As for any leader, its row's lock keeps its followers as they are.
    leaders = [event.pk for event in events if event.batch_id]
    list(Delivery.objects.filter(pk__in=leaders).select_for_update(no_key=True).values("pk"))
    return _one_runs_worth(events)


def _one_runs_worth(events: list[Delivery]) -> list[Delivery]:
    """The first event, and those after it with its audience and profile that fit the window."""
    if len(events) < 2:
        return events
    first, *rest = events
    profile = catalogue.resolve(first.workspace, first.requested_profile_id)
    model = catalogue.model_for(profile)
    assert model
    room = llm.window_of(model) * SHARE_OF_WINDOW - estimate_tokens(event_records.turn_of(first))
    batch = [first]
    for event in rest:
        room -= estimate_tokens(event_records.turn_of(event))
        is_alike = origins.known(event).audience == origins.known(first).audience
        if (
            room < 0
            or not is_alike
            or catalogue.resolve(first.workspace, event.requested_profile_id) != profile
        ):
            break
        batch.append(event)
    return batch


def _waiting_for_turn() -> Q:
    return Q(status=Status.WAITING, reason__in=(Reason.BUSY, Reason.ORDER))


def _budget_is_back() -> Q:
    """What the budget holds all falls due at midnight, and then keeps its place in the line."""
    is_due = Q(due_at__lte=timezone.now()) | ~Q(holder="")
    return Q(is_due, status=Status.HELD, reason=Reason.BUDGET, run=None)
