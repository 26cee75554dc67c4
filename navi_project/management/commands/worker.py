import signal
import threading
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from navi_project.celery import consume_forever
from navi_project.startup import NaviCommand
from sessions_app.queue.worker import Worker


class Command(NaviCommand):
    help = "Run a worker. Any number may run."

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.REDIS_URL:
            raise CommandError(
                "A separate worker needs DATABASE_URL and REDIS_URL. Without them, "
                "`serve` runs the worker itself."
            )
        stopping = threading.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopping.set())
        worker = Worker(settings.NAVI_CONCURRENCY)
        worker.start()
        # In a thread of its own, so that a frozen broker holds up neither the work nor the exit.
        threading.Thread(target=consume_forever, args=[worker.name], daemon=True).start()
        stopping.wait()
        worker.stop()
