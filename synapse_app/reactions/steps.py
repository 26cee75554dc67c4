"""What a worker does with a delivery: gate, route, resolve the profile, find a session, run.

The sixth step is in `finalise`, since a run can also end outside a worker.
"""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from functools import partial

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
from sessions_app.providers.tries import TryRecorder
from sessions_app.queue.leases import Lease, Queue
from synapse_app.clock import batches, split_messages
from synapse_app.models import Delivery, Reason, Rule, Status, WhenBusy
from synapse_app.outbound import announce
from synapse_app.reactions import (
    continuation,
    file_step,
    gate,
    model_trouble,
    ordering,
    phone,
    resolutions,
    start,
    states,
)
from synapse_app.reviews import marks
from synapse_app.routing import dispatcher, keys, origins, reservations, rules
from synapse_app.routing.decision import Collecting, Decision

log = structlog.get_logger()


HEAVY_CHARACTERS = 500_000
# Parsed, a large event takes many times its size, so a worker routes only a few at once.
_room_for_heavy = threading.Semaphore(2)


@dataclass(frozen=True)
class Step:
    take: Callable[[Lease[Delivery]], Lease[Run] | None]
    needs_model: bool = False
    """If not, `screening` takes it even while every model slot is busy."""


def react(lease: Lease[Delivery]) -> Lease[Run] | None:
    """Returns the lease of the run that the event started, for the same worker to go on with."""
    return next_step(lease.job, rules.of(lease.job.workspace_id)).take(lease)


def next_step(delivery: Delivery, rulebook: list[Rule]) -> Step:
    """What is to be done with the delivery now. Finding out changes nothing."""
    if delivery.target.workspace_id != delivery.workspace_id:
        return Step(_follow_target)

    # 1. Gate
    if phone.is_answer(delivery):
        return Step(phone.take_answer)
    if others := gate.judged_otherwise(delivery):
        return Step(partial(_split_off, others))
    if file_step.is_due(delivery):
        return Step(_prepare_files, needs_model=True)
    if objection := gate.objection(delivery):
        return Step(partial(_turn_away, objection))
    if not delivery.workspace.is_active:
        return Step(_hold_until_active)

    # An event that has been routed before goes on from where it waited.
    if delivery.run_id:
        return Step(continuation.go_on, needs_model=True)
    if delivery.routed_at:
        is_digest = delivery.batch and delivery.batch.level
        return Step(_send_digest) if is_digest else Step(_start_in_turn, needs_model=True)
    if message := split_messages.collecting(delivery):
        return Step(partial(_collect_part, message))

    # 2. A rule, or else the dispatcher
    ruled = rules.decide(rulebook, split_messages.as_one(delivery))
    starts_run = ruled and ruled.action == "react" and not _collecting(ruled, delivery)
    return Step(partial(_route, ruled), needs_model=bool(starts_run) or not ruled)


def _prepare_files(lease: Lease[Delivery]) -> Lease[Run] | None:
    return react(lease) if file_step.prepare(lease) else None


@transaction.atomic
def _follow_target(lease: Lease[Delivery]) -> None:
    """It was being stored just as its target was moved to another workspace."""
    moved_to = lease.job.target.workspace_id
    lease.release(workspace_id=moved_to, to_index=True, due_at=lease.job.created_at)
    lease.job.files.update(workspace=moved_to)


def _turn_away(objection: gate.Objection, lease: Lease[Delivery]) -> None:
    ordering.end_and_wake_next(lease, *objection)
    disabled = objection.reason == Reason.REACTIONS_DISABLED
    event = "synapse.reaction_disabled" if disabled else "synapse.reaction_skipped"
    log.info(event, delivery=lease.job.pk, reason=objection.reason)


def _split_off(others: list[int], lease: Lease[Delivery]) -> None:
    batches.split_off(Delivery.objects.filter(pk__in=others), workspace_id=lease.job.workspace_id)
    lease.release(due_at=timezone.now())


def _hold_until_active(lease: Lease[Delivery]) -> None:
    delivery = lease.job
    with conversations.enter(workspace_id=delivery.workspace_id, key=delivery.conversation_key):
        states.hold(lease, Reason.ACCOUNT_INACTIVE)
        ordering.wake_head(delivery.conversation_id)


