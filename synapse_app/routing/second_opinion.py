"""Checks a skip of the dispatcher's against the teaching pins.

The pins never overrule the model. They only decide whether a person is asked to look.
"""

from collections.abc import Sequence

from synapse_app.models import Delivery, Pin
from synapse_app.routing import similarity

CLEAR_LEAD = 0.05
"""By how much a pin that says skip must be the nearer one. A lost event costs more than a tap."""


def pin_against_skip(event: Delivery, pins: Sequence[Pin]) -> Pin | None:
    """The nearest wanted pin of the event's type, unless a skipped one is clearly nearer."""
    if not any(_is_wanted_like(pin, event) for pin in pins):
        return None
    near = similarity.neighbours(event, pins)
    wanted = next(each for each in near if _is_wanted_like(each.pin, event))
    skipped = (each.closeness for each in near if each.pin.action == Pin.Action.SKIP)
    return None if any(each - wanted.closeness >= CLEAR_LEAD for each in skipped) else wanted.pin


def is_unpinned(event: Delivery, pins: Sequence[Pin]) -> bool:
    return all(pin.event_type != event.event_type for pin in pins)


def _is_wanted_like(pin: Pin, event: Delivery) -> bool:
    return pin.action != Pin.Action.SKIP and pin.event_type == event.event_type
