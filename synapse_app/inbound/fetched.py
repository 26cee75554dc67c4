from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from synapse_app import wire


@dataclass(frozen=True)
class Fetched:
    """What one fetch from a polled source gave."""

    cursor: dict[str, Any]
    events: Sequence[wire.Event] = ()
    pause: float | None = 0
    """The seconds until the next fetch. None waits to be woken."""
    passed_over: Sequence[wire.Event] = ()
    """From before navi began to look. They count as seen, and make no delivery."""
