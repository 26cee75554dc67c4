"""The tokens behind the buttons on a phone. Each makes one decision on one approval."""

import re

from django.db.models import QuerySet
from django.utils.crypto import constant_time_compare

from agents.text import clip
from sessions_app.consent import approvals
from sessions_app.consent.approvals import Decision
from sessions_app.encryption import signatures
from sessions_app.errors import Conflict, Forbidden
from sessions_app.models import Approval, Channel
from sessions_app.workspaces import access

# Telegram takes 64 bytes.
TOKEN = re.compile(r"(\d{1,12}):(\d{1,12}):(allow|deny):[0-9a-f]{32}", re.ASCII)
LABELS = {Decision.ALLOW.value: "Allow once", Decision.DENY.value: "Deny"}


def token(approval: Approval, channel: Channel, decision: str) -> str:
    return _tokens(approval, channel, decision)[0]


def _tokens(approval: Approval, channel: Channel, decision: str) -> list[str]:
    claim = f"{approval.pk}:{channel.pk}:{decision}"
    signed = f"{claim}:{approval.created_at.timestamp()}{channel.button_salt}"
    return [f"{claim}:{signature[:32]}" for signature in signatures("button", signed)]


def press(pressed: str, *, through: QuerySet[Channel]) -> str:
    """Make the token's decision if it was sent to one of these channels. Raises Refusal."""
    parts = TOKEN.fullmatch(pressed.strip())
    invalid = Forbidden("This button is not valid.", code="invalid_token")
    if not (parts and (channel := through.filter(pk=int(parts[2])).first())):
        raise invalid
    approval = Approval.objects.filter(pk=int(parts[1])).first()
    valid = _tokens(approval, channel, parts[3]) if approval else []
    if not (approval and any(constant_time_compare(parts[0], each) for each in valid)):
        raise invalid
    member = access.in_force().filter(user=channel.user_id, workspace=approval.workspace_id).first()
    if member is None:
        raise invalid
    try:
        approvals.decide(approval=approval, decision=parts[3], by=member, via=channel.kind)
    except Conflict as conflict:
        raise Conflict(_too_late(approval), code=conflict.code) from None
    return f"{approval.get_status_display()}: {clip(approval.summary, 150)}"


def _too_late(approval: Approval) -> str:
    # One that is still pending is past its time, and no worker has closed it yet.
    if approval.status in (Approval.Status.PENDING, Approval.Status.EXPIRED):
        return "This approval has expired, so the call was not made."
    return f"This approval is no longer waiting for an answer: it was {approval.status}."
