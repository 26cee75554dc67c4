"""Notes on a run or a delivery that its model is silent or has failed, for the pages to show."""

import time
from dataclasses import asdict, replace
from typing import Any, Self

from django.utils import timezone

from agents.llm import Model, ModelError
from sessions_app.live import stream
from sessions_app.models import Run
from sessions_app.models.tries import ModelTry
from sessions_app.queue.leases import Lease

SLOW_SECONDS = 5.0
MOST_KEPT = 20


class TryRecorder:
    """Surrounds one call. One that is answered promptly costs no write."""

    def __init__(self, lease: Lease[Any], model: Model) -> None:
        self._lease = lease
        self._failed: list[ModelTry] = lease.job.failed_tries
        number = self._failed[-1].number + 1 if self._failed else 1
        self._try = ModelTry(number, model.name, timezone.now().isoformat(), model.timeout)
        self._began = self._noted = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ModelError):
            seconds = time.monotonic() - self._began
            self._write(replace(self._try, seconds=seconds, error=str(error)))
        elif self._lease.job.slow_try:
            self._lease.stage(model_tries=self._with())

    def note_silence(self) -> None:
        """Each write also finds out if the run was stopped, which then frees the worker."""
        if time.monotonic() - self._noted >= SLOW_SECONDS:
            self._noted = time.monotonic()
            self._write(self._try)

    def note_text(self) -> None:
        self._noted = time.monotonic()
        if self._lease.job.slow_try:
            self._write()

    def _with(self, *latest: ModelTry) -> list[dict[str, Any]] | None:
        return [asdict(each) for each in [*self._failed, *latest][-MOST_KEPT:]] or None

    def _write(self, *latest: ModelTry) -> None:
        job, tries = self._lease.job, self._with(*latest)
        is_news = tries != job.model_tries
        self._lease.write(model_tries=tries)
        stream.changed(job.workspace_id, "deliveries")
        if is_news and isinstance(job, Run):
            stream.to_session(job, "session_sync")
