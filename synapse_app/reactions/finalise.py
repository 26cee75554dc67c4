"""Deliveries follow their run. This happens inside the run's own transaction, and so once."""

from typing import Any

import structlog
from django.dispatch import receiver
from django.utils import timezone

from agents.text import clip
from sessions_app import signals
from sessions_app.conversations import transcript
from sessions_app.live import stream
from sessions_app.models import Level, Run
from sessions_app.notifications import inbox
from sessions_app.queue.wakeups import wake
from synapse_app.limits import budget
from synapse_app.models import Delivery, Reason, Status, UserSettings
from synapse_app.outbound import hub
from synapse_app.reactions import model_trouble, ordering

log = structlog.get_logger()


@receiver(signals.run_waiting_changed)
def follow_waiting(run: Run, **kwargs: Any) -> None:
    if run.status == Run.Status.RUNNING:
        status = Status.RUNNING
    else:
        status = Status.HELD if run.reason == Reason.BUDGET else Status.WAITING
    _follow(run, status=status)
    if status == Status.HELD:
        budget.tell_owner(run.user_id)
    if run.awaits_approval or status == Status.HELD:
        _wake_the_line(run)


@receiver(signals.run_ended)
def finalise(run: Run, **kwargs: Any) -> None:
    _wake_the_line(run)
    if not run.unattended:
        return
    finished = run.status == Run.Status.FINISHED
    status = Status.FINISHED if finished else Status.FAILED
    if run.reason in (Reason.USER_DISCARDED, Reason.REACTIONS_DISABLED):
        status = Status.DISCARDED
    _follow(run, status=status, ended_at=run.ended_at)

    if finished:
        model_trouble.settle(run.user_id, Reason.MODEL_FAILED)
    if run.reason == Reason.MODEL_FAILED:
        model_trouble.tell_owner(run.user_id, run.reason, run.detail)
    elif run.status != Run.Status.STOPPED and status != Status.DISCARDED and _wants_to_know(run):
        _tell_owner(run)
    action = "finished" if finished else "failed"
    if hub.source_ready():
        _tell_hub(run, action)
    log.info(f"synapse.reaction_{action}", run=run.pk, reason=run.reason)


def _follow(run: Run, **fields: Any) -> None:
    Delivery.objects.filter(run=run).update(reason=run.reason, detail=run.detail, **fields)
    stream.changed(run.user_id, "deliveries")


def _wake_the_line(run: Run) -> None:
    if run.thread:
        line = ordering.line_of(user_id=run.user_id, thread=run.thread)
        if line.filter(holder="").update(due_at=timezone.now()):
            wake(Delivery)


def _wants_to_know(run: Run) -> bool:
    choices = UserSettings.objects.values_list("completion_notify", flat=True)
    choice = choices.get(user_id=run.user_id)
    if choice == UserSettings.CompletionNotify.IMPORTANT:
        return run.had_errors
    return choice == UserSettings.CompletionNotify.ALWAYS


def _tell_owner(run: Run) -> None:
    if run.status == Run.Status.FAILED:
        outcome, more = "failed", run.detail
    else:
        outcome = "finished with errors" if run.had_errors else "finished"
        more = run.detail or clip(transcript.last_answer(run), 500)
    inbox.create(
        user_id=run.user_id,
        message=f"Reaction {outcome}: {run.session}\n\n{more}".strip(),
        level=Level.WARNING if run.had_errors else Level.INFO,
        run=run,
    )


def _tell_hub(run: Run, action: str) -> None:
    events = list(run.delivery_set.order_by("id").values("event_id", "event_type", "profile_id"))
    hub.emit_low_level(
        user_id=run.user_id,
        subject="reaction",
        action=action,
        payload={
            "user": run.user.username,
            "session_id": str(run.session_id),
            **(events[-1] if events else {}),
            "event_ids": [event["event_id"] for event in events],
            "had_errors": run.had_errors,
            "reason": run.reason,
        },
        priority="normal" if action == "finished" else "high",
        run=run,
    )
