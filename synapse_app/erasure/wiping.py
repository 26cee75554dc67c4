"""Carries out a plan in short transactions. Any step may be taken twice."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from django.contrib.admin.models import LogEntry
from django.db import connection
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from sessions_app import bulk, locks
from sessions_app.conversations import conversations
from sessions_app.live import stream
from sessions_app.models import (
    Approval,
    Conversation,
    File,
    Grant,
    LongResult,
    Message,
    Notification,
    OutboxMessage,
    Run,
    Session,
    ToolCall,
)
from sessions_app.models.notes import Note
from sessions_app.notifications import inbox
from sessions_app.queue import leases
from sessions_app.queue.leases import Lease
from sessions_app.queue.wakeups import wake
from synapse_app import wire
from synapse_app.clock import agenda
from synapse_app.erasure.plan import ERASED, Plan, in_steps
from synapse_app.models import (
    Attempt,
    Backtest,
    Delivery,
    DeliveryWords,
    Doc,
    Erasure,
    InstructionVersion,
    MessageWords,
    Pin,
    RefusedRequest,
    Schedule,
    Status,
)
from synapse_app.preferences import user_settings

# An event or a message can be megabytes long, and SQLite overwrites all that it frees.
BULKY_AT_ONCE = 25
KEPT_METADATA = ("run_id", "usage", "stopped", "source", "tool_call_id", "name", "is_error")
KEPT_IN_A_HUB_EVENT = ("user", "workspace", "level", "session_id", "had_errors", "reason")


class Wiper:
    def __init__(self, lease: Lease[Erasure], plan: Plan) -> None:
        self.lease, self.plan, self.workspace = lease, plan, lease.job.workspace

    def wipe(self, *, overtaken: Callable[[Session, int], None]) -> None:
        """First what could still go out or reach a model, and then the transcripts.

        `overtaken` is called, under its lock, for a session that has gone on since the plan.
        """
        plan = self.plan
        self._update(Notification, plan.notifications, title="", message=ERASED)
        self._each(OutboxMessage, plan.hub_events, _wipe_hub_events)
        self._delete(Note, plan.notes)
        self._update(Note, plan.edited_notes, previous_text="")
        self._delete(Schedule, plan.schedules)
        self._delete(Grant, plan.grants)
        self._delete(Backtest, plan.backtests, at_once=1)
        self._delete(Pin, plan.pins)
        self._each(Delivery, plan.events, _delete_events, at_once=BULKY_AT_ONCE)
        self._delete(File, plan.files)
        self._delete(RefusedRequest, plan.refusals)
        self._wipe_receipts()
        self._each(Message, plan.messages, self._wipe_or_delete, at_once=BULKY_AT_ONCE)
        self._each(Message, plan.headings, _wipe_headings)
        self._wipe_runs()
        close = partial(self._close, overtaken=overtaken)
        self._each(Session, plan.sessions, close, at_once=BULKY_AT_ONCE)
        self._each(Conversation, plan.conversations, _forget_keys, at_once=BULKY_AT_ONCE)
        self._wipe_instructions()
        self._each(Notification, plan.notifications, _delete_if_uncited)
        self.index_again()
        self._announce()

    def index_again(self) -> None:
        self._delete(MessageWords, self.plan.messages)
        self._delete(DeliveryWords, self.plan.other_events)
        self._update(Delivery, self.plan.other_events, to_index=True)

    @contextmanager
    def _step(self) -> Iterator[None]:
        """Afterwards other writers get as much time as it took."""
        began = time.monotonic()
        with locks.writing():
            self.lease.progress(due_at=leases.lease_end())
            yield
        if connection.vendor == "sqlite" and not connection.in_atomic_block:
            time.sleep(time.monotonic() - began)

    def _each(
        self,
        model: Any,
        ids: Iterable[Any],
        change: Callable[[QuerySet[Any]], object],
        *,
        by: str = "pk",
        at_once: int = bulk.ROWS_AT_ONCE,
    ) -> None:
        for rows in in_steps(model._default_manager.all(), ids, by, at_once=at_once):
            with self._step():
                change(rows)

    def _update(self, model: Any, ids: Iterable[Any], **fields: Any) -> None:
        self._each(model, ids, lambda rows: rows.update(**fields))

    def _delete(self, model: Any, ids: Iterable[Any], at_once: int = bulk.ROWS_AT_ONCE) -> None:
        def delete(rows: QuerySet[Any]) -> None:
            _wipe_admin_log(rows)
            rows.delete()

        self._each(model, ids, delete, at_once=at_once)

    def _wipe_receipts(self) -> None:
        def wipe_routing(rows: QuerySet[Any]) -> None:
            rows.exclude(understood="").update(understood=ERASED)
            rows.exclude(task="").update(task=ERASED)
            rows.update(detail="", model_tries=None)
            keyless = rows.filter(conversation=None) if rows.model is Delivery else rows
            keyless.update(session_key="")

        self._each(Delivery, self.plan.receipts, wipe_routing)
        self._each(Attempt, self.plan.receipts, wipe_routing, by="delivery")
        if self.plan.pins:
            # A dispatcher that is thinking just now may have been shown one, so it is asked again.
            thinking = Delivery.objects.of(self.workspace).filter(
                status__in=(Status.ACCEPTED, Status.WAITING), routed_at=None
            )
            bulk.update(thinking.exclude(holder=""), **leases.revoked(due_at=timezone.now()))
            wake(Delivery)

    def _wipe_runs(self) -> None:
        plan = self.plan

        def wipe(runs: QuerySet[Run]) -> None:
            runs.update(detail="", draft="", last_error="", model_tries=None, problems=[])
            for receipts in (Delivery.objects, Attempt.objects):
                receipts.filter(run__in=runs).update(detail="")
            # Its transcript no longer says what was done, so a replay must not go on from it.
            Delivery.objects.filter(run__in=runs, status=Status.FAILED).update(session=None)

        self._each(Run, plan.runs, wipe)
        self._update(Run, plan.run_titles, title="")
        blank = dict.fromkeys(("scope", "diff", "basis", "note", "comment"), "")
        self._update(
            Approval, plan.approvals, summary=ERASED, arguments={}, asked_arguments=None, **blank
        )

    def _wipe_or_delete(self, rows: QuerySet[Message]) -> None:
        sessions = rows.values_list("session", flat=True)
        emptied = {session for session in sessions if str(session) in self.plan.emptied}
        rows.filter(session__in=emptied).only("pk").delete()
        wipe_messages(rows)

    def _close(self, rows: QuerySet[Session], overtaken: Callable[[Session, int], None]) -> None:
        plan, emptied = self.plan, []
        _wipe_admin_log(rows)
        for session in rows.order_by("conversation", "pk"):
            pk, row = str(session.pk), rows.filter(pk=session.pk)
            with conversations.lock(session):
                stream.sync(session)
                if is_overtaken := session.messages.filter(pk__gt=plan.sessions[pk]).exists():
                    overtaken(session, plan.sessions[pk])
                elif pk in plan.emptied:
                    emptied.append(pk)
                    continue
                if is_overtaken or pk in plan.summaries:
                    row.update(summary="", summarised_until=0)
                if pk in plan.names:
                    row.update(name=ERASED, title="", about="")
                for metadata in row.values_list("session_metadata", flat=True):
                    if about := metadata.get("synapse"):
                        about |= self._events_left(about, is_named=pk in plan.names)
                        row.update(session_metadata=metadata)
        rows.filter(pk__in=emptied).delete()

    def _events_left(self, about: dict[str, Any], *, is_named: bool) -> dict[str, Any]:
        """The list of a session's latest events. An entry without its event could be anyone's."""
        events = about.get("events", ())
        listed = {event.get("delivery_id") for event in events} - self.plan.receipts
        stored = {*Delivery.objects.filter(pk__in=listed).values_list("pk", flat=True)}
        opening = {"event_id": "", "event_type": "", "understood": "", "session_key": None}
        left = {"events": [event for event in events if event.get("delivery_id") in stored]}
        return left | opening if is_named else left

    def _wipe_instructions(self) -> None:
        in_force = user_settings.of(self.workspace)
        current = {in_force.version_of(doc) for doc in Doc}
        self._update(InstructionVersion, self.plan.versions, reason="")
        self._update(InstructionVersion, self.plan.versions - current, content=ERASED)
        self._update(Run, self.plan.run_instructions, instructions=in_force.instructions)

    def _announce(self) -> None:
        pk = self.workspace.pk
        if self.plan.notes and not self.workspace.notes.filter(accepted=False, deleted_at=None):
            inbox.settle(workspace_id=pk, topic="notes")
        stream.changed(pk, "deliveries")
        stream.changed(pk, "approvals")
        stream.changed(pk, "backtests")
        stream.changed(pk, "timers")
        stream.to_workspace(pk, "session_sync")


def wipe_messages(rows: QuerySet[Message]) -> None:
    """Each call keeps its name and its result's place, so that providers take the transcript."""
    for pk, metadata in rows.values_list("pk", "metadata"):
        kept = {name: metadata[name] for name in KEPT_METADATA if name in metadata}
        if calls := metadata.get("tool_calls"):
            kept["tool_calls"] = [
                {"id": call["id"], "name": call["name"], "arguments": "{}"} for call in calls
            ]
        Message.objects.filter(pk=pk).update(
            content=ERASED, metadata=kept | {"erased": True}, to_index=False
        )
    ToolCall.objects.filter(message__in=rows).update(arguments="{}")
    LongResult.objects.filter(call__result__in=rows).delete()


