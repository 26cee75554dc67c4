"""What a worker does with a delivery: gate, route, resolve the profile, find a session, run.

The sixth step is in `finalise`, since a run can also end outside a worker.
"""

import threading
from contextlib import nullcontext
from dataclasses import asdict, replace

import structlog
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from agents import llm
from sessions_app import commit_log
from sessions_app.accounts import usage
from sessions_app.conversations import conversations
from sessions_app.models import Conversation, Level, Run
from sessions_app.notifications import inbox
from sessions_app.providers import calls
from sessions_app.queue.leases import Lease, Queue
from synapse_app.clock import batches
from synapse_app.models import Delivery, Reason, Status, WhenBusy
from synapse_app.outbound import announce
from synapse_app.reactions import (
    continuation,
    gate,
    model_trouble,
    ordering,
    origins,
    phone,
    start,
    states,
)
from synapse_app.routing import dispatcher, rules
from synapse_app.routing.decision import Decision

log = structlog.get_logger()


HEAVY_CHARACTERS = 500_000
# Parsed, a large event takes many times its size, so a worker routes only a few at once.
_room_for_heavy = threading.Semaphore(2)


def react(lease: Lease[Delivery]) -> Lease[Run] | None:
    """Returns the lease of the run that the event started, for the same worker to go on with."""
    delivery = lease.job

    # 1. Gate
    if phone.is_answer(delivery):
        phone.take_answer(lease)
        return None
    if objection := gate.objection(delivery):
        ordering.end_and_wake_next(lease, *objection)
        disabled = delivery.reason == Reason.REACTIONS_DISABLED
        event = "synapse.reaction_disabled" if disabled else "synapse.reaction_skipped"
        log.info(event, delivery=delivery.pk, reason=delivery.reason)
        return None

    if delivery.run_id:
        return continuation.go_on(lease)
    if delivery.routed_at:
        return _go_on_after_waiting(lease)
    if album := batches.album_of(delivery):
        batches.collect(lease, album)
        return None

    # 2. A rule, or else the dispatcher
    lease.stage(**origins.of(delivery))
    decision = (
        rules.decide(delivery.workspace.rules.all(), delivery)
        or _reply(delivery)
        or _dispatch(lease)
    )
    if decision is None:
        return None
    if decision.action != "react":
        decision = replace(decision, session_key="")
    elif session := delivery.wanted_session:
        decision = replace(
            decision, session_key=session.conversation.key if session.conversation else ""
        )
    with conversations.enter(
        workspace_id=delivery.workspace_id, key=decision.session_key
    ) as conversation:
        _record(lease, decision, conversation)
        run = _act(lease, decision, conversation)
        model_trouble.note_dispatch(delivery.workspace, decision)
        if decision.usage:
            usage.record(workspace=delivery.workspace, usage=decision.usage, unattended=True)
    return run


def _act(
    lease: Lease[Delivery], decision: Decision, conversation: Conversation | None
) -> Lease[Run] | None:
    if decision.action == "skip":
        states.end(lease, Status.SKIPPED, decision.reason, decision.detail)
        commit_log.info("synapse.reaction_skipped", delivery=lease.job.pk, reason=decision.reason)
    elif decision.collect and lease.job.attempt == 1:
        batches.collect(lease, decision.collect)
    elif decision.action == "notify":
        _notify(lease, decision.task, decision.level)
    elif decision.usage or not start.hold_if_no_model_may_be_called(lease):
        # 3, 4 and 5. The profile, the session and the run
        return start.start_or_wait(lease, conversation)
    return None


def _go_on_after_waiting(lease: Lease[Delivery]) -> Lease[Run] | None:
    delivery = lease.job
    with conversations.enter(
        workspace_id=delivery.workspace_id, key=delivery.session_key
    ) as conversation:
        if delivery.batch and delivery.batch.level:
            _notify(lease, batches.digest(delivery), delivery.batch.level)
        elif start.hold_if_no_model_may_be_called(lease):
            ordering.wake_head(delivery.conversation_id)
        else:
            return start.start_or_wait(lease, conversation)
    return None


def _reply(delivery: Delivery) -> Decision | None:
    if not delivery.wanted_session_id:
        return None
    return Decision(
        "react", task="Answer the reply to your notification.", when_busy=WhenBusy.RECONSIDER
    )


def _dispatch(lease: Lease[Delivery]) -> Decision | None:
    """None means that the delivery has been put aside for later."""
    delivery = lease.job
    if start.hold_if_no_model_may_be_called(lease):
        return None
    model = dispatcher.model()
    assert model
    try:
        return calls.ask(model, lambda chosen: dispatcher.decide(chosen, delivery))
    except llm.ModelError as error:
        log.warning("synapse.dispatcher_failed", delivery=delivery.pk, error=str(error))
        if not (retry := calls.next_try(lease, error)):
            return Decision("skip", Reason.DISPATCHER_FAILED, str(error))
        states.wait(lease, Reason.MODEL_RETRY, str(error), **retry)
        return None


def _record(lease: Lease[Delivery], decision: Decision, conversation: Conversation | None) -> None:
    in_force = lease.job.workspace.synapse
    lease.stage_progress(
        routed_at=timezone.now(),
        rule=decision.rule,
        understood=decision.understood,
        task=decision.task,
        requested_profile_id=decision.profile_id,
        session_key=decision.session_key,
        conversation=conversation,
        when_busy=lease.job.when_busy or decision.when_busy,
        instructions_version=in_force.instructions_version,
        dispatcher_instructions_version=in_force.dispatcher_instructions_version,
        dispatcher_usage=asdict(decision.usage) if decision.usage else None,
    )


def _notify(lease: Lease[Delivery], message: str, level: str) -> None:
    delivery = lease.job
    sent = announce.send(
        settings=delivery.workspace.synapse,
        message=message,
        level=level,
        link=delivery.get_absolute_url(),
    )
    states.end(
        lease,
        Status.FINISHED,
        Reason.RULE,
        notification=sent.notification,
        outbox_event=sent.hub_event,
    )


def _react_within_memory(lease: Lease[Delivery]) -> Lease[Run] | None:
    is_heavy = len(lease.job.envelope_json) > HEAVY_CHARACTERS
    if is_heavy:
        _unload(lease.job)
    with _room_for_heavy if is_heavy else nullcontext():
        try:
            return react(lease)
        finally:
            _unload(lease.job)  # The worker keeps the lease for as long as the run lasts.


def _unload(delivery: Delivery) -> None:
    """Its envelope is read again if it is needed."""
    for bulky in ("envelope", "envelope_json"):
        vars(delivery).pop(bulky, None)


@transaction.atomic
def give_up(lease: Lease[Delivery], reason: str, detail: str) -> None:
    delivery = lease.job
    ordering.end_and_wake_next(lease, Status.FAILED, reason, detail)
    inbox.create(
        workspace_id=delivery.workspace_id,
        message=f"The event {delivery} failed. {detail}",
        level=Level.WARNING,
        link=delivery.get_absolute_url(),
    )


queue = Queue(
    Delivery,
    handle=_react_within_memory,
    give_up=give_up,
    related=("workspace__synapse", "target"),
    deferred=("body",),
    waiting_for_model=Q(status=Status.WAITING, reason=Reason.MODEL_RETRY, run=None),
)
