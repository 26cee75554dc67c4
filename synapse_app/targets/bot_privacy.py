"""Tells the owner when Telegram's privacy mode keeps a bot from hearing an allowed group."""

from dataclasses import replace
from functools import partial
from typing import Any

import structlog
from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import receiver

from agents.drivers.configs import TelegramBot
from agents.tools import ToolError
from sessions_app.connections import connections
from sessions_app.models import Connection
from sessions_app.notifications import inbox
from synapse_app.targets import bots

log = structlog.get_logger()

TIMEOUT_SECONDS = 3


@receiver(post_save, sender=Connection)
def check_once_saved(instance: Connection, **kwargs: Any) -> None:
    if instance.kind == Connection.Kind.TELEGRAM:
        transaction.on_commit(partial(_check, instance))


def _check(connection: Connection) -> None:
    if not bots.target_of(connection):
        return  # It only sends.
    api = connections.bot_api(TelegramBot.model_validate_json(connection.config))
    try:
        warning = replace(api, timeout=TIMEOUT_SECONDS).privacy_warning()
    except ToolError as error:
        log.warning("bot.privacy_unknown", connection=connection.pk, error=str(error))
        return
    topic = f"privacy:{connection.pk}"
    if warning:
        inbox.tell_once(
            workspace_id=connection.workspace_id,
            topic=topic,
            message=f"“{connection}” does not hear all of its chats. {warning}",
            link=f"/app/settings/connections/{connection.pk}",
        )
    else:
        inbox.settle(workspace_id=connection.workspace_id, topic=topic)
