"""The replay of a failed run: a new run on the same transcript, so that no tool runs again."""

from datetime import timedelta

from django.utils import timezone

from sessions_app.conversations import chat, conversations, transcript
from sessions_app.models import Message, Run, Session
from sessions_app.queue.leases import Lease
from synapse_app.models import Delivery, Reason, Status
from synapse_app.reactions import ordering, start, states

LOOK_AGAIN = timedelta(seconds=1)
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
            tasks = [
                f"Task: {task}"
                for task in dict.fromkeys(replayed.order_by("id").values_list("task", flat=True))
            ]
            session.messages.create(
                role=Message.Role.USER, content="\n\n".join([GO_ON, *tasks]), is_display=False
            )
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
