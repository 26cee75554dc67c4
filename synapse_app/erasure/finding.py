"""Finds every row of a workspace that has the words of a search.

It reads the rows themselves. The search index would be quicker, but it may be behind, and it has
neither tools' results nor the end of a long text.
"""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from agents import encoded
from agents.folding import fold
from agents.readers.files.searching import Outcome
from sessions_app import bulk
from sessions_app.errors import Refusal
from sessions_app.models import (
    File,
    LongResult,
    Message,
    Notification,
    OutboxMessage,
    Run,
    ToolCall,
)
from synapse_app.clock import agenda
from synapse_app.erasure import inside_files, quotations, words
from synapse_app.erasure.plan import values_of
from synapse_app.erasure.tracing import Tracer
from synapse_app.history import queries
from synapse_app.models import (
    Attachment,
    Attempt,
    BacktestCase,
    Delivery,
    Expectation,
    Poller,
    RefusedRequest,
    Schedule,
)

EVENT = ("event_id", "event_type", "title", "natural_key", "envelope_json")
RECEIPT = ("understood", "task", "detail", "model_tries")
APPROVAL = ("arguments", "asked_arguments", "summary", "scope", "diff", "basis", "note", "comment")
TIMER = ("name", "task", "session_key")


class Finder:
    def __init__(self, tracer: Tracer, typed: str) -> None:
        self.tracer, self.plan, self.workspace = tracer, tracer.plan, tracer.workspace
        self.query = queries.parse(typed)
        if not self.query:
            raise Refusal("Give a word, a name or an address to search for.", field="q")
        self._files: set[int] = set()
        """Those that have the words inside."""

    def add_all(self) -> None:
        self._search_files()
        self._add_events()
        self._add_transcripts()
        self._add_the_rest()
        quotations.add_instructions(self.tracer, self.has_them)
        self._name_the_set_up()

    def has_them(self, *values: Any) -> bool:
        text = fold(encoded.to_search(words.text_of(values)))
        return all(any(term.pattern.search(text) for term in terms) for terms in self.query)

    def _matching(self, rows: QuerySet[Any], *names: str, give: str = "pk") -> Iterator[Any]:
        return (given for _, given, *row in bulk.read(rows, give, *names) if self.has_them(row))

    def _search_files(self) -> None:
        for pk, outcome in inside_files.search(self.workspace, self.query):
            if outcome is Outcome.FOUND:
                self._files.add(pk)
            elif outcome is Outcome.UNKNOWN:
                self.tracer.unsearched_files.add(pk)
        self.plan.files |= self._files

    def _add_events(self) -> None:
        workspace, tracer = self.workspace, self.tracer
        events = Delivery.objects.of(workspace)
        attached = Attachment.objects.of(workspace)
        tracer.add_events(
            [
                *self._matching(events, *EVENT),
                *self._matching(attached, "name", "transcript", give="delivery"),
                *values_of(attached, self._files, "pk", "delivery"),
            ]
        )
        attempts = Attempt.objects.filter(delivery__workspace=workspace)
        tracer.add_receipts(
            [
                *self._matching(events, *RECEIPT),
                *self._matching(events.filter(conversation=None), "session_key"),
                *self._matching(attempts, *RECEIPT, "session_key", give="delivery"),
            ]
        )
        pinned = ("event_id", "event_type", "natural_key", "session_key", "envelope_json")
        tracer.add_pins(self._matching(workspace.pins.all(), *pinned))

    def _add_transcripts(self) -> None:
        plan, tracer, workspace = self.plan, self.tracer, self.workspace
        messages = Message.objects.filter(session__workspace=workspace)
        for pk, session, content, metadata in bulk.read(messages, "session", "content", "metadata"):
            calls = [call["arguments"] for call in metadata.get("tool_calls", ())]
            about = [metadata.get(name) for name in ("event_id", "event_type", "file_listing")]
            brought_one = any(file["id"] in self._files for file in metadata.get("files", ()))
            if brought_one or self.has_them(content, calls, about, metadata.get("provider_data")):
                tracer.add_message(session, pk)
            elif self.has_them(metadata.get("heading", "").partition(agenda.PENDING)[2]):
                plan.headings.add(pk)
                tracer.cut(session, pk)
        calls_made = ToolCall.objects.filter(run__workspace=workspace)
        results = LongResult.objects.filter(session__workspace=workspace)
        for message in (
            *self._matching(calls_made, "arguments", give="message"),
            *self._matching(results, "text", give="call__result"),
        ):
            if message and message not in plan.messages:
                for session in messages.filter(pk=message).values_list("session", flat=True):
                    tracer.add_message(session, message)
        sessions = workspace.sessions.all()
        plan.summaries.update(map(str, self._matching(sessions, "summary")))
        named = self._matching(sessions, "name", "title", "about", "session_metadata")
        plan.names.update(map(str, named))
        for session in plan.summaries | plan.names:
            tracer.turns_of(session)

    def _add_the_rest(self) -> None:
        plan, workspace, matching = self.plan, self.workspace, self._matching
        runs, notes = Run.objects.of(workspace), workspace.notes.all()
        plan.runs.update(matching(runs, "detail", "draft", "last_error", "model_tries", "problems"))
        plan.run_titles.update(matching(runs, "title"))
        own_files = File.objects.of(workspace).exclude(session=None)
        plan.files.update(matching(own_files, "name", "transcript"))
        plan.notifications.update(matching(Notification.objects.of(workspace), "title", "message"))
        sent = ("payload__message", "payload__event_ids", "payload__event_type", "detail")
        plan.hub_events.update(matching(OutboxMessage.objects.of(workspace), *sent))
        plan.approvals.update(matching(workspace.approvals.all(), *APPROVAL))
        plan.grants.update(matching(workspace.grants.all(), "summary", "scope", "condition"))
        plan.notes.update(matching(notes, "text"))
        plan.edited_notes.update(matching(notes, "previous_text"))
        timers = Schedule.objects.of(workspace).filter(quotations.SET_BY_THE_AGENT)
        plan.schedules.update(matching(timers, *TIMER))
        plan.conversations.update(matching(workspace.conversations.all(), "key"))
        cases = BacktestCase.objects.filter(backtest__workspace=workspace)
        tried = ("event_id", "event_type", "expected", "before", "after")
        plan.backtests.update(matching(cases, *tried, give="backtest"))
        refusals = RefusedRequest.objects.filter(target__workspace=workspace)
        plan.refusals.update(matching(refusals, "detail"))

    def _name_the_set_up(self) -> None:
        """An erasure never changes what an owner has set up."""
        workspace = self.workspace
        pages = Poller.objects.of(workspace).exclude(target=None)
        schedules = Schedule.objects.of(workspace).exclude(quotations.SET_BY_THE_AGENT)
        for label, rows, names in (
            ("The rule", workspace.rules.all(), (*TIMER, "event_type", "condition")),
            ("The schedule", schedules, TIMER),
            ("The expected event", Expectation.objects.of(workspace), (*TIMER, "condition")),
            ("The page that is watched as", pages, ("cursor__text",)),
        ):
            for row in rows.filter(pk__in=[*self._matching(rows, *names)]):
                self.tracer.left.append(f"{label} “{row}”")
