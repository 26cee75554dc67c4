"""A bot's updates that are meant for navi itself: a pressed button, or a pairing link."""

import math
import re
import time
from dataclasses import replace
from typing import Any

import structlog

from agents.drivers.configs import TelegramBot
from agents.text import clip
from agents.tools import ToolError
from sessions_app import locks
from sessions_app.connections import connections
from sessions_app.consent import buttons
from sessions_app.errors import Refusal
from sessions_app.models import Run
from sessions_app.queue import local
from sessions_app.queue.leases import Lease
from sessions_app.workspaces import chat_accounts
from synapse_app import wire
from synapse_app.models import Delivery, Reason, Status, Target
from synapse_app.reactions import states
from synapse_app.targets import bot_webhooks, bots

log = structlog.get_logger()

NOT_THE_OWNER = "Only the paired account can answer."
TYPING_SECONDS = 4

_shown_at: dict[int, float] = {}
_START = re.compile(r"/start (\S{32})")


def is_answer(delivery: Delivery) -> bool:
    if not delivery.target.is_bot:
        return False
    press = wire.telegram.press_of(delivery.envelope["payload"])
    return bool(buttons.TOKEN.fullmatch(press.data) if press else _pairing(delivery))


def take_answer(lease: Lease[Delivery]) -> None:
    """These count even while reactions are off, since a chat may be waiting for its approval."""
    target, press = lease.job.target, wire.telegram.press_of(lease.job.envelope["payload"])
    bot = bot_webhooks.bot_of(target)
    with locks.writing():
        try:
            status, detail = Status.FINISHED, _press(target, press) if press else _pair(lease.job)
        except Refusal as refusal:
            status, detail = Status.SKIPPED, str(refusal)
        states.end(lease, status, Reason.PHONE_ANSWER, detail)
    if bot and press:
        _show(
            bot, "answerCallbackQuery", {"callback_query_id": press.id, "text": clip(detail, 190)}
        )


def show_typing() -> None:
    """A chore: tells the private chats whose runs this worker is at. Telegram shows it for 5 s."""
    runs = local.worker.at_work_on(Run) if local.worker else []
    now = time.monotonic()
    for run_id in _shown_at.keys() - runs:
        del _shown_at[run_id]
    due = [pk for pk in runs if now - _shown_at.get(pk, -math.inf) > TYPING_SECONDS]
    if not due:
        return
    _shown_at.update(dict.fromkeys(due, now))
    events = Delivery.objects.filter(run__in=due, target__is_bot=True).select_related(
        "target__connection"
    )
    chats = {
        (event.target, wire.chat_of(event.envelope["payload"])) for event in events.defer("body")
    }
    for target, chat in chats:
        if chat and chat.id > 0 and (bot := bot_webhooks.bot_of(target)):
            _show(bot, "sendChatAction", {"chat_id": chat.id, "action": "typing", **chat.address})


def _pairing(delivery: Delivery) -> tuple[int, str] | None:
    """The account that has opened a pairing link, and the link's code."""
    origin = delivery.target.sender.origin(delivery.envelope)
    if origin.writing and origin.only_reader and (start := _START.fullmatch(origin.writing.words)):
        return origin.writing.account, start[1]
    return None


def _pair(delivery: Delivery) -> str:
    pairing = _pairing(delivery)
    assert pairing
    account_id, code = pairing
    if not bots.pair(target=delivery.target, code=code, account_id=account_id):
        raise Refusal("The pairing link has been used, or has expired.")
    return f"Paired with the Telegram account {account_id}."


def _press(target: Target, press: wire.telegram.Press) -> str:
    """A button counts only from the account that it was sent to, and not once it is forwarded."""
    member = press.account and chat_accounts.member_behind(target.workspace, press.account)
    if not (
        member
        and target.connection
        and chat_accounts.telegram_id_of(member.user, target.connection) == press.account
    ):
        raise Refusal(NOT_THE_OWNER)
    channels = target.connection.channels.filter(user=member.user)
    return buttons.press(press.data, through=channels)


def _show(bot: TelegramBot, method: str, request: dict[str, Any]) -> None:
    """Only a courtesy, so it is tried once."""
    try:
        replace(connections.bot_api(bot), timeout=2).call_once(method, request)
    except ToolError as error:
        log.info("bot.not_shown", method=method, error=str(error))
