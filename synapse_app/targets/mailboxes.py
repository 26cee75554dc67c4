"""Gives each IMAP connection a target and a poller, which starts from the folder's end."""

import time
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models.signals import post_save, pre_save
from django.dispatch import receiver
from django.utils import timezone

from agents.drivers import imap
from agents.drivers.configs import Mailbox
from agents.tools import ToolError
from sessions_app.connections import access_tokens
from sessions_app.models import Connection
from sessions_app.queue.leases import revoked
from sessions_app.queue.wakeups import wake
from synapse_app import wire
from synapse_app.models.targets import Poller
from synapse_app.targets import targets

START_AT_LATEST = timedelta(seconds=30)


@receiver(pre_save, sender=Connection)
def notice_other_folder(instance: Connection, **kwargs: Any) -> None:
    """Another account or folder has other UIDs, so it is read from the time of the last look.

    The server's name does not count: if it is another server, its UIDVALIDITY shows that.
    """
    stored = Connection.objects.filter(pk=instance.pk, kind=Connection.Kind.IMAP).first()
    if stored is None or _folder_of(stored) == _folder_of(instance):
        return
    for poller in Poller.objects.filter(target__connection=instance):
        since = poller.worked_at.timestamp() if poller.worked_at else poller.cursor["since"]
        Poller.objects.filter(pk=poller.pk).update(
            cursor=asdict(imap.Position(since)), **revoked(due_at=timezone.now())
        )


@receiver(post_save, sender=Connection)
def watch(instance: Connection, raw: bool, **kwargs: Any) -> None:
    if raw or instance.kind != Connection.Kind.IMAP:
        return
    target = targets.polled_through(instance, scheme=wire.Mail.name)
    start = {
        "cursor": asdict(imap.Position(time.time())),
        "due_at": timezone.now() + START_AT_LATEST,
    }
    poller, is_new = Poller.objects.get_or_create(
        workspace=instance.workspace, target=target, defaults=start
    )
    if is_new:
        transaction.on_commit(lambda: _start_at_end(poller, instance))


def _start_at_end(poller: Poller, connection: Connection) -> None:
    """If the server cannot be asked now, the poller goes by the time at which a mail came."""
    box, allow_private = (
        Mailbox.model_validate_json(connection.config),
        connection.workspace.is_admin,
    )
    with suppress(ToolError):
        end_of = partial(imap.end_of, allow_private=allow_private)
        poller.cursor = asdict(access_tokens.use(connection, box, end_of))
    Poller.objects.filter(pk=poller.pk, epoch=0).update(cursor=poller.cursor, due_at=timezone.now())
    wake(Poller)


def _folder_of(connection: Connection) -> tuple[str, str]:
    box = Mailbox.model_validate_json(connection.config)
    return box.username, box.folder
