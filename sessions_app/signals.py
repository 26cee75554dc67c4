"""Each is sent inside the transaction that makes the change, so a receiver commits with it."""

from typing import Any

import structlog
from django.db import InterfaceError, InternalError, OperationalError, transaction
from django.dispatch import Signal

log = structlog.get_logger()


class IsolatingSignal(Signal):
    def send_isolated(self, sender: type, **named: Any) -> None:
        """Call each receiver in a savepoint. One that raises is undone and logged; the rest run."""
        receivers, _ = self._live_receivers(sender)
        for receiver in receivers:
            try:
                with transaction.atomic():
                    receiver(signal=self, sender=sender, **named)
            except (OperationalError, InterfaceError, InternalError):
                raise  # The database is in trouble, so the whole change is tried again later.
            except Exception:
                log.exception("signal.receiver_failed", receiver=repr(receiver))


run_ended = IsolatingSignal()
"""With `run`. It commits exactly once for each run. A receiver that raises fails the run."""

run_waiting_changed = Signal()
"""With `run`, when it is parked and when it goes on."""

approval_requested = Signal()
"""With `approval`."""

question_asked = Signal()
"""With `notification`, whose buttons wait for an answer."""

copy_failed = Signal()
"""With `copy`, a message in the outbox that has been given up, or must wait for its service."""

accounts_changed = Signal()
"""With `people`, the ids of accounts whose name, role, time zone or activity may have changed."""
