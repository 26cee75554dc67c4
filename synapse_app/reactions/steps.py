"""What a worker does with a delivery: gate, route, resolve the profile, find a session, run.

The sixth step is in `finalise`, since a run can also end outside a worker.
"""

from dataclasses import asdict

import structlog
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from agents import llm
from sessions_app import commit_log
from sessions_app.accounts import usage
from sessions_app.conversations import conversations
from sessions_app.models import Conversation, Level, Run
from sessions_app.notifications import inbox
from sessions_app.queue.leases import Lease, Queue
from synapse_app.models import Delivery, Reason, Status
from synapse_app.outbound import announce
from synapse_app.reactions import continuation, gate, model_trouble, ordering, start, states
from synapse_app.routing import dispatcher, rules
from synapse_app.routing.decision import Decision

log = structlog.get_logger()


def react(lease: Lease[Delivery]) -> Lease[Run] | None:
    """Returns the lease of the run that the event started, for the same worker to go on with."""
    delivery = lease.job

    # 1. Gate
    if objection := gate.objection(delivery):
        ordering.end_and_wake_next(lease, *objection)
        disabled = delivery.reason == Reason.REACTIONS_DISABLED
        event = "synapse.reaction_disabled" if disabled else "synapse.reaction_skipped"
        log.info(event, delivery=delivery.pk, reason=delivery.reason)
        return None

    if delivery.run_id:
        return continuation.go_on(lease)
    if delivery.routed_at:
        with conversations.enter(
            user_id=delivery.user_id, key=delivery.session_key
        ) as conversation:
            return start.start_or_wait(lease, conversation)

    # 2. A rule, or else the dispatcher
    decision = rules.decide(delivery.user.rules.all(), delivery) or _dispatch(lease)
    if decision is None:
        return None
    key = decision.session_key if decision.action == "react" else ""
    with conversations.enter(user_id=delivery.user_id, key=key) as conversation:
        _record(lease, decision, conversation)
        run = None
        if decision.action == "skip":
            _skip(lease, decision)
        elif decision.action == "notify":
            _notify(lease, decision)
        else:
            # 3, 4 and 5. The profile, the session and the run
            run = start.start_or_wait(lease, conversation)
        if decision.usage:
            model_trouble.settle(delivery.user_id, Reason.DISPATCHER_FAILED)
            usage.record(user_id=delivery.user_id, usage=decision.usage, unattended=True)
    return run


def _dispatch(lease: Lease[Delivery]) -> Decision | None:
    """None means that the delivery has been put aside for later."""
    delivery, user = lease.job, lease.job.user
    if start.hold_if_no_model_may_be_called(lease):
        return None
    model = dispatcher.model()
    assert model
    messages = dispatcher.prompt(delivery, user.synapse, dispatcher.recent_keys(user))
    try:
        return dispatcher.ask(model, messages)
    except llm.ModelError as error:
        log.warning("synapse.dispatcher_failed", delivery=delivery.pk, error=str(error))
        retry = not error.permanent and lease.next_try(
            retry_after=error.retry_after, patience=settings.NAVI_RETRY_SECONDS
        )
        if not retry:
            return Decision("skip", Reason.DISPATCHER_FAILED, str(error))
        states.wait(lease, Reason.MODEL_RETRY, str(error), **retry)
        return None


def _record(lease: Lease[Delivery], decision: Decision, conversation: Conversation | None) -> None:
    in_force = lease.job.user.synapse
    lease.progress(
        routed_at=timezone.now(),
        rule=decision.rule,
        understood=decision.understood,
        task=decision.task,
        requested_profile_id=decision.profile_id,
        session_key=decision.session_key,
        conversation=conversation,
        instructions_version=in_force.instructions_version,
        dispatcher_instructions_version=in_force.dispatcher_instructions_version,
        dispatcher_usage=asdict(decision.usage) if decision.usage else None,
    )


def _skip(lease: Lease[Delivery], decision: Decision) -> None:
    states.end(lease, Status.SKIPPED, decision.reason, decision.detail)
    if decision.reason == Reason.DISPATCHER_FAILED:
        model_trouble.tell_owner(lease.job.user_id, decision.reason, decision.detail)
    commit_log.info("synapse.reaction_skipped", delivery=lease.job.pk, reason=decision.reason)


def _notify(lease: Lease[Delivery], decision: Decision) -> None:
    sent = announce.send(
        settings=lease.job.user.synapse,
        message=decision.task,
        level=decision.level,
        link=lease.job.get_absolute_url(),
    )
    states.end(
        lease,
        Status.FINISHED,
        decision.reason,
        notification=sent.notification,
        outbox_event=sent.hub_event,
    )


@transaction.atomic
def give_up(lease: Lease[Delivery], reason: str, detail: str) -> None:
    delivery = lease.job
    ordering.end_and_wake_next(lease, Status.FAILED, reason, detail)
    inbox.create(
        user_id=delivery.user_id,
        message=f"The event {delivery} failed. {detail}",
        level=Level.WARNING,
        link=delivery.get_absolute_url(),
    )


queue = Queue(
    Delivery, handle=react, give_up=give_up, related=("user__synapse", "target"), deferred=("body",)
)
