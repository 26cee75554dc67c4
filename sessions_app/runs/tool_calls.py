"""Takes one planned tool call to its result, at most once."""

import json
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, NoReturn

import structlog
from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.module_loading import import_string

from agents.text import clip
from agents.tools import Arguments, OutcomeUnknown, Result, Tool, ToolError, Unreachable
from sessions_app import commit_log, toolbox
from sessions_app.connections import sign_ins
from sessions_app.connections.access_tokens import NoToken
from sessions_app.consent import approvals
from sessions_app.consent.questions import PlannedCall
from sessions_app.conversations import conversations, transcript
from sessions_app.errors import Refusal
from sessions_app.models import Approval, Run, ToolCall
from sessions_app.queue.jobs import DATABASE_DOWN
from sessions_app.queue.leases import Lease
from sessions_app.runs import answers, lifecycle, long_results, repeats, risky_calls
from sessions_app.toolbox import ToolContext
from sessions_app.trust import record
from sessions_app.trust.parties import MEMBERS
from sessions_app.workspaces import doors

log = structlog.get_logger()

LOOK_FOR_SIGN_IN = timedelta(hours=1)
"""A sign-in wakes the run at once. This is for a server that has stopped asking for one."""

EDITED = "In allowing this call, the user changed its arguments to:"
REFUSALS = {
    Approval.Status.DENIED.value: "The user denied this call, so it was not made.",
    Approval.Status.EXPIRED.value: "Denied: the user did not answer within 24 hours.",
    Approval.Status.CANCELLED.value: "Not made: what it acts on has changed, or has been deleted.",
}


class Parked(Exception):
    """The run has been parked, and the call is made when it goes on."""


class Denied(Exception):
    """The owner said no, which is no error of the run."""


class AlreadyMade(Exception):
    def __init__(self, result: Result) -> None:
        self.result = result


