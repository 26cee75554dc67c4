"""Passes a reply on to those who watch while the model is still writing it."""

import time

from sessions_app.live import stream
from sessions_app.models import Run
from sessions_app.queue.leases import Lease

BATCH_SECONDS = 0.1
# Each batch is a commit, so there are fewer while nobody is known to be reading.
UNWATCHED_BATCH_SECONDS = 0.5


class Draft:
    """Each batch is stored before it is sent, so a client that comes late can catch up."""

    def __init__(self, lease: Lease[Run], *, is_watched: bool) -> None:
        self._lease = lease
        self._text = ""
        self._sent = 0
        self._pause = BATCH_SECONDS if is_watched else UNWATCHED_BATCH_SECONDS
        self._next_batch = 0.0 if is_watched else time.monotonic() + self._pause

    def add(self, text: str) -> None:
        self._text += text
        if time.monotonic() >= self._next_batch:
            self.flush()

    def flush(self) -> None:
        if len(self._text) > self._sent:
            self._lease.write(draft=self._text)
            self._send(self._text)
            self._next_batch = time.monotonic() + self._pause

    def finish(self, reply: str) -> None:
        """Send what is left of the reply, which is all of it if it was not streamed."""
        self._send(reply)

    def discard(self) -> None:
        """The call failed, and another may write the reply afresh."""
        run = self._lease.job
        if run.draft:
            self._lease.write(draft="")
            stream.to_session(run, "session_sync")

    def _send(self, text: str) -> None:
        run, news = self._lease.job, text[self._sent :]
        if news:
            stream.to_session(run, "text_delta", text=news, step=run.model_calls, offset=self._sent)
        self._sent = len(text)
