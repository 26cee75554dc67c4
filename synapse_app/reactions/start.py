"""Puts routed events into a session, fresh or continued, and starts their run."""

from typing import Any

import structlog
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from sessions_app.conversations import conversations
from sessions_app.live import stream
from sessions_app.models import Run, Session, User
from sessions_app.notifications import inbox
from sessions_app.providers import catalogue
from sessions_app.queue import leases
from sessions_app.queue.leases import Lease
from sessions_app.runs import lifecycle
from synapse_app.limits import budget, loop_breaker
from synapse_app.models import Delivery, Doc, Reason, Status, UserSettings
from synapse_app.reactions import event_records, ordering, states
from synapse_app.routing import dispatcher

log = structlog.get_logger()


def land(lease: Lease[Delivery]) -> Lease[Run] | None:
    """The caller holds the conversation's lock, so two events cannot race into two sessions."""
    delivery, settings = lease.job, lease.job.user.synapse
    if dispatcher.model() is None:
        hold_for_model(lease)
        return None
    if budget.is_spent(settings):
        hold_for_budget(lease)
        return None
    queues = bool(delivery.thread) and settings.when_busy == UserSettings.WhenBusy.QUEUE

    session = conversations.find(
        user_id=delivery.user_id, thread=delivery.thread, window=settings.window
    )
    if session and (run := conversations.active_run(session)):
        # An approval can take a day, so no event waits for one.
        if queues and not run.awaits_approval:
            states.wait(lease, Reason.BUSY)
            return None
        session = None

    if loop_breaker.is_open(delivery, settings):
        states.hold(lease, Reason.LOOP)
        loop_breaker.tell_owner(delivery, settings)
        return None

    batch = ordering.next_batch(delivery) if queues and settings.window else [delivery]
    if delivery in batch:
        lease.write()
    else:
        states.wait(lease, Reason.ORDER, due_at=timezone.now() + ordering.LOOK_AGAIN)
    return _start(batch, session, settings, holder=lease.holder) if batch else None


@transaction.atomic
def hold_for_model(lease: Lease[Delivery]) -> None:
    states.hold(lease, Reason.NO_MODEL)
    inbox.tell_once(
        user_id=lease.job.user_id,
        topic=Reason.NO_MODEL,
        message="No model is configured, so events are held. Resume them once there is one.",
        link="/app/activity?status=held",
    )


@transaction.atomic
def hold_for_budget(lease: Lease[Delivery]) -> None:
    states.hold(lease, Reason.BUDGET, until=budget.tomorrow())
    budget.tell_owner(lease.job.user_id)


def _start(
    batch: list[Delivery], session: Session | None, settings: UserSettings, *, holder: str
) -> Lease[Run]:
    # The role may have changed while the dispatcher was thinking.
    settings.user.refresh_from_db(fields=["role"])
    profile_ids = [resolve_profile(delivery, settings.user) for delivery in batch]
    continued = session is not None
    session = event_records.write(batch, session=session, profile_id=profile_ids[-1])
    run = new_run(session, settings, holder=holder)
    for index, (delivery, profile_id) in enumerate(zip(batch, profile_ids, strict=True)):
        join(
            Delivery.objects.filter(pk=delivery.pk),
            run,
            settings,
            profile_id=profile_id,
            continued=continued or index > 0,
        )
        log.info("synapse.reaction_started", delivery=delivery.pk, run=run.pk, profile=profile_id)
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


def new_run(session: Session, settings: UserSettings, *, holder: str, **memory: Any) -> Run:
    return lifecycle.start(
        session=session,
        instructions=settings.instructions,
        # The run has now read the document, and may not overwrite a later edit unseen.
        memory=memory | {"read": {Doc.REACTION.field: settings.instructions_version}},
        unattended=True,
        holder=holder,
    )


def join(deliveries: QuerySet[Delivery], run: Run, settings: UserSettings, **fields: Any) -> None:
    """From here on the run is the job, and its deliveries follow it."""
    deliveries.update(
        status=Status.RUNNING,
        reason="",
        detail="",
        session_id=run.session_id,
        run=run,
        instructions_version=settings.instructions_version,
        **leases.revoked() | fields,
    )
    stream.changed(run.user_id, "deliveries")
