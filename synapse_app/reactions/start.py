"""Puts routed events into a session, fresh or continued, and starts their run."""

import structlog
from django.db import transaction

from sessions_app import commit_log
from sessions_app.conversations import conversations
from sessions_app.models import Conversation, Run, Session, User
from sessions_app.notifications import inbox
from sessions_app.providers import catalogue
from sessions_app.queue.leases import Lease
from sessions_app.runs import lifecycle
from synapse_app.limits import budget, loop_breaker
from synapse_app.models import Delivery, Doc, Reason, UserSettings
from synapse_app.reactions import event_records, ordering, states
from synapse_app.routing import dispatcher

log = structlog.get_logger()


def start_or_wait(lease: Lease[Delivery], conversation: Conversation | None) -> Lease[Run] | None:
    """The caller holds the conversation's lock, so two events cannot race into two sessions."""
    delivery, settings = lease.job, lease.job.user.synapse
    if hold_if_no_model_may_be_called(lease):
        ordering.wake_head(delivery.conversation_id)
        return None
    if conversation is None:
        lease.write()
        return _start([delivery], None, None, settings, holder=lease.holder)

    queues = ordering.queues(delivery)
    session = conversations.session_to_continue(conversation, window=settings.window)
    if session and (run := conversations.active_run(session)):
        if queues and ordering.is_worth_waiting_for(run):
            states.wait(lease, Reason.BUSY)
            return None
        session = None

    if loop_breaker.holds(delivery, conversation, settings):
        states.hold(lease, Reason.LOOP)
        ordering.wake_head(conversation.pk)
        return None

    batch = ordering.next_batch(delivery) if queues else [delivery]
    if not batch:
        ordering.wait_for_earlier(lease)
        return None
    if delivery in batch:
        lease.write()
    else:
        states.wait(lease, Reason.ORDER)
    return _start(batch, conversation, session, settings, holder=lease.holder)


def hold_if_no_model_may_be_called(lease: Lease[Delivery]) -> bool:
    user_id = lease.job.user_id
    if dispatcher.model() is None:
        with transaction.atomic():
            states.hold(lease, Reason.NO_MODEL)
            message = "No model is configured, so events are held. Resume them once there is one."
            link = "/app/activity?status=held"
            inbox.tell_once(user_id=user_id, topic=Reason.NO_MODEL, message=message, link=link)
        return True
    if budget.is_spent(lease.job.user.synapse):
        with transaction.atomic():
            states.hold(lease, Reason.BUDGET, until=budget.tomorrow())
            budget.tell_owner(user_id)
        return True
    return False


def _start(
    batch: list[Delivery],
    conversation: Conversation | None,
    session: Session | None,
    settings: UserSettings,
    *,
    holder: str,
) -> Lease[Run]:
    # The role may have changed while the dispatcher was thinking.
    settings.user.refresh_from_db(fields=["role"])
    profile_ids = [resolve_profile(delivery, settings.user) for delivery in batch]
    continued = session is not None
    session = event_records.write(batch, session=session, profile_id=profile_ids[-1])
    if conversation and not continued:
        conversations.move_to(conversation, session)
    run = new_run(session, settings, holder=holder)
    for index, (delivery, profile_id) in enumerate(zip(batch, profile_ids, strict=True)):
        states.join_run(
            Delivery.objects.filter(pk=delivery.pk),
            run,
            profile_id=profile_id,
            continued=continued or index > 0,
            instructions_version=settings.instructions_version,
        )
        commit_log.info(
            "synapse.reaction_started", delivery=delivery.pk, run=run.pk, profile=profile_id
        )
    return Lease(run)


def resolve_profile(delivery: Delivery, user: User) -> str:
    profile = catalogue.resolve(user, delivery.requested_profile_id)
    if profile.id != delivery.requested_profile_id:
        log.warning(
            "synapse.reaction_profile_downgraded",
            delivery=delivery.pk,
            requested=delivery.requested_profile_id,
            resolved=profile.id,
        )
    return profile.id


def new_run(
    session: Session, settings: UserSettings, *, holder: str, continues: Run | None = None
) -> Run:
    return lifecycle.start(
        session=session,
        instructions=settings.instructions,
        # The run has now read the document, and may not overwrite a later edit unseen.
        versions_read={Doc.REACTION.field: settings.instructions_version},
        continues=continues,
        unattended=True,
        holder=holder,
    )