def _collect_part(message: Collecting, lease: Lease[Delivery]) -> None:
    _read_origin(lease)
    batches.collect(lease, message)


def _route(ruled: Decision | None, lease: Lease[Delivery]) -> Lease[Run] | None:
    delivery = lease.job
    _read_origin(lease)
    resolutions.note(delivery)
    parts_read = delivery.count_followers()
    decision = ruled or _reply(delivery) or _dispatch(lease)
    if decision is None:
        return None
    if decision.action == "skip" and decision.usage and delivery.count_followers() > parts_read:
        # The rest of the message came while the dispatcher was thinking, so it is asked again.
        usage.record(workspace=delivery.workspace, usage=decision.usage, unattended=True)
        lease.release(due_at=timezone.now())
        return None
    if decision.action != "react":
        decision = replace(decision, session_key="")
    elif session := delivery.wanted_session:
        key = session.conversation.key if session.conversation else ""
        decision = replace(decision, session_key=key)
    elif delivery.is_follow_up:  # whose session has been deleted
        decision = replace(decision, session_key=delivery.natural_key)
    with reservations.enter(delivery, decision) as (decision, conversation):
        _record(lease, decision, conversation)
        run = _act(lease, decision, conversation)
        model_trouble.note_dispatch(delivery.workspace, decision)
        if decision.usage:
            usage.record(workspace=delivery.workspace, usage=decision.usage, unattended=True)
    return run


def _read_origin(lease: Lease[Delivery]) -> None:
    origins.read(lease.job)
    lease.stage(**{name: getattr(lease.job, name) for name in origins.FIELDS})


def _collecting(decision: Decision, delivery: Delivery) -> Collecting | None:
    """A replayed event waits for no others, and one for a certain session only for its like.

    A reminder gets a run of its own, since its answer goes to a place of its own.
    """
    how = decision.collect if delivery.attempt == 1 else None
    if how is None or how.level:
        return how
    if delivery.is_reminder:
        return None
    place = delivery.wanted_session_id or (delivery.is_follow_up and delivery.event_id)
    return replace(how, key=f"{how.key}:{place}") if place else how


def _act(
    lease: Lease[Delivery], decision: Decision, conversation: Conversation | None
) -> Lease[Run] | None:
    if decision.action == "skip":
        told = marks.mark(lease.job, decision.doubt) if decision.doubt else None
        states.end(lease, Status.SKIPPED, decision.reason, decision.detail, notification=told)
        commit_log.info("synapse.reaction_skipped", delivery=lease.job.pk, reason=decision.reason)
    elif how := _collecting(decision, lease.job):
        batches.collect(lease, how)
    elif decision.action == "notify":
        _notify(lease, decision.task, decision.level)
    elif decision.usage or not start.hold_if_no_model_may_be_called(lease):
        # 3, 4 and 5. The profile, the session and the run
        return start.start_or_wait(lease, conversation)
    return None


@transaction.atomic
def _send_digest(lease: Lease[Delivery]) -> None:
    assert lease.job.batch
    _notify(lease, batches.digest(lease.job), lease.job.batch.level)


def _start_in_turn(lease: Lease[Delivery]) -> Lease[Run] | None:
    delivery = lease.job
    key = delivery.session_key
    with conversations.enter(workspace_id=delivery.workspace_id, key=key) as conversation:
        if not start.hold_if_no_model_may_be_called(lease):
            return start.start_or_wait(lease, conversation)
        ordering.wake_head(delivery.conversation_id)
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

    def decide(chosen: llm.Model) -> Decision:
        with TryRecorder(lease, chosen) as recorder:
            return dispatcher.decide(chosen, delivery, recorder.note_silence)

    try:
        return calls.ask(model, decide, workspace_id=delivery.workspace_id)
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
        withheld=decision.withheld,
        dispatcher_sources=[*decision.sources],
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
        # A digest is about many events.
        title="" if delivery.batch_id else delivery.telling_title,
        key="" if delivery.batch_id else keys.own_key(delivery),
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
    if batches.scatter(lease):  # Any of them may be at fault, so each is tried by itself.
        return
    ordering.end_and_wake_next(lease, Status.FAILED, reason, detail)
    inbox.create(
        workspace_id=delivery.workspace_id,
        message=f"The event “{delivery}” failed. {detail}",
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
