"""Which member is behind an account at a chat service.

A personal bot names its owner's account in its own config. In a shared workspace, each member
pairs their own account, and the pairing ends with their membership.
"""

import json
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import receiver

from agents.drivers.configs import TelegramBot
from sessions_app import signals
from sessions_app.errors import Conflict
from sessions_app.models import Channel, ChatAccount, Connection, Membership, User, Workspace
from sessions_app.workspaces import access, audit

_TELEGRAM = ChatAccount.objects.filter(service=ChatAccount.TELEGRAM)


def member_behind(workspace: Workspace, telegram_id: int) -> Membership | None:
    members = access.in_force().filter(workspace=workspace).select_related("user", "workspace")
    if not workspace.is_personal:
        return members.filter(chat_accounts__in=_TELEGRAM.filter(account_id=telegram_id)).first()
    paired = {_config(bot).owner_id for bot in _bots(workspace)} - {None}
    return members.first() if telegram_id in paired else None


def telegram_id_of(user: User, bot: Connection) -> int | None:
    """The account at which this bot reaches the person."""
    if bot.workspace.is_personal:
        return _config(bot).owner_id
    account = _TELEGRAM.filter(
        membership__user=user, membership__workspace=bot.workspace_id
    ).first()
    return int(account.account_id) if account else None


def own_chats(workspace: Workspace) -> set[int]:
    """The private chats of a shared workspace's paired members."""
    paired = _TELEGRAM.filter(membership__workspace=workspace)
    return {int(account) for account in paired.values_list("account_id", flat=True)}


@transaction.atomic
def pair(*, membership: Membership, bot: Connection, telegram_id: int) -> None:
    """In a shared workspace. The bot becomes the member's channel for that workspace."""
    colleagues = _TELEGRAM.filter(membership__workspace=membership.workspace_id).exclude(
        membership=membership
    )
    if colleagues.filter(account_id=telegram_id).exists():
        raise Conflict("Another member has paired that Telegram account.", code="paired")
    _allow_own_chat(membership, allowed=False)
    _TELEGRAM.update_or_create(
        membership=membership, service=ChatAccount.TELEGRAM, defaults={"account_id": telegram_id}
    )
    audit.record(membership.workspace_id, "member.paired", membership.user, service="telegram")
    follow_role(membership)
    fields = {"kind": Channel.Kind.TELEGRAM, "name": bot.name, "config": "{}"}
    bot.channels.get_or_create(user=membership.user, defaults=fields)


@transaction.atomic
def unpair(*, membership: Membership) -> None:
    """In a shared workspace, from all of its bots."""
    _allow_own_chat(membership, allowed=False)
    bots = _bots(membership.workspace)
    Channel.objects.filter(user=membership.user_id, connection__in=bots).delete()
    if _TELEGRAM.filter(membership=membership).delete()[0]:
        audit.record(
            membership.workspace_id, "member.unpaired", membership.user, service="telegram"
        )


@receiver(signals.accounts_changed)
def unpair_deactivated(people: list[int], **kwargs: Any) -> None:
    """Otherwise the team's bots would go on hearing and answering their private chats."""
    paired = Membership.objects.filter(chat_accounts__in=_TELEGRAM, user__in=people)
    for membership in paired.filter(user__is_active=False):
        unpair(membership=membership)


@transaction.atomic
def follow_role(membership: Membership) -> None:
    """The bots hear a member's private chat for as long as that member may chat."""
    _allow_own_chat(membership, allowed=membership.may_respond)


def _allow_own_chat(membership: Membership, *, allowed: bool) -> None:
    if not (account := _TELEGRAM.filter(membership=membership).first()):
        return
    own = int(account.account_id)
    for bot in _bots(membership.workspace).select_for_update(no_key=True):
        config = _config(bot).revealed()
        others = [chat for chat in config["allowed_chats"] if chat != own]
        bot.config = json.dumps(config | {"allowed_chats": [*others, own] if allowed else others})
        bot.save(update_fields=["config"])


def _bots(workspace: Workspace) -> QuerySet[Connection]:
    return workspace.connections.filter(kind=Connection.Kind.TELEGRAM)


def _config(bot: Connection) -> TelegramBot:
    return TelegramBot.model_validate_json(bot.config)
