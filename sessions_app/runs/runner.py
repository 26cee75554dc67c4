"""Hosts the agent loop for one claimed run, and keeps each step in the database."""

import time
from collections import deque
from typing import Any
from uuid import UUID

import structlog
from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from agents import llm, loop
from agents.messages import FailedCall, Reply
from sessions_app import prepared, toolbox
from sessions_app.accounts import usage
from sessions_app.conversations import conversations, transcript
from sessions_app.live import stream
from sessions_app.models import Run, Session
from sessions_app.providers import calls, catalogue
from sessions_app.queue.leases import Lease, LeaseLost, Queue
from sessions_app.runs import answers, lifecycle
from sessions_app.runs.model_calls import ModelCaller
from sessions_app.runs.tool_calls import CallMaker, Parked
from sessions_app.toolbox import Resources, ToolContext

log = structlog.get_logger()


CUT_OFF = "The provider cut the model's answer off, for its length or by a filter."
DEACTIVATED = "The account has been deactivated."
EMPTY = "The model gave an empty answer, and did nothing."
MISWRITTEN = "The model wrote a tool call as text, in a form that could not be made."
UNANSWERED = "The model answered here and not in the chat, so the sender has had no answer."


class Yield(Exception):
    """The worker wants its slot back; another will go on with the run."""


