"""A lane is a share of a worker's threads. Work in one lane never waits for a slot in another."""

from enum import Enum


class Lane(Enum):
    MODEL = "model"
    """Work that may call a model."""
    QUICK = "quick"
    """Work that only uses the database, and takes milliseconds."""
    OUTBOUND = "outbound"
    """One request to another service, with a deadline."""
    LONG_POLL = "long_poll"
    """A request that waits for news."""
    BACKGROUND = "background"
    """Slow work that no event waits for."""


def slots(concurrency: int) -> dict[Lane, int]:
    """How many jobs a worker runs at once in each lane. A thread starts only when it is needed."""
    return {
        Lane.MODEL: concurrency,
        Lane.QUICK: 2,
        Lane.OUTBOUND: 8,
        Lane.LONG_POLL: 100,
        Lane.BACKGROUND: 2,
    }
