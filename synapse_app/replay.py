"""A deliberate new attempt at a delivery."""

from collections import defaultdict
from dataclasses import dataclass, field

import structlog
from django.db.models import Q, QuerySet

from sessions_app import locks
from sessions_app.conversations import conversations
from sessions_app.errors import Conflict
from sessions_app.models import Run, User
from sessions_app.workspaces import audit
from synapse_app.erasure.plan import Plan
from synapse_app.limits import holds
from synapse_app.models import Delivery, Erasure, Reason, Status, WhenBusy
from synapse_app.reactions import model_trouble, states
from synapse_app.reviews import marks

log = structlog.get_logger()

MODEL_FAILURES = Q(status=Status.FAILED, reason=Reason.MODEL_FAILED) | Q(
    status=Status.SKIPPED, reason__in=(Reason.DISPATCHER_FAILED, Reason.DISPATCHER_UNPARSEABLE)
)


def can_go_on(delivery: Delivery) -> bool:
    """Would a replay go on from the failed run's transcript, rather than from the start?"""
    return delivery.status == Status.FAILED and bool(delivery.run_id and delivery.session_id)


def tools_ran(delivery: Delivery) -> bool:
    runs = Q(pk=delivery.run_id) | Q(pk__in=delivery.earlier_attempts.values("run"))
    return Run.objects.filter(runs, calls_made__gt=0).exists()


def replay(
    *,
    delivery: Delivery,
    from_start: bool = False,
    confirm: bool = False,
    when_busy: str = "",
    by: User | None = None,
) -> int:
    """Returns how many events that moved, since those of one run go on together.

    Raises Conflict. Starting over where tools already ran needs `confirm`.
    A held delivery is resumed. If it shares its run with others, that needs `confirm` too.
    """
    if delivery.status == Status.HELD:
        moved = holds.resume(workspace=delivery.workspace, only=delivery, confirm=confirm)
    else:
        with conversations.enter(workspace_id=delivery.workspace_id, key=delivery.conversation_key):
            moved = _replay_ended(
                delivery, from_start=from_start, confirm=confirm, when_busy=when_busy, by=by
            )
    delivery.refresh_from_db()
    log.info("synapse.delivery_replayed", delivery=delivery.pk, attempt=delivery.attempt)
    return moved


@dataclass
class Tally:
    replayed: int = 0
    refused: list[tuple[int, str]] = field(default_factory=list)
    """The id of each delivery that was left as it is, and why."""


def replay_all(
    *,
    deliveries: QuerySet[Delivery],
    from_start: bool = False,
    confirm: bool = False,
    by: User | None = None,
) -> Tally:
    """The events of one conversation queue, so that they stay in one session and in order."""
    tally = Tally()
    chosen = list(deliveries.defer(*Delivery.BULKY).order_by("id"))
    _resume_together([each for each in chosen if each.status == Status.HELD], confirm, tally)
    for delivery in (each for each in chosen if each.status != Status.HELD):
        try:
            tally.replayed += replay(
                delivery=delivery,
                from_start=from_start,
                confirm=confirm,
                when_busy=WhenBusy.QUEUE if len(chosen) > 1 else "",
                by=by,
            )
        except Conflict as refusal:
            if refusal.code != "replayed":  # along with an earlier one of the same run
                tally.refused.append((delivery.pk, str(refusal)))
    return tally


def _resume_together(held: list[Delivery], confirm: bool, tally: Tally) -> None:
    """A burst stays one. What is refused for one limit or run does not stop the rest."""
    alike = defaultdict(list)
    for delivery in held:
        alike[delivery.workspace_id, delivery.reason, delivery.run_id].append(delivery)
    for group in alike.values():
        ids = [delivery.pk for delivery in group]
        only = Delivery.objects.filter(pk__in=ids)
        try:
            tally.replayed += holds.resume(workspace=group[0].workspace, only=only, confirm=confirm)
        except Conflict as refusal:
            tally.refused += [(pk, str(refusal)) for pk in ids]


def _replay_ended(
    delivery: Delivery, *, from_start: bool, confirm: bool, when_busy: str, by: User | None
) -> int:
    _refuse_if_being_erased(delivery)
    rows = Delivery.objects.defer(*Delivery.BULKY).select_for_update(no_key=True)
    if (current := rows.filter(pk=delivery.pk).first()) is None:
        raise Conflict("The event has been deleted.", code="deleted")
    if current.attempt != delivery.attempt:
        raise Conflict("The delivery has just been replayed.", code="replayed")
    if not current.has_ended:
        raise Conflict(f"The delivery is still {current.status}.", code="unfinished")
    if can_go_on(current) and not from_start:
        # The run's other events failed with it, and go on with it.
        moved = list(rows.filter(run=current.run, status=Status.FAILED))
        for sibling in moved:
            states.begin_attempt(sibling, keep_routing=True, by=by)
    elif tools_ran(current) and not confirm:
        raise Conflict(
            "Tools have already run for this event, and would run again. Confirm to start over.",
            code="confirmation_required",
        )
    else:
        moved = [current]
        marks.withdraw(current)
        states.begin_attempt(current, keep_routing=False, when_busy=when_busy, by=by)
    audit.record(
        delivery.workspace_id,
        "event.replayed",
        f"event {delivery.pk}",
        by=by,
        id=delivery.pk,
        count=len(moved),
    )
    model_trouble.settle(delivery.workspace_id, current.reason)
    return len(moved)


def _refuse_if_being_erased(delivery: Delivery) -> None:
    """The lock lasts for the caller's transaction, so no erasure begins unaware of this replay."""
    with locks.named(delivery.workspace_id, "erasures"):
        under_way = Erasure.objects.of(delivery.workspace_id).filter(is_wiped=False)
        for plan in map(Plan.from_json, under_way.values_list("plan", flat=True)):
            if delivery.pk in plan.events | plan.other_events:
                raise Conflict("An erasure is at work on this event.", code="being_erased")
