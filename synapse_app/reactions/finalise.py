"""Deliveries follow their run. This happens inside the run's own transaction, and so once."""

from typing import Any

from django.dispatch import receiver

from agents.text import clip
from sessions_app import commit_log, signals
from sessions_app.conversations import transcript
from sessions_app.models import Level, Run
from sessions_app.notifications import inbox
from sessions_app.plain_text import from_markdown
from synapse_app.limits import budget
from synapse_app.models import Reason, Status, UserSettings
from synapse_app.outbound import hub
from synapse_app.outbound.announce import whose
from synapse_app.reactions import model_trouble, ordering, states

ANSWER_SHOWN = 500


@receiver(signals.run_waiting_changed)
def follow_waiting(run: Run, **kwargs: Any) -> None:
    states.follow_run(run)
    is_held = states.status_of(run) == Status.HELD
    if run.reason == Reason.BUDGET:
        budget.tell_owner(run.workspace, run.detail)
    if run.awaits_a_person or is_held:
        ordering.wake_head(run.conversation_id)


@receiver(signals.run_ended)
def follow_end(run: Run, **kwargs: Any) -> None:
    if run.unattended:
        states.follow_run(run)
    ordering.wake_head(run.conversation_id)


# A receiver of its own, so that a fault in it cannot leave the deliveries running.
@receiver(signals.run_ended)
def announce_end(run: Run, **kwargs: Any) -> None:
    if not run.unattended:
        return
    status = states.status_of(run)
    finished = status == Status.FINISHED
    if finished:
        model_trouble.note_success(run.workspace, Reason.MODEL_FAILED)
    if run.reason == Reason.MODEL_FAILED:
        model_trouble.tell_owner(run.workspace_id, run.reason, run.detail)
    elif run.status != Run.Status.STOPPED and status != Status.DISCARDED and _wants_to_know(run):
        _tell_owner(run)
    action = "finished" if finished else "failed"
    if hub.source_ready():
        _tell_hub(run, action)
    commit_log.info(f"synapse.reaction_{action}", run=run.pk, reason=run.reason)


def _wants_to_know(run: Run) -> bool:
    choice = run.workspace.synapse.completion_notify
    if choice == UserSettings.CompletionNotify.IMPORTANT:
        return run.had_errors
    return choice == UserSettings.CompletionNotify.ALWAYS


def _tell_owner(run: Run) -> None:
    if run.status == Run.Status.FAILED:
        outcome, more = "failed", run.detail
    else:
        outcome = "finished with errors" if run.had_errors else "finished"
        more = run.detail or _opening(transcript.last_answer(run))
    about = str(run.session) if run.title in str(run.session) else f"{run.session} · {run.title}"
    inbox.create(
        workspace_id=run.workspace_id,
        message=f"Reaction {outcome}: {about}\n\n{more}".strip(),
        level=Level.WARNING if run.had_errors else Level.INFO,
        run=run,
    )


def _opening(answer: str) -> str:
    """Markdown that was cut in the middle would keep its marks."""
    return answer if len(answer) <= ANSWER_SHOWN else clip(from_markdown(answer), ANSWER_SHOWN)


def _tell_hub(run: Run, action: str) -> None:
    events = list(run.delivery_set.order_by("id").values("event_id", "event_type", "profile_id"))
    hub.emit_low_level(
        workspace_id=run.workspace_id,
        subject="reaction",
        action=action,
        payload={
            **whose(run.workspace),
            "session_id": str(run.session_id),
            **(events[-1] if events else {}),
            "event_ids": [event["event_id"] for event in events],
            "had_errors": run.had_errors,
            "reason": run.reason,
        },
        priority="normal" if action == "finished" else "high",
        run=run,
    )
