"""The Celery worker of both shapes: a pool of threads, and a broker that it can do without."""

import logging
import os
import signal
import sys
import threading
import time
from typing import Any, NoReturn

import structlog
from celery.worker import WorkController
from celery.worker.control import control_command
from django.conf import settings
from django.core.management import CommandError

from navi_project.celery import app
from navi_project.server import process
from navi_project.server.startup import prepare_database
from sessions_app.queue import wakeups
from sessions_app.queue.pool import Pool
from sessions_app.queue.worker import Worker, threads_needed

log = structlog.get_logger()

RECONNECT_SECONDS = 5


@control_command(name=wakeups.COMMAND, visible=False)
def wake(state: Any, labels: list[str]) -> None:
    wakeups.on_broadcast(labels)


class EmbeddedWorker(WorkController):
    """`start` returns at once. `concurrency` counts reactions; other work has threads besides."""

    app = app

    def __init__(
        self, hostname: str | None = None, concurrency: Any = None, **options: Any
    ) -> None:
        reactions = int(concurrency) if str(concurrency).isdecimal() else 0
        reactions = reactions or settings.NAVI_CONCURRENCY
        ours = {"pool": "threads", "without_gossip": True, "without_mingle": True}
        super().__init__(
            # Celery's default name is the same for all of a host's workers.
            hostname=hostname if hostname and not hostname.startswith("celery@") else _node_name(),
            concurrency=threads_needed(reactions),
            **options | ours | {"without_heartbeat": not settings.REDIS_URL},
        )
        self.scheduler = Worker(reactions, Pool(self))

    def start(self) -> None:
        self.pool.start()
        self.scheduler.start()
        # In a thread of its own, so that a frozen broker holds up neither the work nor the exit.
        threading.Thread(target=self._consume_forever, name="broker", daemon=True).start()

    def exit(self) -> NoReturn:
        """Hand the work back and end the process, which would otherwise wait for model calls."""
        self.scheduler.stop()
        if self.pidlock:
            self.pidlock.release()
        logging.shutdown()
        sys.stdout.flush()
        os._exit(0)

    def _consume_forever(self) -> None:
        while True:
            try:
                self.blueprint.start(self)
            except (Exception, SystemExit) as error:
                log.warning("worker.broker_failed", error=type(error).__name__)
                self.consumer.blueprint.restart(self.consumer)
            time.sleep(RECONNECT_SECONDS)


class SeparateWorker(EmbeddedWorker):
    """A cluster's worker. `start` runs until the process is told to stop."""

    def __init__(self, **options: Any) -> None:
        if not settings.REDIS_URL:
            sys.exit(
                "A separate worker needs DATABASE_URL and REDIS_URL. Without them, "
                "`serve` runs the worker itself."
            )
        process.tune()
        try:
            prepare_database()
        except CommandError as error:
            sys.exit(str(error))
        super().__init__(**options)

    def start(self) -> NoReturn:
        stopping = threading.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopping.set())
        super().start()
        stopping.wait()
        self.exit()


def _node_name() -> str:
    return f"navi-{os.getpid()}@{os.uname().nodename}"
