"""A responder says "I have this", and nobody else is woken. Every door calls `acknowledge`."""

from django.utils import timezone

from sessions_app import locks
from sessions_app.errors import Conflict, Missing
from sessions_app.live import stream
from sessions_app.models import Membership, Notification
from sessions_app.notifications import inbox
from sessions_app.notifications.questions import Question
from sessions_app.on_call import escalations
from sessions_app.workspaces import access, audit

ANSWER = "ack"


def acknowledge(*, notification: Notification, by: Membership) -> None:
    """The first person wins, and a later one gets a Conflict that names them.

    It does not answer an approval, which goes on waiting.
    """
    access.require(by, Membership.Role.RESPONDER)
    row = Notification.objects.of(by.workspace_id).filter(pk=notification.pk)
    with locks.writing():
        escalations.end(row, outcome=f"Acknowledged by {by.user}.")
        unclaimed = row.filter(acknowledged_at=None)
        if unclaimed.update(acknowledged_by=by.user, acknowledged_at=timezone.now()):
            inbox.mark_read(membership=by, ids=[notification.pk])
            audit.record(
                by.workspace_id,
                "notification.acknowledged",
                notification,
                by=by.user,
                id=notification.pk,
            )
            stream.changed(by.workspace_id, "on_call")
        elif not row.exists():
            raise Missing("This notification has been deleted.", code="not_found")
        notification.refresh_from_db(fields=["acknowledged_by", "acknowledged_at"])
    if notification.acknowledged_by != by.user:
        person = notification.acknowledged_by or "Another member"
        raise Conflict(f"{person} has acknowledged this already.", code="acknowledged")


def _take(notification: Notification, answer: str, member: Membership) -> str:
    acknowledge(notification=notification, by=member)
    return "Acknowledged. Nobody else is woken."


QUESTION = Question({ANSWER: "Acknowledge"}, _take)
