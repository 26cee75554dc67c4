"""A Telegram bot: a connection to write through and a target to hear through, made as one."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import models, transaction
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone

from agents.drivers.configs import Config, TelegramBot
from agents.tools import ToolError
from sessions_app.accounts import scopes
from sessions_app.connections import connections
from sessions_app.encryption import keyed_digest
from sessions_app.errors import Conflict, Refusal
from sessions_app.models import Connection, Membership, User, Workspace
from sessions_app.notifications import inbox
from sessions_app.queue.wakeups import wake
from sessions_app.workspaces import access, chat_accounts, doors
from synapse_app import wire
from synapse_app.models import Delivery, Reason, Target, WhenBusy
from synapse_app.models.targets import Poller
from synapse_app.targets import bot_webhooks, targets

REFUSALS_SEARCHED = 100
PAIRING_TIME = timedelta(minutes=15)


class Mode(models.TextChoices):
    WEBHOOK = "webhook"
    POLLING = "polling"


def connect(
    *,
    workspace: Workspace,
    token: str,
    allowed_chats: Iterable[int | str] | str = (),
    name: str = "",
    profiles: Iterable[str] | None = None,
    queue: bool = True,
    mode: str = "",
    owner_id: int | None = None,
    by: Membership | None = None,
) -> Target:
    """With no name it goes by its Telegram name. It is polled unless navi has a public URL.

    With `queue`, its chats' events wait their turn while their conversation is busy.
    """
    fields = {"token": token, "allowed_chats": allowed_chats, "owner_id": owner_id}
    if not workspace.is_personal:
        del fields["owner_id"]  # It is paired with the member `by`, below.
    bot = connections.parse_config(TelegramBot, fields)
    target = draft(workspace=workspace, bot=bot, mode=mode, queue=queue)
    connection = connections.draft(
        workspace=workspace,
        kind=Connection.Kind.TELEGRAM,
        name=name.strip() or target.token_ref.removeprefix("@"),
        config=fields,
        profiles=profiles,
    )
    with announced(target, connection), transaction.atomic():
        store(target=target, connection=connection)
        if owner_id and by and not workspace.is_personal:
            chat_accounts.pair(membership=by, bot=connection, telegram_id=owner_id)
            connection.refresh_from_db()
    return target


def draft(*, workspace: Workspace, bot: TelegramBot, mode: str, queue: bool = True) -> Target:
    """The unsaved target of a bot that Telegram knows."""
    scopes.require_approve("connect a bot")
    is_polled = mode == Mode.POLLING or not (mode or settings.NAVI_PUBLIC_URL)
    if not is_polled:
        bot_webhooks.require_public_url()
    target = Target(
        workspace=workspace,
        token_ref=f"@{_username(bot)}",
        scheme=wire.Telegram.name,
        is_bot=True,
        is_polled=is_polled,
        when_busy=WhenBusy.QUEUE if queue else "",
    )
    _refuse_a_second_webhook(bot)
    target.secret = target.sender.new_secret()
    return target


@contextmanager
def announced(target: Target, connection: Connection) -> Iterator[None]:
    """Tells Telegram before the block stores them, so that its refusal leaves nothing behind."""
    bot = TelegramBot.model_validate_json(connection.config)
    if target.is_polled:
        bot_webhooks.clear(bot)
    else:
        bot_webhooks.register(bot, target, secret=target.secret)
    try:
        yield
    except Exception:
        bot_webhooks.unregister(bot, target)
        raise


@transaction.atomic
def store(*, target: Target, connection: Connection) -> None:
    _refuse_a_second_webhook(TelegramBot.model_validate_json(connection.config))
    connections.save(connection=connection)
    target.connection = connection
    targets.save(target=target)
    if target.is_polled:
        Poller.objects.create(workspace=target.workspace, target=target, due_at=timezone.now())
        wake(Poller)


def target_of(connection: Connection) -> Target | None:
    return connection.targets.filter(deleted_at=None).first()


def pairing_link(*, connection: Connection, by: User) -> str:
    """The Telegram account that opens it first, within PAIRING_TIME, counts as this person's.

    It ends any earlier one.
    """
    scopes.require_approve("pair a chat account")
    target = target_of(connection)
    if not (target and (bot := bot_webhooks.bot_of(target))):
        raise Conflict("This bot only sends. Enter your account's id instead.", code="only_sends")
    username, code = _username(bot), secrets.token_urlsafe(24)
    Target.objects.filter(pk=target.pk).update(
        pairing_digest=keyed_digest("pairing", code),
        pairing_valid_until=timezone.now() + PAIRING_TIME,
        pairing_for=by,
    )
    return f"https://t.me/{username}?start={code}"


@transaction.atomic
def pair(*, target: Target, code: str, account_id: int) -> bool:
    waiting = Target.objects.filter(
        pk=target.pk,
        pairing_digest=keyed_digest("pairing", code),
        pairing_valid_until__gt=timezone.now(),
    )
    workspace, bot = target.workspace, target.connection
    person = workspace.person_id or waiting.values_list("pairing_for", flat=True).first()
    member = access.in_force().filter(workspace=workspace, user=person or 0).first()
    if not (bot and member and waiting.update(pairing_digest="", pairing_valid_until=None)):
        return False
    with doors.through(doors.Via.TELEGRAM, actor=member.user):
        if workspace.is_personal:
            connections.update(connection=bot, config={"owner_id": account_id})
            news = f"The Telegram account {account_id} is now paired with your bot {target}."
        else:
            chat_accounts.pair(membership=member, bot=bot, telegram_id=account_id)
            news = (
                f"{member.user} has paired the Telegram account {account_id} with the bot {target}."
            )
    link = f"/app/settings/connections/{bot.pk}"
    inbox.create(workspace_id=workspace.pk, message=news, link=link)
    return True


def unpair(*, connection: Connection, membership: Membership) -> None:
    if membership.workspace.is_personal:
        connections.update(connection=connection, config={"owner_id": None})
    else:
        chat_accounts.unpair(membership=membership)


def allow_chat(*, connection: Connection, chat_id: int | str) -> None:
    allowed = TelegramBot.model_validate_json(connection.config).allowed_chats
    connections.update(connection=connection, config={"allowed_chats": [*allowed, chat_id]})


@dataclass(frozen=True)
class Stranger:
    chat: wire.Chat
    delivery: Delivery

    @property
    def name(self) -> str:
        """What the chat calls itself."""
        return wire.telegram.title_of(self.delivery.envelope["payload"])


def strangers(target: Target) -> list[Stranger]:
    """The chats that were turned away lately and still would be, each with its latest update."""
    bot = bot_webhooks.bot_of(target)
    refused = target.deliveries.filter(reason=Reason.CHAT_NOT_ALLOWED).defer("body")
    found: dict[int, Stranger] = {}
    for delivery in refused.order_by("-id")[:REFUSALS_SEARCHED]:
        chat = wire.chat_of(delivery.envelope["payload"])
        if bot and chat and chat.id not in bot.chats:
            found.setdefault(chat.id, Stranger(chat, delivery))
    return [*found.values()]


@receiver(connections.about_to_change)
def follow_new_token(connection: Connection, config: Config, **kwargs: Any) -> None:
    target = target_of(connection)
    old = target and bot_webhooks.bot_of(target)
    if not (target and old and isinstance(config, TelegramBot)) or config.token == old.token:
        return
    if config.id != old.id:
        raise Refusal("This is another bot's token. Connect that bot by itself.", field="token")
    if not target.is_polled:
        bot_webhooks.register(config, target, secret=target.secret)


@receiver(pre_delete, sender=Connection)
def end_target(instance: Connection, **kwargs: Any) -> None:
    if target := target_of(instance):
        targets.delete(target=target)


def _username(bot: TelegramBot) -> str:
    try:
        return str(connections.bot_api(bot).get_me()["username"])
    except ToolError as error:
        raise Refusal(str(error), code="telegram", field="token") from None


def _refuse_a_second_webhook(bot: TelegramBot) -> None:
    """A bot has one webhook, so a second target would leave the first deaf without a word."""
    live = Target.objects.filter(is_bot=True, deleted_at=None).select_related("connection")
    if any(other and other.token == bot.token for other in map(bot_webhooks.bot_of, live)):
        raise Conflict(
            "This bot is already connected. Delete that connection first.",
            code="bot_connected",
            field="token",
        )
