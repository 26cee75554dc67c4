"""How near an event is to each teaching pin, by their words. No model is asked."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from synapse_app.models import Delivery, Pin
from synapse_app.routing import content

GIST_LENGTH = 1000
"""What is kept of a pinned event to compare others with."""

_TYPE_WEIGHT = 3

Terms = dict[str, float]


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
    rarity, vectors = _index(tuple(pin.gist for pin in pins))
    own = _vector(_terms(gist_of(event)), rarity)
    found = [
        Neighbour(pin, sum(weight * own.get(term, 0) for term, weight in vector.items()))
        for pin, vector in zip(pins, vectors, strict=True)
    ]
    found.reverse()
    return sorted(
        found,
        key=lambda each: (bool(event.pk) and each.pin.delivery_id == event.pk, each.closeness),
        reverse=True,
    )


@lru_cache(maxsize=8)
def _index(gists: tuple[str, ...]) -> tuple[Terms, list[Terms]]:
    """How rare each term is, and each gist's vector. Pins seldom change between events."""
    of_pins = [*map(_terms, gists)]
    spread = Counter(term for terms in of_pins for term in terms)
    rarity = {term: math.log(1 + len(gists) / count) for term, count in spread.items()}
    return rarity, [_vector(terms, rarity) for terms in of_pins]


def _vector(terms: Terms, rarity: Terms) -> Terms:
    known = {term: weight * rarity[term] for term, weight in terms.items() if term in rarity}
    length = math.hypot(*known.values())
    return {term: weight / length for term, weight in known.items()}


def _terms(gist: str) -> Terms:
    """The event's type, its fields' names, and each word of a value with its field's name.

    Every value weighs the same, so that a long text does not drown `env: staging`.
    """
    terms: Terms = {}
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
