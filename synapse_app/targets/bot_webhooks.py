"""Keeps Telegram's record of where a bot's updates go in step with the bot's target."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog
from django.conf import settings

from agents.drivers.configs import TelegramBot
from agents.tools import ToolError
from sessions_app.connections import connections
from sessions_app.errors import Conflict, Refusal
from synapse_app.models import Target

log = structlog.get_logger()

NO_PUBLIC_URL = (
    "Telegram needs an address at which to reach navi. "
    "Set NAVI_PUBLIC_URL to its public HTTPS address, and restart navi."
)


def bot_of(target: Target) -> TelegramBot | None:
    connection = target.connection if target.is_bot else None
    return TelegramBot.model_validate_json(connection.config) if connection else None


def require_public_url() -> None:
    if not settings.NAVI_PUBLIC_URL:
        raise Conflict(NO_PUBLIC_URL, code="no_public_url")


def register(bot: TelegramBot, target: Target, *, secret: str) -> None:
    require_public_url()
    try:
        connections.bot_api(bot).set_webhook(target.url, secret_token=secret)
    except ToolError as error:
        raise Refusal(f"The webhook was not registered. {error}", code="telegram") from None


def clear(bot: TelegramBot) -> None:
    """Telegram lets nobody poll a bot that has a webhook."""
    try:
        connections.bot_api(bot).delete_webhook()
    except ToolError as error:
        raise Refusal(f"The bot's webhook was not removed. {error}", code="telegram") from None


def unregister(bot: TelegramBot, target: Target) -> None:
    """If this fails, Telegram's deliveries are refused until it gives up on them."""
    api = connections.bot_api(bot)
    try:
        # The bot may have been handed to another program since.
        if api.get_webhook().url.endswith(target.path):
            api.delete_webhook()
    except ToolError as error:
        log.warning("bot.webhook_left", target=str(target.pk), error=str(error))


@contextmanager
def moving_to(secret: str, target: Target) -> Iterator[None]:
    """Tell Telegram of a bot's new secret before the block stores it.

    In that order no transaction waits on the network, and an update that is refused in between
    is one that Telegram sends again.
    """
    bot, old_secret = bot_of(target), target.secret
    if not (bot and secret) or target.is_polled:
        yield
        return
    register(bot, target, secret=secret)
    try:
        yield
    except Exception:
        with suppress(Refusal):
            register(bot, target, secret=old_secret)
        raise
