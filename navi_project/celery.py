"""Celery carries one task, the wake-up, to every worker of a cluster."""

from celery import Celery
from django.conf import settings
from kombu.common import Broadcast

app = Celery("navi", broker=settings.REDIS_URL or "memory://", fixups=[])
app.set_default()
app.conf.update(
    imports=["sessions_app.work.wakeups"],
    task_queues=[Broadcast("navi.wake")],
    task_default_queue="navi.wake",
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
