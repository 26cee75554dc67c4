"""Checks a skip of the dispatcher's against the teaching pins.

The pins never overrule the model. They only decide whether a person is asked to look.
"""

from collections.abc import Sequence

from synapse_app.models import Delivery, Doubt, Pin
from synapse_app.routing import similarity

CLEAR_LEAD = 0.05
"""By how much a pin that says skip must be the nearer one. A lost event costs more than a tap."""


def on_skipping(event: Delivery, pins: Sequence[Pin]) -> Doubt | None:
    """A wanted pin of the event's type contests it, unless a skipped one is clearly nearer."""
    if all(pin.event_type != event.event_type for pin in pins):
        return Doubt.UNPINNED
    if not any(_is_wanted_like(pin, event) for pin in pins):
        return None
    near = similarity.neighbours(event, pins)
    wanted = max(each.closeness for each in near if _is_wanted_like(each.pin, event))
    skipped = (each.closeness for each in near if each.pin.action == Pin.Action.SKIP)
    return None if any(each - wanted >= CLEAR_LEAD for each in skipped) else Doubt.CONTESTED


def _is_wanted_like(pin: Pin, event: Delivery) -> bool:
    return pin.action != Pin.Action.SKIP and pin.event_type == event.event_type