@dataclass
class CallMaker:
    lease: Lease[Run]
    context: ToolContext
    call: ToolCall
    seconds_worked: Callable[[], float]
    is_approved: bool = False
    is_edited: bool = False
    is_risky: bool = False

    def make(self) -> None:
        if self.call.status == ToolCall.Status.STARTED:
            log.warning("tool.interrupted", tool=self.call.name, run=self.call.run_id)
            self._finish(Result(lifecycle.INTERRUPTED, is_error=True), interrupted=True)
        else:
            try:
                tool, arguments = self._prepare()
            except (*DATABASE_DOWN, Parked, lifecycle.Park, lifecycle.AbortRun):
                raise
            except AlreadyMade as earlier:
                self._finish(earlier.result)
            except Denied as denial:
                self._finish(Result(f"Error: {denial}", is_error=True), is_fault=False)
            except Exception as error:
                self._wait_if_unreachable(error)
                self._finish(self._failure(error))
            else:
                (self._make_atomic if tool.atomic else self._make_external)(tool, arguments)
        transcript.announce_result(run=self.lease.job, call=self.call)

    def _prepare(self) -> tuple[Tool, Arguments]:
        approval = self._answered_approval()
        tools = toolbox.gather(self.context)
        tool = tools.get(self.call.name)
        if tool is None:
            if approval and approval.connection_id in self.context.unreachable:
                raise Unreachable(f"The server of “{approval.connection}” cannot be reached.")
            raise ToolError(f"There is no such tool here. Available: {', '.join(tools) or 'none'}.")
        if approval and approval.asked_arguments is not None:
            self.call.arguments = json.dumps(approval.arguments, ensure_ascii=False)
            self.is_edited = True
        arguments = tool.parse(self.call.arguments)
        # Gathering can be slow, so the guard comes after it.
        import_string(settings.NAVI_TOOL_GUARD)(self.lease.job)
        self.call.fingerprint = repeats.fingerprint(tool.name, arguments)
        self.call.connection_id = tool.connection(arguments)
        earlier = repeats.earlier_result(self.lease.job, self.call)
        if earlier and not tool.repeatable(arguments):
            raise AlreadyMade(earlier)
        planned = PlannedCall(self.context, tool, arguments)
        approval = approval or self._ask_if_needed(planned)
        if approval and not planned.is_as_asked(approval):
            raise ToolError("Not made: what it acts on has changed since the user was asked.")
        self.is_risky = self.is_approved or tool.consent(arguments) is not None
        return tool, arguments

    def _answered_approval(self) -> Approval | None:
        if self.call.status != ToolCall.Status.AWAITING_APPROVAL:
            return None
        return self._once_allowed(Approval.objects.get(call=self.call))

    def _once_allowed(self, approval: Approval) -> Approval:
        if approval.status == Approval.Status.PENDING:
            if approval.expires_at > timezone.now():
                raise lifecycle.Park(
                    Run.Reason.APPROVAL, approval.summary, until=approval.expires_at
                )
            with conversations.lock(self.context.session):
                self.lease.write()
                approvals.close(approval, Approval.Status.EXPIRED)
        if approval.status == Approval.Status.DENIED:
            record.has_read(self.context.session, [MEMBERS] if approval.comment else [])
            comment = f" They say: {approval.comment}" if approval.comment else ""
            raise Denied(REFUSALS[approval.status] + comment)
        if approval.status != Approval.Status.ALLOWED:
            raise ToolError(REFUSALS[approval.status])
        self.is_approved = True
        return approval

    def _ask_if_needed(self, planned: PlannedCall) -> Approval | None:
        """Parks the run, unless the call needs no approval or has one from before a newer event."""
        run = self.lease.job
        reads_navi = planned.tool.repeatable(planned.arguments) and not self.call.connection_id
        is_harmless = planned.tool.atomic or reads_navi
        is_repeat = not is_harmless and repeats.may_repeat_interrupted(run, self.call)
        if (question := planned.question(is_repeat=is_repeat)) is None:
            return None
        with conversations.lock(self.context.session):
            answered = approvals.request(
                self.lease, call=self.call, arguments=planned.arguments, question=question
            )
        if answered is None:
            raise Parked
        return self._once_allowed(answered)

    def _wait_if_unreachable(self, error: Exception) -> None:
        """An allowed call or an owed answer that could not even be sent waits for its server."""
        if isinstance(error, NoToken):
            self._wait_for_token(error)
        is_due = self.is_approved or answers.is_answer(self.call)
        if not (is_due and isinstance(error, Unreachable)):
            return
        if retry := self.lease.next_try(error, patience=settings.NAVI_RETRY_SECONDS):
            self._park(Run.Reason.TOOL_RETRY, str(error), **retry)
            raise Parked

    def _wait_for_token(self, error: NoToken) -> NoReturn:
        """Any call waits for a sign-in, and for as long as that takes."""
        if error.retry_after:
            due_at = timezone.now() + timedelta(seconds=error.retry_after)
            self._park(Run.Reason.TOOL_RETRY, str(error), due_at=due_at)
        else:
            self._park(Run.Reason.SIGN_IN, str(error), due_at=timezone.now() + LOOK_FOR_SIGN_IN)
            sign_ins.note_waiting_run(error.connection)
        raise Parked

    def _park(self, reason: str, detail: str, **fields: Any) -> None:
        """The call was not sent, so it counts as not made."""
        with conversations.lock(self.context.session):
            made = self.lease.job.calls_made - (self.call.status == ToolCall.Status.STARTED)
            lifecycle.park(self.lease, reason=reason, detail=detail, calls_made=made, **fields)
            self.call.status, self.call.started_at = ToolCall.Status.PLANNED, None
            if self.is_approved:
                self.call.status = ToolCall.Status.AWAITING_APPROVAL
            self.call.save()

    def _make_atomic(self, tool: Tool, arguments: Arguments) -> None:
        began = timezone.now()
        read = self._result_of(tool, arguments) if tool.only_reads else None
        with conversations.lock(self.context.session):
            self._start(tool, arguments)
            self.call.started_at = began
            result = read or self._result_of(tool, arguments)
            self._record(result)
        if result.follow_up and self.call.result:
            self.call.result.content = result.follow_up()
            with conversations.lock(self.context.session):
                self.lease.write()
                self.call.result.save(update_fields=["content"])

    def _result_of(self, tool: Tool, arguments: Arguments) -> Result:
        try:
            with nullcontext() if tool.only_reads else transaction.atomic():
                return self._call(tool, arguments)
        except DATABASE_DOWN:
            raise
        except Exception as error:
            return self._failure(error)

    def _make_external(self, tool: Tool, arguments: Arguments) -> None:
        with self.lease.act():
            # Committed first: whoever finds it started and unanswered will not make it again.
            with conversations.lock(self.context.session):
                self._start(tool, arguments)
                self.call.save()
            try:
                result, unknown = self._call(tool, arguments), False
            except Exception as error:
                self._wait_if_unreachable(error)
                result = self._failure(error)
                unknown = isinstance(error, OutcomeUnknown) or not isinstance(error, ToolError)
            self._finish(result, interrupted=unknown)

    def _call(self, tool: Tool, arguments: Arguments) -> Result:
        with doors.through(doors.Via.AGENT):
            result = tool.call(arguments)
        self.call.completed = True
        return result

    def _start(self, tool: Tool, arguments: Arguments) -> None:
        self.lease.write(calls_made=self.lease.job.calls_made + 1)
        answering = PlannedCall(self.context, tool, arguments).answer_sources
        record.has_read(self.context.session, answering)
        self.call.status = ToolCall.Status.STARTED
        self.call.started_at = timezone.now()
        if self.is_risky:
            risky_calls.record_start(self.lease.job, self.call)

    def _finish(self, result: Result, *, interrupted: bool = False, is_fault: bool = True) -> None:
        with conversations.lock(self.context.session):
            self._record(result, interrupted=interrupted, is_fault=is_fault)

    def _record(self, result: Result, *, interrupted: bool = False, is_fault: bool = True) -> None:
        run, context = self.lease.job, self.context
        self.lease.progress(
            had_errors=run.had_errors or (result.is_error and is_fault),
            versions_read=run.versions_read,
            seconds_worked=self.seconds_worked(),
        )
        if self.is_edited:
            # The transcript keeps the agent's own call, so the result says what was run instead.
            record.has_read(context.session, [MEMBERS])
            result = replace(result, text=f"{EDITED} {self.call.arguments}\n{result.text}")
        result = long_results.shorten(
            result, call=self.call, session=context.session, profile=context.profile
        )
        transcript.add_result(run=run, call=self.call, result=result, interrupted=interrupted)
        name = clip(self.call.name, 64)
        commit_log.info("tool.called", tool=name, run=run.pk, error=result.is_error)

    def _failure(self, error: Exception) -> Result:
        if isinstance(error, ToolError | Refusal):
            return Result(f"Error: {error}", is_error=True)
        # The message of an unforeseen error could hold a credential.
        kind, where = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
        log.error("tool.crashed", tool=self.call.name, error=kind, traceback=where)
        return Result(f"Error: the tool failed ({kind}).", is_error=True)
