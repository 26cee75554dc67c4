"""How near an event is to each teaching pin, by their words. No model is asked."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from synapse_app.models import Delivery, Pin
from synapse_app.routing import content

GIST_LENGTH = 1000
"""What is kept of a pinned event to compare others with."""

_TYPE_WEIGHT = 3


class Neighbour(NamedTuple):
    pin: Pin
    closeness: float
    """From 0 for nothing in common to 1."""


def gist_of(event: Delivery) -> str:
    gist = content.gist(event.envelope, GIST_LENGTH)
    return json.dumps(gist, ensure_ascii=False, separators=(",", ":"))


def neighbours(event: Delivery, pins: Sequence[Pin]) -> list[Neighbour]:
    """The nearest first, by the cosine of TF-IDF vectors.

    The event's own pin comes before any other, and the later of two pins wins a tie.
    """
    if not pins:
        return []
    of_pins = [_terms(pin.gist) for pin in pins]
    spread = Counter(term for terms in of_pins for term in terms)

    def vector(terms: dict[str, float]) -> dict[str, float]:
        known = {t: n * math.log(1 + len(pins) / spread[t]) for t, n in terms.items() if spread[t]}
        length = math.hypot(*known.values())
        return {term: weight / length for term, weight in known.items()}

    own = vector(_terms(gist_of(event)))
    found = [
        Neighbour(pin, sum(weight * own.get(term, 0) for term, weight in vector(terms).items()))
        for pin, terms in zip(pins, of_pins, strict=True)
    ]
    found.reverse()
    return sorted(
        found,
        key=lambda each: (bool(event.pk) and each.pin.delivery_id == event.pk, each.closeness),
        reverse=True,
    )


def _terms(gist: str) -> dict[str, float]:
    """The event's type, its fields' names, and each word of a value with its field's name.

    Every value weighs the same, so that a long text does not drown `env: staging`.
    """
    terms: dict[str, float] = {}
    for path, value in content.values_of(json.loads(gist)):
        field, words = str(path[-1]), _telling_words(str(path[-1]), value)
        terms[field] = 1
        terms |= {f"{field}={word}": len(words) ** -0.5 for word in words}
        if path == ("event_type",):
            terms[f"type {value}"] = _TYPE_WEIGHT
    return terms


def _telling_words(field: str, value: Any) -> list[str]:
    """A number counts as a whole value, such as a rating. In a text or an id it is chance."""
    words = content.words(str(value))
    if len(words) == 1 and not field.endswith(("id", "number")):
        return words
    return [word for word in words if not any(map(str.isdigit, word))]
