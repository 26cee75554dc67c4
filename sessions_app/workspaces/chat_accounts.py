"""Which member is behind an account at a chat service.

A personal bot names its owner's account in its own config. A shared workspace's bots know each
member by the account with which that person has opened a pairing link.
"""

from django.db import transaction
from django.db.models import Q

from agents.drivers.configs import TelegramBot
from sessions_app.models import ChatAccount, Connection, Membership, User, Workspace
from sessions_app.workspaces import access


def member_behind(workspace: Workspace, telegram_id: int) -> Membership | None:
    members = access.in_force().filter(workspace=workspace).select_related("user", "workspace")
    if not workspace.is_personal:
        return members.filter(
            user__chat_accounts__service=ChatAccount.TELEGRAM,
            user__chat_accounts__account_id=str(telegram_id),
        ).first()
    bots = workspace.connections.filter(kind=Connection.Kind.TELEGRAM)
    paired = {TelegramBot.model_validate_json(bot.config).owner_id for bot in bots} - {None}
    return members.first() if telegram_id in paired else None


def telegram_id_of(user: User, bot: Connection) -> int | None:
    """The account at which this bot reaches the person."""
    if bot.workspace.is_personal:
        return TelegramBot.model_validate_json(bot.config).owner_id
    account = user.chat_accounts.filter(service=ChatAccount.TELEGRAM).first()
    return int(account.account_id) if account else None


@transaction.atomic
def pair(*, user: User, telegram_id: int) -> None:
    """It takes the place of the person's earlier account, and of any other claim to this one."""
    accounts = ChatAccount.objects.filter(service=ChatAccount.TELEGRAM)
    accounts.filter(Q(user=user) | Q(account_id=str(telegram_id))).delete()
    user.chat_accounts.create(service=ChatAccount.TELEGRAM, account_id=str(telegram_id))
