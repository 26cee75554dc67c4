"""Gives each feed connection a target and a poller, which starts from what the feed holds now."""

import time
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models.signals import post_save, pre_save
from django.dispatch import receiver
from django.utils import timezone

from agents.drivers.configs import Feed
from agents.tools import ToolError
from sessions_app import locks
from sessions_app.models import Connection
from sessions_app.queue.leases import revoked
from sessions_app.queue.wakeups import wake
from synapse_app import wire
from synapse_app.inbound import feeds, intake
from synapse_app.models.targets import Poller
from synapse_app.targets import targets

START_AT_LATEST = timedelta(seconds=60)


@receiver(pre_save, sender=Connection)
def notice_change(instance: Connection, **kwargs: Any) -> None:
    stored = Connection.objects.filter(pk=instance.pk, kind=Connection.Kind.FEED).first()
    if stored is None or stored.config == instance.config:
        return
    pollers = Poller.objects.filter(target__connection=instance)
    if _config(stored).url != _config(instance).url:
        start = _start()
        pollers.update(problem="", cursor=start["cursor"], **revoked(due_at=start["due_at"]))
        transaction.on_commit(lambda: _take_first_look(instance))
    else:
        pollers.filter(holder="").update(due_at=timezone.now())


@receiver(post_save, sender=Connection)
def watch(instance: Connection, raw: bool, **kwargs: Any) -> None:
    if raw or instance.kind != Connection.Kind.FEED:
        return
    target = targets.polled_through(instance, scheme=wire.Feed.name)
    _, is_new = Poller.objects.get_or_create(
        workspace=instance.workspace, target=target, defaults=_start()
    )
    if is_new:
        transaction.on_commit(lambda: _take_first_look(instance))


def _start() -> dict[str, Any]:
    cursor = asdict(feeds.Position(time.time()))
    return {"cursor": cursor, "due_at": timezone.now() + START_AT_LATEST}


def _take_first_look(connection: Connection) -> None:
    """Before the owner is answered, so that whatever is published after that is an event."""
    poller = Poller.objects.filter(target__connection=connection).first()
    if not (poller and poller.target):
        return
    unclaimed = Poller.objects.filter(pk=poller.pk, epoch=poller.epoch, holder="")
    try:
        fetched = feeds.fetch(poller.target, _config(connection), poller.cursor)
    except ToolError as error:
        pause = timedelta(seconds=getattr(error, "retry_after", 0))
        unclaimed.update(problem=str(error), due_at=timezone.now() + pause)
    else:
        now = timezone.now()
        due_at = now + timedelta(seconds=fetched.pause or 0)
        with locks.writing():
            if unclaimed.update(cursor=fetched.cursor, worked_at=now, due_at=due_at):
                seen = [*fetched.passed_over, *fetched.events]
                intake.pass_over(target=poller.target, events=seen)
    wake(Poller)


def _config(connection: Connection) -> Feed:
    return Feed.model_validate_json(connection.config)