class Runner:
    def __init__(self, lease: Lease[Run]) -> None:
        self.lease = lease
        self.run = lease.job
        assert self.run.session, "a session's run is ended before the session is deleted"
        self.session = self.run.session
        self._resources = Resources()
        self._reminder = ""
        self._clock_origin = time.monotonic() - self.run.seconds_worked
        self._open_calls = deque(
            self.run.tool_calls.filter(result=None) if self.run.model_calls else ()
        )

    def work(self) -> None:
        self._pick_up()
        limits = loop.Limits(settings.NAVI_RUN_MAX_MODEL_CALLS, settings.NAVI_RUN_MAX_SECONDS)
        try:
            with self._resources.cleanup:
                self._send_answer()
                while not self.run.ended_at:
                    self._conclude(loop.run(self, limits))
                    self._send_answer()
        except Parked:
            pass
        except Yield:
            self.lease.release(due_at=timezone.now())
        except lifecycle.Park as wait:
            self._park(wait.reason, str(wait), due_at=wait.until)
        except llm.ModelError as error:
            self._retry_or_fail(error)
        except (loop.LimitReached, lifecycle.AbortRun) as error:
            fail(self.lease, error.reason, str(error))

    # What agents.loop asks of its host

    @property
    def model_calls(self) -> int:
        return self.run.model_calls

    @property
    def seconds_worked(self) -> float:
        return time.monotonic() - self._clock_origin

    def has_open_calls(self) -> bool:
        return bool(self._open_calls)

    def make_next_call(self) -> None:
        call = self._open_calls.popleft()
        CallMaker(self.lease, self._context(), call, lambda: self.seconds_worked).make()

    def ask_model(self, timeout: float) -> Reply:
        context = self._context()
        model = catalogue.model_for(context.profile)
        if model is None:
            raise lifecycle.AbortRun(
                Run.Reason.NO_MODEL, "No model is configured: NAVI_MODEL is not set."
            )
        import_string(settings.NAVI_RUN_GUARD)(self.run)
        tools = toolbox.gather(context)
        self._note([f"{what} {why}" for what, why in context.problems.items()])
        self._reminder = next((tool.reminder for tool in tools.values() if tool.reminder), "")
        self._caller = ModelCaller(self.lease, context, lambda: self.seconds_worked)
        return self._caller.ask(model, [*tools.values()], timeout)

    def plan(self, reply: Reply) -> None:
        self._record(reply, is_last=False)

    def _pick_up(self) -> None:
        if self.run.status == Run.Status.PARKED:
            with conversations.lock(self.session):
                lifecycle.unpark(self.lease)
        elif self.run.draft:
            self.lease.write(draft="")
            stream.sync(self.session)

    def _context(self) -> ToolContext:
        if self.lease.should_yield:
            raise Yield
        session = next(iter(_session_now(self.session.pk)), None)
        if session is None or not session.workspace.is_active:
            if session and self.run.unattended:
                raise lifecycle.Park(Run.Reason.ACCOUNT_INACTIVE, DEACTIVATED, until=None)
            raise lifecycle.AbortRun(Run.Reason.ACCOUNT_INACTIVE, DEACTIVATED)
        profile = catalogue.find(session.workspace, session.profile_id)
        if profile is None:
            raise lifecycle.AbortRun(
                Run.Reason.PROFILE_FORBIDDEN,
                f"The profile “{session.profile_id}” can no longer be used here.",
            )
        self.run.workspace = session.workspace
        return ToolContext(self.run, session, profile, self._resources)

    def _note(self, problems: list[str]) -> None:
        known = self.run.problems
        if new := [problem for problem in problems if problem not in known]:
            self.lease.write(had_errors=True, problems=known + new)

    def _conclude(self, reply: Reply) -> None:
        last = answers.with_call(self._caller.context, reply)
        if last.tool_calls and last.cut_off:
            self._note([CUT_OFF])
        self._record(last, is_last=not last.tool_calls)

    def _send_answer(self) -> None:
        """Once it is sent, the run is over. If it is not, the model reads why, and goes on."""
        if self.run.ended_at or not self.run.owes_answer:
            return
        if self._open_calls and answers.is_answer(self._open_calls[0]):
            self.make_next_call()
        last = self.run.tool_calls.last()
        if last and answers.is_answer(last) and last.completed:
            with conversations.lock(self.session):
                transcript.close_with(last.message)
                lifecycle.end(self.lease, status=Run.Status.FINISHED)

    def _record(self, reply: Reply, *, is_last: bool) -> None:
        try:
            with conversations.lock(self.session):
                self._add(reply, is_last=is_last)
                # Last, because all of a workspace's runs wait for this one row.
                usage.record(
                    workspace=self.run.workspace, usage=reply.usage, unattended=self.run.unattended
                )
        except LeaseLost:
            self._caller.record_unused(FailedCall(reply.usage, "The call was stopped."))
            raise

    def _add(self, reply: Reply, *, is_last: bool) -> None:
        run, spent = self.run, reply.usage
        self.lease.stage_progress(
            model_calls=run.model_calls + 1,
            tokens=run.tokens + spent.tokens,
            tokens_estimated=run.tokens_estimated or spent.estimated,
            cost=run.cost if spent.cost is None else (run.cost or 0) + spent.cost,
            unpriced_tokens=run.unpriced_tokens + spent.unpriced_tokens,
            seconds_worked=self.seconds_worked,
            draft="",
        )
        self._open_calls += transcript.add_reply(run=run, session=self.session, reply=reply)
        flaw = self._flaw(reply)
        if not is_last or (flaw == UNANSWERED and transcript.remind(run, self._reminder)):
            self.lease.write()
        else:
            had_errors = run.had_errors or bool(flaw)
            lifecycle.end(
                self.lease, status=Run.Status.FINISHED, detail=flaw, had_errors=had_errors
            )

    def _flaw(self, last: Reply) -> str:
        """Why a run that ends with this reply has not done its work."""
        if last.cut_off:
            return CUT_OFF
        if last.miswritten_call:
            return MISWRITTEN
        if not last.content.strip():
            return "" if self.run.calls_made else EMPTY
        return UNANSWERED if self._reminder else ""

    def _retry_or_fail(self, error: llm.ModelError) -> None:
        log.warning("run.model_failed", run=self.run.pk, error=str(error))
        if retry := calls.next_try(self.lease, error):
            self._park(Run.Reason.MODEL_RETRY, str(error), **retry)
        else:
            fail(self.lease, Run.Reason.MODEL_FAILED, str(error))

    def _park(self, reason: str, detail: str, **fields: Any) -> None:
        with conversations.lock(self.session):
            lifecycle.park(self.lease, reason=reason, detail=detail, **fields)


@prepared.query
def _session_now(pk: UUID) -> QuerySet[Session]:
    return Session.objects.select_related("workspace").filter(pk=pk).order_by()


def fail(lease: Lease[Run], reason: str, detail: str) -> None:
    if lease.job.session is None:
        raise LeaseLost
    with conversations.lock(lease.job.session):
        lifecycle.end(
            lease, status=Run.Status.FAILED, reason=reason, detail=detail, had_errors=True
        )


queue = Queue(
    Run,
    handle=lambda lease: Runner(lease).work(),
    give_up=fail,
    related=("session",),
    waiting_for_model=Q(status=Run.Status.PARKED, reason=Run.Reason.MODEL_RETRY),
)
