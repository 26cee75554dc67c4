"""Events that a limit holds, and the two things that their owner can do about them."""

from django.conf import settings
from django.db import transaction
from django.db.models import Count, QuerySet
from django.utils import timezone

from sessions_app.errors import Conflict
from sessions_app.live import stream
from sessions_app.models import Session, User
from sessions_app.notifications import inbox
from sessions_app.queue import leases
from sessions_app.queue.wakeups import wake
from sessions_app.runs import lifecycle
from synapse_app.limits import budget, loop_breaker
from synapse_app.models import Delivery, Reason, Status, UserSettings

REASONS = (Reason.NO_MODEL, Reason.BUDGET, Reason.LOOP)


def counts(user: User) -> dict[str, int]:
    """How many events are held, by reason."""
    return dict(_held(user).order_by("reason").values_list("reason").annotate(Count("id")))


def resume(*, user: User, reason: str = "", only: Delivery | None = None) -> int:
    """Let held events go on. Those of the budget get one more budget's worth for today."""
    held = _held(user, reason, only)
    if not settings.NAVI_MODEL and held.filter(reason=Reason.NO_MODEL).exists():
        raise Conflict("No model is configured yet: set NAVI_MODEL and restart.", code="no_model")
    if held.filter(reason=Reason.BUDGET).exists():
        budget.make_room(UserSettings.objects.get(user=user))
    parked = list(held.exclude(run=None).values_list("run_id", flat=True))
    for run_id in set(parked):
        lifecycle.resume(run_id=run_id)
    due = leases.revoked(due_at=timezone.now()) | {"detail": ""}
    with transaction.atomic():
        _settle(user, held)
        held = held.filter(run=None)
        held.filter(reason=Reason.LOOP).update(waived=True)
        resumed = held.filter(routed_at=None).update(status=Status.ACCEPTED, reason="", **due)
        resumed += held.update(status=Status.WAITING, reason=Reason.ORDER, **due)
    wake(Delivery)
    return resumed + len(parked)


def discard(*, user: User, reason: str = "", only: Delivery | None = None) -> int:
    """End held events. They keep their receipts, and can still be replayed."""
    held = _held(user, reason, only)
    if held.filter(reason=Reason.BUDGET).exists():
        budget.settle(user.pk)
    discarded = held.exclude(run=None).count()
    for session in Session.objects.filter(pk__in=held.exclude(run=None).values("session")):
        lifecycle.stop(session=session, reason=Reason.USER_DISCARDED)
    with transaction.atomic():
        _settle(user, held)
        return discarded + held.filter(run=None).update(
            status=Status.DISCARDED,
            reason=Reason.USER_DISCARDED,
            detail="",
            ended_at=timezone.now(),
            **leases.revoked(),
        )


def _held(user: User, reason: str = "", only: Delivery | None = None) -> QuerySet[Delivery]:
    held = Delivery.objects.filter(user=user, status=Status.HELD)
    if reason:
        held = held.filter(reason=reason)
    return held.filter(pk=only.pk) if only else held


def _settle(user: User, held: QuerySet[Delivery]) -> None:
    """The next time that a limit holds an event, the owner is told again."""
    if looping := set(held.filter(reason=Reason.LOOP).values_list("thread", flat=True)):
        loop_breaker.reset(user_id=user.pk, threads=looping)
    if held.filter(reason=Reason.NO_MODEL).exists():
        inbox.settle(user_id=user.pk, topic=Reason.NO_MODEL)
    stream.changed(user.pk, "deliveries")
