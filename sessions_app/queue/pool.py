"""Starts tasks on this process's Celery pool without passing through the broker.

Neither of Celery's usual calls would do. `apply_async` goes through the broker, so reactions would
stop while Redis is down, and any worker might get a task for which this one keeps a slot. `apply`
runs it unseen by `celery inspect` and Flower. So a task gets the `Request` that Celery would make
of a message. That class may change in a minor version, and pyproject.toml allows only one.
"""

import threading
import time
from contextlib import suppress
from queue import Full, Queue
from typing import Any

import structlog
from celery import Task, uuid
from celery.worker import WorkController
from celery.worker.request import Request
from kombu import Message

log = structlog.get_logger()

MOST_UNSENT_EVENTS = 1000


class Pool:
    def __init__(self, controller: WorkController) -> None:
        self._controller = controller
        self._events = EventRelay(controller)

    def start_task(self, task: Task, *args: int) -> None:
        request = Request(
            Message(headers={"id": uuid(), "task": task.name, "argsrepr": repr(args)}),
            body=(args, {}, {}),
            decoded=True,
            app=self._controller.app,
            hostname=self._controller.hostname,
            eventer=self._events,
        )
        request.send_event("task-received", name=task.name, args=request.argsrepr, kwargs="{}")
        request.execute_using_pool(self._controller.pool)


class EventRelay:
    """Sends Celery's monitoring events from one thread, so that no task waits for the broker."""

    def __init__(self, controller: WorkController) -> None:
        self._controller = controller
        self._unsent: Queue[dict[str, Any]] = Queue(MOST_UNSENT_EVENTS)
        threading.Thread(target=self._send_forever, name="task-events", daemon=True).start()

    @property
    def enabled(self) -> bool:
        """After `-E`, or once a monitor such as Flower has asked for events."""
        dispatcher = self._controller.consumer.event_dispatcher
        return bool(dispatcher) and (not dispatcher.groups or "task" in dispatcher.groups)

    def send(self, type: str, **fields: Any) -> None:
        with suppress(Full):
            self._unsent.put_nowait({"type": type, "timestamp": time.time(), **fields})

    def _send_forever(self) -> None:
        while True:
            event = self._unsent.get()
            try:
                dispatcher = self._controller.consumer.event_dispatcher
                dispatcher.publish(
                    fields=event, type=event.pop("type"), producer=dispatcher.producer
                )
            except Exception as error:
                log.debug("worker.task_event_dropped", error=type(error).__name__)