def _wipe_headings(rows: QuerySet[Message]) -> None:
    for pk, metadata in rows.values_list("pk", "metadata"):
        opening, pending, _ = metadata.get("heading", "").partition(agenda.PENDING)
        if pending:
            shorter = metadata | {"heading": f"{opening.rstrip()}]"}
            Message.objects.filter(pk=pk).update(metadata=shorter)


def _wipe_hub_events(rows: QuerySet[OutboxMessage]) -> None:
    for pk, payload in rows.values_list("pk", "payload"):
        kept = {name: payload[name] for name in KEPT_IN_A_HUB_EVENT if name in payload}
        kept |= {"message": ERASED} if "message" in payload else {}
        OutboxMessage.objects.filter(pk=pk).update(payload=kept, detail="")


def _delete_events(rows: QuerySet[Delivery]) -> None:
    """Their dedupe keys stay, so each is still a duplicate if it is sent again."""
    Pin.objects.filter(delivery__in=rows).delete()  # One may have been made since the plan.
    _wipe_admin_log(rows)
    rows.only("pk").delete()


def _delete_if_uncited(rows: QuerySet[Notification]) -> None:
    """Another event's receipt still shows its own, and other copies may be folded into one."""
    rows.filter(
        ~Exists(OutboxMessage.objects.filter(notification=OuterRef("pk"), due_at__isnull=False)),
        *(
            ~Exists(receipts.filter(**{name: OuterRef(key)}))
            for receipts in (Delivery.objects, Attempt.objects)
            for name, key in (("notification", "pk"), ("run", "run"))
        ),
        session=None,
    ).delete()


