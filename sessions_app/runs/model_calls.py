"""One step's call of the model: its prompt and tools, and the account of what it cost."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import structlog
from django.db.models import F, Q
from django.db.models.functions import Coalesce

from agents import llm
from agents.llm import summaries
from agents.messages import FailedCall, Message, Reply, Usage
from agents.prompt import prompts, tool_budget
from agents.tools import Tool
from sessions_app import locks
from sessions_app.accounts import usage
from sessions_app.conversations import conversations, transcript
from sessions_app.files import pictures
from sessions_app.live import stream
from sessions_app.memory import notes
from sessions_app.models import Run
from sessions_app.providers import calls
from sessions_app.providers.tries import TryRecorder
from sessions_app.queue import local
from sessions_app.queue.leases import Lease
from sessions_app.runs.drafts import Draft
from sessions_app.toolbox import ToolContext
from sessions_app.trust import record
from sessions_app.trust.names import Names
from sessions_app.trust.parties import NOTES

log = structlog.get_logger()

NOTES_WITHHELD = "The agent was not handed your notes, since they are not shared with {whom}."
UNSEEN = "{model} cannot see pictures, or refused them. It was not shown {picture}."
FETCH_NOTES = "The user's notes are not shown here. If the task needs them, list them with notes."


def _is_flood() -> bool:
    """Somebody may yet open or stop a run, and then wants its text so far.

    But a stream costs twice the CPU of a whole reply, so a flood streams only what is watched.
    """
    return bool(local.worker and local.worker.is_flooded())


@dataclass
class ModelCaller:
    lease: Lease[Run]
    context: ToolContext
    seconds_worked: Callable[[], float]

    def ask(self, model: llm.Model, tools: Sequence[Tool], timeout: float) -> Reply:
        run, session = self.lease.job, self.context.session
        deadline = time.monotonic() + timeout
        turns = transcript.unsummarised(session)
        if not (run.model_calls or run.failed_calls):
            self._summarise(model, turns)
        if session.has_files:
            made = self.context.resources.opened.setdefault("pictures", {})
            turns = pictures.add_to(turns, session=session, window=llm.window_of(model), made=made)
        memory, hints = self._notes()
        system = prompts.system_prompt(
            self.context.profile,
            standing_instructions=run.instructions if session.special else None,
            memory=memory,
            notes=[*self.context.problems, *hints],
        )
        messages = [Message("system", system), *transcript.for_model(session, turns)]
        return calls.ask(
            model,
            lambda chosen: self._complete(chosen, messages, tools, deadline),
            workspace_id=run.workspace_id,
        )

    def record_unused(self, call: FailedCall) -> None:
        """The tokens are spent even if the run has been stopped meanwhile."""
        run = self.lease.job
        run.failed_calls, run.last_error = run.failed_calls + 1, call.error
        self._charge(call.usage, failed_calls=F("failed_calls") + 1, last_error=call.error)

    def _notes(self) -> tuple[list[str], list[str]]:
        """The notes that the run is handed, and what it is told if they are kept from it."""
        context = self.context
        if not (lines := notes.as_lines(context.workspace)):
            return [], []
        reached = context.audiences.within_reach(context.profile, context.connections)
        if not (unshared := [each for each in reached if not context.rule.may_hear(each, [NOTES])]):
            record.has_read(context.session, [NOTES])
            return lines, []
        if not self.lease.job.withheld:
            whom = Names(context.workspace).audiences(sorted(unshared))
            self.lease.write(withheld=NOTES_WITHHELD.format(whom=whom))
        can_fetch = "notes" in context.profile.tools and not context.answers_a_stranger
        return [], [FETCH_NOTES] if can_fetch else []

    def _complete(
        self, model: llm.Model, messages: list[Message], tools: Sequence[Tool], deadline: float
    ) -> Reply:
        is_watched = self.context.workspace.is_watching or not self.lease.job.unattended
        draft, recorder = Draft(self.lease, is_watched=is_watched), TryRecorder(self.lease, model)

        def on_text(text: str) -> None:
            recorder.note_text()
            draft.add(text)

        def on_silence() -> None:
            draft.flush()
            recorder.note_silence()

        try:
            with recorder:
                reply = llm.complete(
                    model,
                    messages,
                    tools=tool_budget.select(tools, messages, llm.window_of(model)),
                    temperature=self.context.profile.temperature,
                    on_text=on_text if is_watched or not _is_flood() else None,
                    on_silence=on_silence,
                    on_failure=self.record_unused,
                    timeout=deadline - time.monotonic(),
                )
        except llm.ModelError:
            draft.discard()
            raise
        draft.finish(reply.content)
        known = self.lease.job.problems
        missed = [UNSEEN.format(model=model.name, picture=label) for label in reply.unseen]
        if new := [problem for problem in dict.fromkeys(missed) if problem not in known]:
            self.lease.write(problems=known + new)
        return reply

    def _summarise(self, model: llm.Model, turns: dict[int, Message]) -> None:
        """If this fails, the oldest turns are dropped once they no longer fit the window."""
        session, ids, history = self.context.session, [*turns], [*turns.values()]
        if not (count := summaries.to_fold(history, summaries.budget(model))):
            return

        def write(chosen: llm.Model) -> Reply:
            with TryRecorder(self.lease, chosen) as recorder:
                return summaries.write(
                    chosen,
                    session.summary,
                    history[:count],
                    self.record_unused,
                    recorder.note_silence,
                )

        try:
            reply = calls.ask(model, write, workspace_id=session.workspace_id)
        except llm.ModelError as error:
            log.warning("run.summary_failed", run=self.lease.job.pk, error=str(error))
            return
        self._charge(reply.usage)
        if reply.content and not reply.cut_off:
            with conversations.lock(session):
                self.lease.write()
                session.summary, session.summarised_until = reply.content, ids[count - 1]
                session.save(update_fields=["summary", "summarised_until"])

    def _charge(self, spent: Usage, **fields: Any) -> None:
        run = self.lease.job
        run.tokens += spent.tokens
        run.cost = run.cost if spent.cost is None else (run.cost or 0) + spent.cost
        run.unpriced_tokens += spent.unpriced_tokens
        run.tokens_estimated |= spent.estimated
        if spent.cost is not None:
            # Added to the row's, since the instance may count a step that a stop has rolled back.
            fields["cost"] = Coalesce("cost", 0.0) + spent.cost
        with locks.writing():
            # A run that has passed to another worker is left alone.
            ours = Run.objects.filter(Q(epoch=run.epoch) | Q(status=Run.Status.STOPPED), pk=run.pk)
            is_charged = ours.update(
                tokens=F("tokens") + spent.tokens,
                unpriced_tokens=F("unpriced_tokens") + spent.unpriced_tokens,
                tokens_estimated=run.tokens_estimated,
                seconds_worked=self.seconds_worked(),
                **fields,
            )
            if is_charged:
                usage.record(
                    workspace=self.context.workspace, usage=spent, unattended=run.unattended
                )
                stream.changed(run.workspace_id, "deliveries")
