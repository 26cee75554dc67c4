"""Celery carries one task, the wake-up, to every worker of a cluster."""

import time

from celery import Celery
from django.conf import settings
from kombu.common import Broadcast

EVERY_WORKER = Broadcast("navi.wake")

app = Celery("navi", broker=settings.BROKER_URL, fixups=[])
app.set_default()
app.conf.update(
    imports=["sessions_app.queue.wakeups"],
    task_queues=[EVERY_WORKER],
    task_default_queue="navi.wake",
    # Celery leaves a broadcast undeclared when it publishes. kombu would then take the exchange
    # for a direct one, and push the message onto a Redis list that nobody reads.
    task_routes={"navi.wake": {"queue": "navi.wake", "declare": [EVERY_WORKER.exchange]}},
    task_ignore_result=True,
    # A publisher gives up at once, since workers look for due rows anyway. A worker never does.
    task_publish_retry=False,
    broker_transport_options={"max_retries": 0, "socket_timeout": 2, "socket_connect_timeout": 2},
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)


def consume_forever(name: str) -> None:
    """Celery reconnects by itself, but gives up on an error such as Redis running out of memory."""
    while True:
        app.WorkController(
            hostname=name,
            pool_cls="solo",
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        ).start()
        time.sleep(5)
