"""The tokens behind the buttons on a phone. Each makes one decision on one approval or question."""

import re
from collections.abc import Sequence

from django.db.models import QuerySet
from django.utils.crypto import constant_time_compare

from agents.text import clip
from sessions_app.consent import approvals
from sessions_app.consent.approvals import Decision
from sessions_app.encryption import signatures
from sessions_app.errors import Conflict, Forbidden
from sessions_app.models import Approval, Channel, Membership, Notification, PushSubscription, User
from sessions_app.notifications import questions
from sessions_app.notifications.letters import Letter
from sessions_app.workspaces import access, doors

# Telegram takes 64 bytes.
TOKEN = re.compile(r"(\d{1,12}):(\d{1,12}):([a-z]{1,8}):[0-9a-f]{32}", re.ASCII)
LABELS = {Decision.ALLOW.value: "Allow once", Decision.DENY.value: "Deny"}

Place = Channel | PushSubscription


def tokens(letter: Letter, channel: Place, decisions: Sequence[str]) -> dict[str, str]:
    """By their buttons' labels. A letter can ask about an approval, and ask a question too."""
    question = letter.asking and questions.of(letter.asking)
    found = {}
    for each in decisions:
        if letter.approval and each in LABELS:
            found[LABELS[each]] = token(letter.approval, channel, each)
        elif letter.asking and question:
            found[question.labels[each]] = token(letter.asking, channel, each)
    return found


def token(subject: Approval | Notification, channel: Place, decision: str) -> str:
    return _tokens(subject, channel, decision)[0]


def _tokens(subject: Approval | Notification, channel: Place, decision: str) -> list[str]:
    claim = f"{subject.pk}:{channel.pk}:{decision}"
    signed = f"{claim}:{subject.created_at.timestamp()}{channel.button_salt}"
    return [f"{claim}:{signature[:32]}" for signature in signatures("button", signed)]


def press(
    pressed: str, *, through: QuerySet[Channel] | QuerySet[PushSubscription], by: User | None = None
) -> str:
    """Make the token's decision if it was sent to one of these places. Raises Refusal.

    `by` is who pressed, in a channel that is no one person's.
    """
    parts = TOKEN.fullmatch(pressed.strip())
    invalid = Forbidden("This button is not valid.", code="invalid_token")
    if not (parts and (channel := through.filter(pk=int(parts[2])).first())):
        raise invalid
    rows = Approval.objects if parts[3] in LABELS else Notification.objects
    subject = rows.filter(pk=int(parts[1])).first()
    valid = _tokens(subject, channel, parts[3]) if subject else []
    if not (subject and any(constant_time_compare(parts[0], each) for each in valid)):
        raise invalid
    person = by.pk if by else channel.user_id or 0
    member = access.in_force().filter(user=person, workspace=subject.workspace_id).first()
    if member is None:
        raise invalid
    with doors.through(channel.kind, actor=member.user):
        if isinstance(subject, Notification):
            return _answer(subject, parts[3], member)
        return _decide(subject, parts[3], member, channel)


def _answer(notification: Notification, answer: str, member: Membership) -> str:
    if not member.may_respond:
        raise Forbidden("A viewer cannot answer.", code="role")
    if (question := questions.of(notification)) is None:
        raise Conflict(f"This no longer waits for an answer. {notification.outcome}", code="closed")
    return question.take(notification, answer, member)


def _decide(approval: Approval, decision: str, member: Membership, channel: Place) -> str:
    try:
        approvals.decide(approval=approval, decision=decision, by=member, via=channel.kind)
    except Conflict as conflict:
        raise Conflict(_too_late(approval), code=conflict.code) from None
    return f"{approval.get_status_display()}: {clip(approval.summary, 150)}"


def _too_late(approval: Approval) -> str:
    # One that is still pending is past its time, and no worker has closed it yet.
    if approval.status in (Approval.Status.PENDING, Approval.Status.EXPIRED):
        return "This approval has expired, so the call was not made."
    outcome = f"This approval is no longer waiting for an answer: it was {approval.status}."
    return f"{outcome} {approval.who_answered}".strip()
