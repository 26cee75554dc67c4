"""Each is sent inside the transaction that makes the change, so a receiver commits with it."""

from django.dispatch import Signal

run_ended = Signal()
"""With `run`, exactly once for each run."""

run_waiting_changed = Signal()
"""With `run`, when it is parked and when it goes on."""

approval_requested = Signal()
"""With `approval`."""
