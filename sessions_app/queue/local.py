"""The worker that runs in this process, for the modules that it imports and so cannot import it."""

import threading
from typing import Any, Protocol

from celery import Task

from sessions_app.models import Job
from sessions_app.queue.leases import Queue


class LocalWorker(Protocol):
    ready: threading.Event

    def nudge(self, model: type[Job]) -> None: ...

    def work_on(self, queue: Queue[Any], pk: int | None) -> str: ...

    def chore_ended(self, chore: Task) -> None: ...

    def at_work_on(self, model: type[Job]) -> list[int]: ...

    def is_flooded(self) -> bool: ...


worker: LocalWorker | None = None
"""None in a command, and in a cluster's web process."""
