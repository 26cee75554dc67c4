"""Which member is behind a Slack account. One pairing serves all of a workspace's channels."""

import secrets
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from sessions_app import locks
from sessions_app.accounts import scopes
from sessions_app.encryption import keyed_digest
from sessions_app.errors import Conflict, Refusal
from sessions_app.models import Channel, ChatAccount, Membership, PairingCode
from sessions_app.notifications import inbox
from sessions_app.workspaces import access, audit, doors

VALID_FOR = timedelta(minutes=15)
SLACK = Channel.Kind.SLACK.value

_ACCOUNTS = ChatAccount.objects.filter(service=SLACK)


def account_of(membership: Membership) -> ChatAccount | None:
    return _ACCOUNTS.filter(membership=membership).first()


def member_behind(workspace_id: int, account_id: str) -> Membership | None:
    paired = _ACCOUNTS.filter(account_id=account_id)
    return access.in_force().filter(workspace=workspace_id, chat_accounts__in=paired).first()


def begin(*, channel: Channel, membership: Membership) -> tuple[str, datetime]:
    """The command that this member is to send in Slack, and when it expires. An older one ends."""
    _require_slack(channel)
    access.require(membership, Membership.Role.RESPONDER)
    scopes.require_approve("pair an account that can answer approvals")
    code, expires_at = secrets.token_hex(10), timezone.now() + VALID_FOR
    PairingCode.objects.update_or_create(
        membership=membership, defaults={"digest": _digest(code), "expires_at": expires_at}
    )
    return f"/navi pair {code}", expires_at


def finish(*, code: str, account_id: str, through: QuerySet[Channel]) -> Membership:
    """A code counts only if it comes through an app that its own workspace has added."""
    valid = PairingCode.objects.filter(digest=_digest(code), expires_at__gt=timezone.now())
    members = access.in_force().filter(workspace__in=through.values("workspace"))
    member = members.filter(pk__in=valid.values("membership")).first()
    dead = Refusal("That code has been used, or has expired. Make a new one in navi.")
    if member is None:
        raise dead
    with locks.named(member.workspace_id, "members"), doors.through(SLACK, actor=member.user):
        colleagues = _ACCOUNTS.filter(membership__workspace=member.workspace_id)
        if colleagues.filter(account_id=account_id).exclude(membership=member).exists():
            raise Conflict("Another member has paired this Slack account.", code="paired")
        if not valid.delete()[0]:
            raise dead
        ChatAccount.objects.update_or_create(
            membership=member, service=SLACK, defaults={"account_id": account_id}
        )
        audit.record(member.workspace_id, "member.paired", member.user, service=SLACK)
        news = f"{member.user} has paired the Slack account {account_id}."
        inbox.create(workspace_id=member.workspace_id, message=news, link="/app/settings/channels")
    return member


@transaction.atomic
def unpair(*, channel: Channel, membership: Membership) -> None:
    _require_slack(channel)
    PairingCode.objects.filter(membership=membership).delete()
    if _ACCOUNTS.filter(membership=membership).delete()[0]:
        audit.record(membership.workspace_id, "member.unpaired", membership.user, service=SLACK)


def _require_slack(channel: Channel) -> None:
    if channel.kind != SLACK:
        raise Conflict("Only a Slack channel is paired here.", code="not_slack")


def _digest(code: str) -> str:
    return keyed_digest("pairing", code.strip("`*_").lower())
