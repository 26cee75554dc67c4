"""Tells workers that a row is due. A wake-up is only a hint, and nobody ever waits for one."""

import threading
import time
from functools import cache, partial
from queue import SimpleQueue

import structlog
from celery import current_app
from django.apps import apps
from django.conf import settings
from django.db import transaction

from sessions_app.models import Job
from sessions_app.queue import local

log = structlog.get_logger()

COMMAND = "wake"
"""A Celery remote control command, since those reach every worker and need no slot."""
COALESCE_SECONDS = 0.05
PAUSE_AFTER_FAILURE = 2


def wake(model: type[Job]) -> None:
    transaction.on_commit(partial(_wake_now, model))


def on_broadcast(labels: list[str]) -> None:
    log.debug("worker.woken", queues=labels)
    if local.worker:
        for label in labels:
            local.worker.nudge(apps.get_model(label))


def _wake_now(model: type[Job]) -> None:
    if local.worker:
        local.worker.nudge(model)
    elif settings.REDIS_URL:
        _outgoing().put(model._meta.label)


@cache
def _outgoing() -> SimpleQueue[str]:
    labels: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_publish_forever, args=[labels], daemon=True).start()
    return labels


def _publish_forever(labels: SimpleQueue[str]) -> None:
    while True:
        batch = {labels.get()}
        while not labels.empty():
            batch.add(labels.get())
        try:
            current_app.control.broadcast(COMMAND, {"labels": sorted(batch)})
        except Exception as error:
            log.warning("worker.wake_failed", error=type(error).__name__)
            time.sleep(PAUSE_AFTER_FAILURE)
        time.sleep(COALESCE_SECONDS)
