"""The replay of a failed run: a new run on the same transcript, so that no tool runs again."""

from datetime import timedelta

from django.utils import timezone

from sessions_app.conversations import chat, conversations, transcript
from sessions_app.models import Message, Run
from sessions_app.queue.leases import Lease
from synapse_app.models import Delivery, Reason, Status
from synapse_app.reactions import start, states

LOOK_AGAIN = timedelta(seconds=1)
GO_ON = "Go on with this earlier work, which was cut short. Do not repeat what is already done."


def go_on(lease: Lease[Delivery]) -> Lease[Run] | None:
    delivery, settings = lease.job, lease.job.user.synapse
    session, failed = delivery.session, delivery.run
    if session is None or failed is None:
        states.end(lease, Status.FAILED, Reason.SESSION_DELETED)
        return None
    with conversations.lock(session):
        if conversations.active_run(session):
            states.wait(lease, Reason.BUSY, due_at=timezone.now() + LOOK_AGAIN)
            return None
        lease.write()
        replayed = failed.delivery_set.filter(status__in=(Status.ACCEPTED, Status.WAITING))
        if not transcript.take_up(failed):
            tasks = [
                f"Task: {task}" for task in replayed.order_by("id").values_list("task", flat=True)
            ]
            session.messages.create(
                role=Message.Role.USER, content="\n\n".join([GO_ON, *tasks]), is_display=False
            )
        profile_id = start.resolve_profile(delivery, delivery.user)
        chat.set_profile(session=session, profile_id=profile_id)
        continues = [*failed.memory.get("continues", ()), failed.pk]
        run = start.new_run(session, settings, holder=lease.holder, continues=continues)
        start.join(replayed, run, settings, profile_id=profile_id)
    return Lease(run)
