"""The replay of a failed run: a new run on the same transcript, so that no tool runs again."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from sessions_app.conversations import chat, conversations, transcript
from sessions_app.models import Message, Run, Session
from sessions_app.queue.leases import Lease
from sessions_app.trust import record
from synapse_app.models import Delivery, Reason, Status
from synapse_app.reactions import event_records, ordering, start, states
from synapse_app.routing import arrival, origins

LOOK_AGAIN = timedelta(seconds=1)
LONGEST_REPEAT = 12_000
GO_ON = "Go on with this earlier work, which was cut short. Do not repeat what is already done."


def go_on(lease: Lease[Delivery]) -> Lease[Run] | None:
    delivery, settings = lease.job, lease.job.workspace.synapse
    session, failed = delivery.session, delivery.run
    if session is None or failed is None:
        ordering.end_and_wake_next(lease, Status.FAILED, Reason.SESSION_DELETED)
        return None
    with conversations.lock(session):
        if not _has_its_turn(lease, session):
            return None
        lease.write()
        replayed = failed.delivery_set.filter(status__in=(Status.ACCEPTED, Status.WAITING))
        if not transcript.take_up(failed):
            _say_which(session, replayed)
        profile_id = start.resolve_profile(delivery, delivery.workspace)
        chat.set_profile(session=session, profile_id=profile_id)
        run = start.new_run(
            session, settings, title=failed.title, holder=lease.holder, continues=failed
        )
        for event in replayed.defer(*Delivery.BULKY):
            states.join_run(
                event,
                run,
                profile_id=profile_id,
                instructions_version=settings.instructions_version,
            )
    return Lease(run)


def _say_which(session: Session, replayed: QuerySet[Delivery]) -> None:
    """Other turns have come since, and a summary may have replaced these events' own."""
    parts = [GO_ON]
    events = replayed.select_related("target").defer("body").order_by("id")
    for shown, event in enumerate(events.iterator(chunk_size=5)):
        if sum(map(len, parts)) > LONGEST_REPEAT:
            parts.append(f"The same goes for {replayed.count() - shown} more that came with these.")
            break
        record.has_read(session, origins.of_turn(event))
        parts += [arrival.in_words(event), event_records.turn_of(event)]
    session.messages.create(
        role=Message.Role.USER,
        content="\n\n".join(parts),
        is_display=False,
        metadata={"heading": transcript.heading(session)},
    )


def _has_its_turn(lease: Lease[Delivery], session: Session) -> bool:
    """If not, it is left waiting. Unlike other events, it cannot go to another session."""
    delivery = lease.job
    run = conversations.active_run(session)
    if run and not (delivery.conversation_id and ordering.is_worth_waiting_for(run)):
        # It waits outside the line, which may meanwhile go on in another session.
        states.wait(lease, Reason.SESSION_BUSY, due_at=timezone.now() + LOOK_AGAIN)
        ordering.wake_head(delivery.conversation_id)
    elif run:
        states.wait(lease, Reason.BUSY)
    elif delivery.conversation_id and not _is_first(delivery):
        ordering.wait_for_earlier(lease)
    else:
        return True
    return False


def _is_first(delivery: Delivery) -> bool:
    return any(event.run_id == delivery.run_id for event in ordering.ready(delivery)[:1])
