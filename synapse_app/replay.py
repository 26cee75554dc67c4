"""A deliberate new attempt at a delivery."""

from dataclasses import dataclass, field

import structlog
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from sessions_app.conversations import conversations
from sessions_app.errors import Conflict
from sessions_app.live import stream
from sessions_app.models import Run
from sessions_app.queue import leases
from sessions_app.queue.wakeups import wake
from synapse_app.limits import holds
from synapse_app.models import Attempt, Delivery, Reason, Receipt, Status
from synapse_app.reactions import model_trouble

log = structlog.get_logger()

RECEIPT_FIELDS = [f for f in Delivery._meta.fields if hasattr(Receipt, f.name)]
OUTCOME_FIELDS = ("status", "reason", "detail", "started_at", "ended_at", "dispatcher_usage")
MODEL_FAILURES = Q(status=Status.FAILED, reason=Reason.MODEL_FAILED) | Q(
    status=Status.SKIPPED, reason=Reason.DISPATCHER_FAILED
)


def can_go_on(delivery: Delivery) -> bool:
    """Would a replay go on from the failed run's transcript, rather than from the start?"""
    return delivery.status == Status.FAILED and bool(delivery.run_id and delivery.session_id)


def tools_ran(delivery: Delivery) -> bool:
    runs = Q(pk=delivery.run_id) | Q(pk__in=delivery.earlier_attempts.values("run"))
    return Run.objects.filter(runs, calls_made__gt=0).exists()


def replay(*, delivery: Delivery, from_start: bool = False, confirm: bool = False) -> None:
    """Raises Conflict. Starting over where tools already ran needs `confirm`."""
    if delivery.status == Status.HELD:
        holds.resume(user=delivery.user, only=delivery)
    else:
        with conversations.locked(delivery.user_id, delivery.thread):
            _replay_ended(delivery, from_start=from_start, confirm=confirm)
    delivery.refresh_from_db()
    log.info("synapse.delivery_replayed", delivery=delivery.pk, attempt=delivery.attempt)


@dataclass
class Tally:
    replayed: int = 0
    refused: list[tuple[int, str]] = field(default_factory=list)
    """The id of each delivery that was left as it is, and why."""


def replay_all(
    *, deliveries: QuerySet[Delivery], from_start: bool = False, confirm: bool = False
) -> Tally:
    tally = Tally()
    for delivery in list(deliveries.defer(*Delivery.BULKY).order_by("id")):
        try:
            replay(delivery=delivery, from_start=from_start, confirm=confirm)
            tally.replayed += 1
        except Conflict as refusal:
            if refusal.code == "replayed":  # along with an earlier one of the same run
                tally.replayed += 1
            else:
                tally.refused.append((delivery.pk, str(refusal)))
    return tally


def _replay_ended(delivery: Delivery, *, from_start: bool, confirm: bool) -> None:
    rows = Delivery.objects.defer(*Delivery.BULKY).select_for_update(no_key=True)
    current = rows.get(pk=delivery.pk)
    if current.attempt != delivery.attempt:
        raise Conflict("The delivery has just been replayed.", code="replayed")
    if not current.has_ended:
        raise Conflict(f"The delivery is still {current.status}.", code="unfinished")
    if can_go_on(current) and not from_start:
        # The run's other events failed with it, and go on with it.
        for sibling in rows.filter(run=current.run, status=Status.FAILED):
            _begin_attempt(sibling, keep_routing=True)
    elif tools_ran(current) and not confirm:
        raise Conflict(
            "Tools have already run for this event, and would run again. Confirm to start over.",
            code="confirmation_required",
        )
    else:
        _begin_attempt(current, keep_routing=False)
    model_trouble.settle(delivery.user_id, current.reason)
    stream.changed(delivery.user_id, "deliveries")
    wake(Delivery)


def _begin_attempt(delivery: Delivery, *, keep_routing: bool) -> None:
    receipt = {f.attname: getattr(delivery, f.attname) for f in RECEIPT_FIELDS}
    Attempt.objects.create(delivery=delivery, number=delivery.attempt, **receipt)
    blank = {
        f.attname: f.get_default()
        for f in RECEIPT_FIELDS
        if f.name in OUTCOME_FIELDS or not keep_routing
    }
    Delivery.objects.filter(pk=delivery.pk).update(
        attempt=F("attempt") + 1, waived=True, **blank, **leases.revoked(due_at=timezone.now())
    )
