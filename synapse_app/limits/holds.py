"""Events that a limit holds, and the two things that their owner can do about them."""

from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Count, QuerySet
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.template.defaultfilters import pluralize

from sessions_app import bulk
from sessions_app.errors import Conflict
from sessions_app.models import Session, Workspace
from sessions_app.notifications import inbox
from sessions_app.runs import lifecycle
from sessions_app.workspaces import audit
from synapse_app.clock import batches
from synapse_app.limits import budget, loop_breaker
from synapse_app.models import Delivery, Reason, Status, Target, UserSettings
from synapse_app.reactions import ordering, states

REASONS = (Reason.NO_MODEL, Reason.BUDGET, Reason.LOOP)

Chosen = Delivery | QuerySet[Delivery] | None


def counts(workspace: Workspace) -> dict[str, int]:
    """How many events are held, by reason."""
    held = _held(workspace).filter(reason__in=REASONS)
    return dict(held.order_by("reason").values_list("reason").annotate(Count("id")))


def resume(
    *, workspace: Workspace, reason: str = "", only: Chosen = None, confirm: bool = False
) -> int:
    """Let held events go on, in order, and return how many did. Raises Conflict.

    If the budget holds them, chosen events alone are let past it. With none chosen, today gets
    one more budget. Events that share a run can only go on together, which needs `confirm`.
    """
    held = _with_run_mates(_held(workspace, reason, only), confirm=confirm, verb="resume")
    reasons = _reasons(held)
    current = UserSettings.objects.get(workspace=workspace)
    if reasons and not current.reactions_enabled:
        message = "Reactions are off, so these events would be discarded. Switch them on first."
        raise Conflict(message, code="reactions_disabled")
    if Reason.NO_MODEL in reasons and not settings.NAVI_MODEL:
        raise Conflict("No model is configured yet: set NAVI_MODEL and restart.", code="no_model")
    if reasons and not workspace.is_active:
        raise Conflict("The account is deactivated. Activate it first.", code="account_inactive")
    if Reason.BUDGET in reasons and only is None:
        budget.top_up(current)
    elif Reason.BUDGET in reasons:
        budget.require_room_under_ceiling(current)
        bulk.update(held.filter(reason=Reason.BUDGET), past_budget=True)
        if _held(workspace, Reason.BUDGET).exclude(pk__in=held.values("pk")).exists():
            reasons.remove(Reason.BUDGET)  # The owner knows of it, and is not told again.
    bulk.update(held.filter(reason=Reason.LOOP), waived=True)
    if only is not None:
        batches.split_off(held, workspace_id=workspace.pk)
    resumed = let_go(workspace, held)
    _record(workspace, "event.resumed", only, resumed)
    _settle(workspace, reasons)
    return resumed


def discard(
    *, workspace: Workspace, reason: str = "", only: Chosen = None, confirm: bool = False
) -> int:
    """End held events, and return how many. They keep their receipts, and can be replayed."""
    held = _with_run_mates(_held(workspace, reason, only), confirm=confirm, verb="discard")
    reasons = _reasons(held)
    if only is not None:
        batches.split_off(held, workspace_id=workspace.pk)
    # Those without a run go first, since the end of a run sets its conversation's line moving.
    parked = held.filter(states.IN_PARKED_RUN)
    discarded = states.discard(held, workspace_id=workspace.pk) + parked.count()
    for session in Session.objects.filter(pk__in=parked.values("session")):
        lifecycle.stop(session=session, reason=Reason.USER_DISCARDED)
    _record(workspace, "event.discarded", only, discarded)
    _settle(workspace, reasons)
    ordering.wake_all_heads(workspace.pk)
    return discarded


def limit_was_eased(*, workspace: Workspace, reason: str) -> None:
    """Put what that limit holds before it again. It holds anew what is still over it."""
    if not UserSettings.objects.filter(workspace=workspace, reactions_enabled=True).exists():
        return
    if reason == Reason.LOOP:
        loop_breaker.count_again(workspace.pk)
    else:
        budget.settle(workspace)
    let_go(workspace, _held(workspace, reason))


def let_go(workspace: Workspace, held: QuerySet[Delivery]) -> int:
    """Put these before the limits again, which stay as they are."""
    parked = list(held.filter(states.IN_PARKED_RUN).values_list("run_id", flat=True))
    for run_id in set(parked):
        lifecycle.resume(run_id=run_id)
    return len(parked) + states.resume(held, workspace_id=workspace.pk)


def run_mates(delivery: Delivery) -> int:
    """How many other events are held in the same run."""
    if delivery.status != Status.HELD or not delivery.run_id:
        return 0
    return Delivery.objects.filter(run=delivery.run_id).exclude(pk=delivery.pk).count()


@receiver(post_delete, sender=Target)
def forget_events_of(instance: Target, **kwargs: Any) -> None:
    """A target's events are deleted with it, so nothing may go on waiting for them."""
    transaction.on_commit(lambda: loop_breaker.reset_cleared(instance.workspace_id))
    transaction.on_commit(lambda: ordering.wake_all_heads(instance.workspace_id))


def _held(workspace: Workspace, reason: str = "", only: Chosen = None) -> QuerySet[Delivery]:
    held = Delivery.objects.filter(workspace=workspace, status=Status.HELD)
    if reason:
        held = held.filter(reason=reason)
    if only is None:
        return held
    ids = [only.pk] if isinstance(only, Delivery) else list(only.values_list("pk", flat=True))
    return held.filter(pk__in=ids)


def _with_run_mates(held: QuerySet[Delivery], *, confirm: bool, verb: str) -> QuerySet[Delivery]:
    in_same_runs = Delivery.objects.filter(status=Status.HELD, run__in=held.values("run"))
    mates = list(in_same_runs.exclude(pk__in=held.values("pk")).values_list("pk", flat=True))
    if mates and not confirm:
        raise Conflict(
            f"The same run also handles {len(mates)} other event{pluralize(len(mates))}. "
            f"Confirm to {verb} them all.",
            code="confirmation_required",
        )
    return held | Delivery.objects.filter(status=Status.HELD, pk__in=mates) if mates else held


def _record(workspace: Workspace, action: str, only: Chosen, count: int) -> None:
    if count:
        subject = f"event {only.pk}" if isinstance(only, Delivery) else "held events"
        audit.record(workspace, action, subject, count=count)


def _reasons(held: QuerySet[Delivery]) -> set[str]:
    return set(held.values_list("reason", flat=True).distinct())


def _settle(workspace: Workspace, reasons: set[str]) -> None:
    """The next time that one of these limits holds an event, the owner is told again."""
    if Reason.LOOP in reasons:
        loop_breaker.reset_cleared(workspace.pk)
    if Reason.BUDGET in reasons:
        budget.settle(workspace)
    if Reason.NO_MODEL in reasons:
        inbox.settle(workspace_id=workspace.pk, topic=Reason.NO_MODEL)
