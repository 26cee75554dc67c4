"""The life of a run: started, parked, resumed, ended. Callers hold the session's lock."""

from datetime import datetime
from typing import Any

from django.db.models import Q
from django.utils import timezone

from agents.tools import Result
from sessions_app import commit_log, prepared, signals
from sessions_app.conversations import conversations, transcript
from sessions_app.live import stream
from sessions_app.models import Approval, Run, Session, ToolCall
from sessions_app.notifications import copies
from sessions_app.on_call import escalations
from sessions_app.queue import leases
from sessions_app.queue.leases import Lease
from sessions_app.queue.wakeups import wake
from sessions_app.workspaces import audit

INTERRUPTED = (
    "Interrupted, outcome unknown: the call was started, but its result was never recorded. "
    "It may or may not have taken effect. Making it again needs the user's approval."
)


class Park(Exception):
    """Raised inside a run to make it wait, holding no worker, until then or until it is resumed."""

    def __init__(self, reason: str, detail: str, *, until: datetime | None) -> None:
        super().__init__(detail)
        self.reason = reason
        self.until = until


class AbortRun(Exception):
    """Raised inside a run that may not go on."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def start(
    *,
    session: Session,
    title: str = "",
    instructions: str = "",
    versions_read: dict[str, int] | None = None,
    continues: Run | None = None,
    unattended: bool = False,
    owes_answer: bool = False,
    holder: str = "",
) -> Run:
    """Queue a run on the transcript as it stands; or, with a `holder`, claim it at once."""
    run = Run(
        workspace_id=session.workspace_id,
        session=session,
        conversation_id=session.conversation_id,
        title=title,
        instructions=instructions,
        versions_read=versions_read or {},
        continues=continues,
        unattended=unattended,
        owes_answer=owes_answer,
        **leases.held_by(holder) if holder else {"due_at": timezone.now()},
    )
    prepared.insert(run)
    if not holder:
        wake(Run)
    stream.sync(session)
    stream.to_session(run, "run_started")
    return run


def park(lease: Lease[Run], *, reason: str, detail: str, **fields: Any) -> None:
    lease.release(status=Run.Status.PARKED, reason=reason, detail=detail, draft="", **fields)
    _announce_waiting(lease.job)


def unpark(lease: Lease[Run]) -> None:
    lease.write(status=Run.Status.RUNNING, reason="", detail="")
    _announce_waiting(lease.job)


def resume(*, run_id: int) -> None:
    """Make a parked run due now."""
    Run.objects.filter(pk=run_id, status=Run.Status.PARKED, holder="").update(due_at=timezone.now())
    wake(Run)


def end(
    lease: Lease[Run], *, status: str, reason: str = "", detail: str = "", **fields: Any
) -> None:
    lease.release(
        status=status, reason=reason, detail=detail, draft="", ended_at=timezone.now(), **fields
    )
    _wind_up(lease.job)


def stop(*, session: Session, reason: str = Run.Reason.STOPPED) -> bool:
    """End the session's run now, if it has one. Its worker finds out at its next write."""
    with conversations.lock(session):
        run = conversations.active_run(session)
        if run is None:
            return False
        Run.objects.filter(pk=run.pk).update(
            status=Run.Status.STOPPED,
            reason=reason,
            detail="The run was stopped.",
            draft="",
            ended_at=timezone.now(),
            **leases.revoked(),
        )
        draft = run.draft
        run.refresh_from_db()
        if draft:
            transcript.keep_draft(run, draft)
        _wind_up(run)
    return True


def _announce_waiting(run: Run) -> None:
    signals.run_waiting_changed.send(Run, run=run)
    stream.to_session(run, "session_sync")
    stream.changed(run.workspace_id, "sessions")


def _wind_up(run: Run) -> None:
    assert run.session_id
    if run.status != Run.Status.FINISHED:
        answer_open_calls(run, "Not made: the run ended first.")
        transcript.put_aside(run)
    if run.status != Run.Status.FINISHED or run.model_calls > 1:
        cancel_approvals(run)
    prepared.update(Session, {"pk": run.session_id}, {"last_active": run.ended_at})
    if run.status == Run.Status.FINISHED:
        # If a receiver raises, this ending is rolled back, and the worker ends the run as failed.
        signals.run_ended.send(Run, run=run)
    else:
        signals.run_ended.send_isolated(Run, run=run)
    stream.to_session(run, "run_finished", status=run.status, reason=run.reason, detail=run.detail)
    stream.changed(run.workspace_id, "sessions")
    commit_log.info(
        "run.ended", run=run.pk, status=run.status, reason=run.reason, tokens=run.tokens
    )


def answer_open_calls(run: Run, why_not_made: str) -> None:
    """Providers refuse a transcript in which a call has no result."""
    for call in run.tool_calls.filter(result=None):
        started = call.status == ToolCall.Status.STARTED
        result = Result(INTERRUPTED if started else why_not_made, is_error=True)
        transcript.add_result(run=run, call=call, result=result, interrupted=started)
        transcript.announce_result(run=run, call=call)


def cancel_approvals(run: Run) -> None:
    """Those that no call will use: the unanswered, and those that the model has let drop."""
    unused = Q(status=Approval.Status.PENDING)
    unused |= Q(status=Approval.Status.ALLOWED, is_reconsidered=True)
    if ids := list(Approval.objects.filter(unused, call__run=run).values_list("pk", flat=True)):
        Approval.objects.filter(pk__in=ids).update(
            status=Approval.Status.CANCELLED, decided_at=timezone.now()
        )
        escalations.end_with_approvals(ids)
        copies.revise(approval_ids=ids)
        for approval in Approval.objects.filter(pk__in=ids):
            details: dict[str, Any] = {"id": approval.pk, "session": approval.session_id}
            audit.record(run.workspace_id, "approval.cancelled", approval.subject, **details)
        stream.changed(run.workspace_id, "approvals")