def _forget_keys(rows: QuerySet[Conversation]) -> None:
    for conversation in rows.select_for_update(no_key=True).order_by("pk"):
        _forget_key(conversation)


def _forget_key(conversation: Conversation) -> None:
    """A conversation that still has something in it gets a key that says nothing."""
    pk = conversation.pk
    row = Conversation.objects.filter(pk=pk)
    workspace, old, new = conversation.workspace_id, conversation.key, f"erased:{pk}"
    events, sessions = conversation.deliveries.all(), conversation.sessions.all()
    Attempt.objects.filter(delivery__workspace=workspace, session_key=old).update(session_key=new)
    Pin.objects.of(workspace).filter(session_key=old).update(session_key=new)
    if not (events.exists() or sessions or Schedule.objects.filter(conversation=pk).exists()):
        row.delete()
        return
    row.update(key=new, key_digest=Conversation.digest_of(new))
    DeliveryWords.objects.filter(of__in=events).delete()
    events.update(session_key=new, to_index=True)
    events.filter(target__scheme=wire.Clock.name, natural_key=old).update(natural_key=new)
    for session in sessions:
        if about := session.session_metadata.get("synapse"):
            about["session_key"] = new
            session.save(update_fields=["session_metadata"])


def _wipe_admin_log(rows: QuerySet[Any]) -> None:
    """The admin's history names a row by its title or its text."""
    LogEntry.objects.filter(
        content_type__app_label=rows.model._meta.app_label,
        content_type__model=rows.model._meta.model_name,
        object_id__in=[str(pk) for pk in rows.values_list("pk", flat=True)],
    ).update(object_repr=ERASED)
