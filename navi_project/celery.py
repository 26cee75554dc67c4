"""The Celery app, as `celery -A navi_project` finds it."""

import os
from functools import cached_property
from typing import Any

import django
from celery import Celery
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "navi_project.settings")


class NaviCelery(Celery):
    @cached_property
    def Worker(self) -> Any:
        django.setup()
        return self.subclass_with_self("navi_project.server.celery_worker:SeparateWorker")


# Celery's Django fix-up closes the database connection around each task, which SQLite pays for.
app = NaviCelery("navi", broker=settings.BROKER_URL, fixups=[])
app.set_default()
app.conf.update(
    task_default_queue="navi",
    task_ignore_result=True,
    # A publisher gives up at once, since workers look for due rows anyway. A worker never does.
    task_publish_retry=False,
    broker_transport_options={"max_retries": 0, "socket_timeout": 2, "socket_connect_timeout": 2},
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_channel_error_retry=True,
    control_exchange="navi",
)
