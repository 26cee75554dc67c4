"""Puts routed events into a session, fresh or continued, and starts their run."""

from datetime import timedelta
from typing import Any

import structlog
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents import policy
from sessions_app import catalogue, notifications, runs, stream, threads
from sessions_app.models import Message, Run, Session, User
from sessions_app.work import leases
from sessions_app.work.leases import Lease
from synapse_app import breaker, event_records, ordering, outcomes
from synapse_app.models import Delivery, Doc, Reason, Status, UserSettings
from synapse_app.routing import dispatcher

log = structlog.get_logger()

GO_ON = "The work on this earlier task was cut short. Go on from where it stopped, and do not \
repeat what is already done.\n\nTask: {task}"


def land(lease: Lease[Delivery]) -> Lease[Run] | None:
    """The caller holds the conversation's lock, so two events cannot race into two sessions."""
    delivery, settings = lease.job, lease.job.user.synapse
    if dispatcher.model() is None:
        hold_for_model(lease)
        return None
    queues = bool(delivery.thread) and settings.when_busy == UserSettings.WhenBusy.QUEUE

    session = threads.find(user_id=delivery.user_id, thread=delivery.thread, window=settings.window)
    if session and (run := threads.active_run(session)):
        # An approval can take a day, so no event waits for one.
        if queues and not run.awaits_approval:
            outcomes.wait(lease, Reason.BUSY)
            return None
        session = None

    if breaker.is_open(delivery, settings):
        outcomes.hold(lease, Reason.LOOP)
        breaker.tell_owner(delivery, settings)
        return None

    batch = ordering.next_batch(delivery) if queues and settings.window else [delivery]
    if delivery in batch:
        lease.write()
    else:
        outcomes.wait(lease, Reason.ORDER, due_at=timezone.now() + ordering.LOOK_AGAIN)
    return _start(batch, session, settings, holder=lease.holder) if batch else None


@transaction.atomic
def hold_for_model(lease: Lease[Delivery]) -> None:
    outcomes.hold(lease, Reason.NO_MODEL)
    notifications.tell_once(
        user_id=lease.job.user_id,
        topic=Reason.NO_MODEL,
        message="No model is configured, so events are held. Resume them once there is one.",
        link="/app/activity?status=held",
    )


def go_on_after_failure(lease: Lease[Delivery]) -> Lease[Run] | None:
    """The replay of a failed run: a new run on the same transcript, so no tool runs again."""
    delivery, settings = lease.job, lease.job.user.synapse
    session = delivery.session
    if session is None:
        outcomes.end(lease, Status.FAILED, Reason.SESSION_DELETED)
        return None
    with threads.lock(session):
        if threads.active_run(session):
            outcomes.wait(lease, Reason.BUSY, due_at=timezone.now() + timedelta(seconds=1))
            return None
        lease.write()
        if session.runs.filter(pk__gt=delivery.run_id).exists():
            session.messages.create(
                role=Message.Role.USER, content=GO_ON.format(task=delivery.task), is_display=False
            )
        run = _new_run(session, settings, holder=lease.holder)
        replayed = Delivery.objects.filter(
            run=delivery.run, status__in=(Status.ACCEPTED, Status.WAITING)
        )
        _join(replayed, run, settings)
    return Lease(run)


def _start(
    batch: list[Delivery], session: Session | None, settings: UserSettings, *, holder: str
) -> Lease[Run]:
    # The role may have changed while the dispatcher was thinking.
    settings.user.refresh_from_db(fields=["role"])
    profile_ids = [_resolve_profile(delivery, settings.user) for delivery in batch]
    continued = session is not None
    session = event_records.write(batch, session=session, profile_id=profile_ids[-1])
    run = _new_run(session, settings, holder=holder)
    for index, (delivery, profile_id) in enumerate(zip(batch, profile_ids, strict=True)):
        _join(
            Delivery.objects.filter(pk=delivery.pk),
            run,
            settings,
            profile_id=profile_id,
            continued=continued or index > 0,
        )
        log.info("synapse.reaction_started", delivery=delivery.pk, run=run.pk, profile=profile_id)
    return Lease(run)


def _resolve_profile(delivery: Delivery, user: User) -> str:
    if profile := catalogue.find(user, delivery.requested_profile_id):
        return profile.id
    fallback = policy.fallback(catalogue.profiles(), user.role)
    log.warning(
        "synapse.reaction_profile_downgraded",
        delivery=delivery.pk,
        requested=delivery.requested_profile_id,
        resolved=fallback.id,
    )
    return fallback.id


def _new_run(session: Session, settings: UserSettings, *, holder: str) -> Run:
    return runs.start(
        session=session,
        instructions=settings.instructions,
        # The run has now read the document, and may not overwrite a later edit unseen.
        memory={Doc.REACTION.field: settings.instructions_version},
        unattended=True,
        holder=holder,
    )


def _join(deliveries: QuerySet[Delivery], run: Run, settings: UserSettings, **fields: Any) -> None:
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
