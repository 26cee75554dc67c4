"""Finds by their words the copies that `tracing` cannot be sure of.

A *telling* word is one that an erased event has, and that the workspace's models had not used
before it came. A text quotes the event if it has such a word, and its writer had it from nowhere
else. So a reminder that was set later in the same chat stays, unless it is about the event.
"""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Q

from agents.text import clip
from sessions_app import bulk
from sessions_app.files import files
from sessions_app.models import (
    Approval,
    Conversation,
    Message,
    Notification,
    OutboxMessage,
    Run,
    Session,
)
from sessions_app.models.notes import Note
from sessions_app.trust.parties import NOTES
from synapse_app import wire
from synapse_app.erasure import words
from synapse_app.erasure.plan import in_steps, values_of
from synapse_app.erasure.tracing import Tracer
from synapse_app.models import (
    Attempt,
    Backtest,
    Delivery,
    Doc,
    InstructionVersion,
    Reason,
    RefusedRequest,
    Schedule,
)
from synapse_app.preferences import user_settings

SET_BY_THE_AGENT = Q(set_in__isnull=False) | Q(conversation__isnull=False) | Q(depth__gt=0)
NEIGHBOURS_READ = 50
ROUTING = ("understood", "task", "detail", "session_key")


class Quotations:
    def __init__(self, tracer: Tracer, *, takes_all: bool = False) -> None:
        """With `takes_all`, the words are no longer known, so all that was made counts."""
        self.tracer, self.plan, self.workspace = tracer, tracer.plan, tracer.workspace
        self.takes_all = takes_all
        self.telling: set[str] = set()
        self.pinned: set[str] = set()
        """Those that the dispatcher has been shown for other events."""
        self._read_events()

    def add_all(self) -> None:
        size = -1
        while size != self.plan.size:
            self.tracer.follow()
            size = self.plan.size
            self._add_what_the_agent_made()
            if self.telling:
                self._add_routings()
                self._add_uses_of_notes()
                self._add_events_of_navis_own()
        self._add_remains_of_deleted_sessions()
        self._add_permissions()
        self._add_rewritten_instructions()
        self._add_keys()
        self._add_names()
        self._add_notices()

    def _read_events(self) -> None:
        tracer, ids = self.tracer, self.plan.events
        if not ids:
            return
        # A pin that has been deleted since was shown too.
        made = self.workspace.audit_entries.filter(action="pin.created")
        pinned = {*made.values_list("details__event", flat=True)}
        pinned.update(self.workspace.pins.values_list("delivery", flat=True))
        for step in in_steps(Delivery.objects.all(), ids):
            for pk, envelope, *more in bulk.read(step, "envelope_json", "title", "natural_key"):
                own = words.of(json.loads(envelope), more)
                self.telling |= own
                self.pinned |= own if pk in pinned else set()
        read = Message.objects.filter(metadata__name=files.READER)
        for content in values_of(read, tracer.own_runs, "answered_call__run", "content"):
            self.telling |= words.of(content)
        self.telling -= words.usual(self.workspace, before=tracer.since)
        self.pinned &= self.telling

    def _quotes(self, session: UUID | None, *texts: Any) -> bool:
        """Has it telling words that nobody else has said in that session?"""
        found = self.telling & words.of(texts)
        if found and session:
            said = Message.objects.filter(session=session, role=Message.Role.USER)
            for pk, content, kind in bulk.read(said, "content", "metadata__event_type"):
                # A follow-up's turn only hands the agent its own words back.
                if pk not in self.plan.messages and kind != "follow_up.due":
                    found -= words.of(content)
        return bool(found)

    def _was_made_from_them(self, session: UUID | None, at: datetime, *texts: Any) -> bool:
        """For what the agent made at that time, in a session that may be deleted by now."""
        cut = self.tracer.cuts.get(str(session))
        if at < self.tracer.since or (session and not (cut and at >= cut.at)):
            return False
        at_work = Run.objects.of(self.workspace).filter(
            Q(ended_at=None) | Q(ended_at__gte=at), session=session, created_at__lte=at
        )
        is_own = not self.tracer.own_runs.isdisjoint(at_work.values_list("pk", flat=True))
        return is_own or bool(self.takes_all and session) or self._quotes(session, *texts)

    def _add_what_the_agent_made(self) -> None:
        plan, goes = self.plan, self._was_made_from_them
        notes = self.workspace.notes.filter(by_agent=True)
        for pk, *note in bulk.read(notes, "session", "created_at", "text", "previous_text"):
            if pk not in plan.notes and goes(*note):
                plan.notes.add(pk)
        timers = Schedule.objects.of(self.workspace).filter(SET_BY_THE_AGENT)
        for pk, *timer in bulk.read(timers, "set_in", "created_at", "task", "name"):
            if pk not in plan.schedules and goes(*timer):
                plan.schedules.add(pk)

    def _add_permissions(self) -> None:
        """One that "Always allow" has made holds the call that it covers."""
        allowed = Approval.objects.filter(status=Approval.Status.ALLOWED)
        names = ("tool", "summary", "scope", "session", "created_at")
        for tool, summary, scope, session, at in values_of(
            allowed, self.plan.approvals, "pk", *names
        ):
            for grant in self.workspace.grants.filter(tool=tool, created_at__gte=at):
                is_its_call = grant.summary.startswith(summary) or (scope and grant.scope == scope)
                texts = (grant.summary, grant.scope, grant.condition)
                if is_its_call and self._was_made_from_them(session, at, *texts):
                    self.plan.grants.add(grant.pk)

    def _add_routings(self) -> None:
        """The dispatcher reads pins beside each event, and may quote them in its task."""
        if not self.pinned:
            return
        later = Q(routed_at__gte=self.tracer.since, dispatcher_usage__isnull=False)
        attempts = Attempt.objects.filter(later, delivery__workspace=self.workspace)
        suspects: dict[int, set[str]] = {}
        for rows, event in (
            (Delivery.objects.of(self.workspace).filter(later), "id"),
            (attempts, "delivery"),
        ):
            for _, pk, *routing in bulk.read(rows, event, *ROUTING):
                if found := self.pinned & words.of(routing):
                    suspects.setdefault(pk, set()).update(found)
        unsettled = suspects.keys() - self.plan.events - self.plan.receipts
        self.tracer.add_receipts(
            pk
            for step in in_steps(Delivery.objects.all(), unsettled)
            for pk, *own in bulk.read(step, "envelope_json", "natural_key")
            if suspects[pk] - words.of(own)
        )

    def _add_uses_of_notes(self) -> None:
        """Every later run is handed an accepted note."""
        notes = [*Note.objects.filter(pk__in=self.plan.notes, accepted=True).order_by("created_at")]
        if not (noted := self.telling & words.of([[n.text, n.previous_text] for n in notes])):
            return
        written = Message.objects.filter(
            Q(role=Message.Role.ASSISTANT) | Q(metadata__name="notes"),
            session__workspace=self.workspace,
            created_at__gte=notes[0].created_at,
        )
        names = ("session", "session__sources", "content", "metadata__tool_calls")
        for pk, session, sources, content, calls in bulk.read(written, *names):
            used = noted & words.of(content, [call["arguments"] for call in calls or ()])
            is_new = NOTES in sources and pk not in self.plan.messages
            if used and is_new and self._quotes(session, [*used]):
                self.tracer.add_message(session, pk)

    def _add_events_of_navis_own(self) -> None:
        """A follow-up that has fired holds its task. A press or a reply holds a notification."""
        plan, tracer, found = self.plan, self.tracer, set()
        later = Delivery.objects.of(self.workspace).filter(created_at__gte=tracer.since)
        fired = later.filter(target__scheme=wire.Clock.name)
        for pk, session, envelope in bulk.read(fired, "wanted_session", "envelope_json"):
            timer = json.loads(envelope)["payload"]
            is_follow_up = bool(timer.get("depth"))
            could_quote = is_follow_up and (session is None or str(session) in tracer.cuts)
            if timer.get("timer") != "Expectation" and (
                timer.get("id") in plan.schedules
                or (could_quote and self._quotes(session, timer["task"]))
            ):
                found.add(pk)
                tracer.timers.add(timer["id"])
        messages = values_of(Notification.objects.all(), plan.notifications, "pk", "message")
        told = {word for message in messages for word in self.telling & words.of(message)}
        returned = later.exclude(target__scheme=wire.Clock.name).filter(
            Q(reason__in=(Reason.ECHO, Reason.PHONE_ANSWER)) | Q(wanted_session__isnull=False)
        )
        for pk, envelope in bulk.read(returned, "envelope_json") if told else ():
            if told & words.of(json.loads(envelope)):
                found.add(pk)
        tracer.add_events(found)

    def _add_remains_of_deleted_sessions(self) -> None:
        """With its transcript, the record of what a session had read is gone."""
        plan, later = self.plan, Q(workspace=self.workspace, created_at__gte=self.tracer.since)
        orphaned = later & Q(run__isnull=False, run__session=None)
        approvals = Approval.objects.filter(later, session=None)
        for rows, names, found in (
            (Notification.objects.filter(orphaned), ["message"], plan.notifications),
            (OutboxMessage.objects.filter(orphaned), ["payload__message"], plan.hub_events),
            (approvals, ["summary", "arguments", "asked_arguments"], plan.approvals),
        ):
            quoting = (pk for pk, *texts in bulk.read(rows, *names) if self._quotes(None, texts))
            found.update(quoting if self.telling else ())

    def _add_rewritten_instructions(self) -> None:
        written: set[str] = set()
        edits = self.workspace.instruction_versions.filter(
            edited_by=InstructionVersion.EditedBy.NAVI, created_at__gte=self.tracer.since
        )
        for _, at, *texts in bulk.read(edits, "created_at", "content", "reason"):
            at_work = Run.objects.of(self.workspace).filter(created_at__lte=at, ended_at__gte=at)
            if not self.plan.runs.isdisjoint(at_work.values_list("pk", flat=True)):
                written |= self.telling & words.of(texts)
        if written:
            later = Q(created_at__gte=self.tracer.since)
            add_instructions(self.tracer, lambda texts: bool(written & words.of(texts)), later)

    def _add_keys(self) -> None:
        """A key goes unless the conversation's other events, or a rule, have its words too."""
        plan = self.plan
        concerned = plan.events | plan.receipts
        keys = {*values_of(Delivery.objects.all(), concerned, "pk", "session_key")}
        keys.update(values_of(Attempt.objects.all(), concerned, "delivery", "session_key"))
        ruled = words.of([*self.workspace.rules.values_list("session_key")])
        digests = map(Conversation.digest_of, keys)
        for pk, key in values_of(
            Conversation.objects.of(self.workspace), digests, "key_digest", "pk", "key"
        ):
            events = Delivery.objects.filter(conversation=pk).order_by("-id")
            others = [e for e in events.values_list("pk", flat=True) if e not in plan.events]
            foreign = (self.telling & words.of(key)) - ruled
            neighbours = events.filter(pk__in=others[:NEIGHBOURS_READ])
            for _, *own in bulk.read(neighbours, "envelope_json", "natural_key") if foreign else ():
                foreign -= words.of(own)
            if foreign or not others:
                plan.conversations.add(pk)

    def _add_names(self) -> None:
        """A member may have named a session after what it had read."""
        for pk, name in values_of(Session.objects.all(), self.tracer.cuts, "pk", "pk", "name"):
            if self._quotes(pk, name):
                self.plan.names.add(str(pk))

    def _add_notices(self) -> None:
        """navi's own notices quote an event's id, a key, an error or what the hub did not take."""
        plan, events = self.plan, Delivery.objects.all()
        ids = values_of(events, plan.events, "pk", "event_id")
        keys = values_of(Conversation.objects.all(), plan.conversations, "pk", "key")
        quoted = {clip(each, 60) for each in ids} | {clip(each, 100) for each in keys}
        failed = Q(reason__in=(Reason.DISPATCHER_FAILED, Reason.MODEL_FAILED)) & ~Q(detail="")
        concerned = plan.events | plan.other_events
        errors = {*values_of(events.filter(failed), concerned, "pk", "detail")}
        errors.update(values_of(Attempt.objects.filter(failed), concerned, "delivery", "detail"))
        sent = OutboxMessage.objects.filter(only_copy=True)
        copies = {*values_of(sent, plan.hub_events, "pk", "payload__message")}

        def has_one(text: str) -> bool:
            in_quotes = {part.rpartition("”")[0] for part in text.split("“")[1:]}
            return bool(text in copies or quoted & in_quotes or any(e in text for e in errors))

        later = Q(created_at__gte=self.tracer.since)
        notices = Notification.objects.of(self.workspace).filter(later, run=None)
        plan.notifications.update(pk for pk, text in bulk.read(notices, "message") if has_one(text))
        refusals = RefusedRequest.objects.filter(later, target__workspace=self.workspace)
        plan.refusals.update(pk for pk, text in bulk.read(refusals, "detail") if has_one(text))


def add_instructions(tracer: Tracer, has_them: Callable[..., bool], *among: Q) -> None:
    """The instructions in force are for an owner to edit. Their history and their copies go."""
    plan, workspace = tracer.plan, tracer.workspace
    later, in_force = Q(*among, workspace=workspace), user_settings.of(workspace)
    versions = InstructionVersion.objects.filter(later)
    plan.versions.update(pk for pk, *t in bulk.read(versions, "content", "reason") if has_them(t))
    for doc in Doc:
        if has_them(in_force.text_of(doc)):
            tracer.left.append(f"The {doc} instructions")
            if not has_them([*versions.filter(pk=in_force.version_of(doc)).values_list("reason")]):
                plan.versions.discard(in_force.version_of(doc))
    runs = Run.objects.filter(later).exclude(instructions__in=("", in_force.instructions))
    plan.run_instructions.update(
        pk for pk, text in bulk.read(runs, "instructions") if has_them(text)
    )
    backtests = bulk.read(Backtest.objects.filter(later), "draft", "baseline", "reason", "detail")
    plan.backtests.update(pk for pk, *texts in backtests if has_them(texts))
