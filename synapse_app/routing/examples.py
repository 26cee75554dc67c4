"""Teaching pins, as the dispatcher sees them: an event in short, and the right answer to it."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, takewhile
from typing import Any

from agents.messages import Message
from agents.prompt import prompts
from agents.prompt.window import estimate_prompt
from sessions_app.models import Workspace
from synapse_app.models import Delivery, Pin
from synapse_app.routing import content, origins
from synapse_app.routing.decision import SKIP

TOKEN_BUDGET = 2400
SHARE_OF_WINDOW = 0.3
GIST_LENGTH = 1000
"""What is kept of a pinned event to compare others with."""
SHOWN_LENGTH = 400

_TYPE_WEIGHT = 3


def teaching_pins(workspace: Workspace) -> list[Pin]:
    """Oldest first. Only a rule can notify, so such a pin has nothing to teach."""
    pins = workspace.pins.filter(teaches=True).exclude(action=Pin.Action.NOTIFY)
    found = list(pins.defer("envelope_json").order_by("id"))
    for pin in found:
        if not pin.sources:
            # A migration cannot ask the schemes, so a stored pin learns them at its first use.
            pin.sources = origins.known(pin.event).sources
            Pin.objects.filter(pk=pin.pk).update(sources=pin.sources)
    return found


def gist_of(event: Delivery) -> str:
    return _dump(content.gist(event.envelope, GIST_LENGTH))


def choose(event: Delivery, pins: Sequence[Pin], *, window: int) -> list[Pin]:
    """The pins that fit, the most similar first."""
    ranked = _by_similarity(event, pins)
    tokens = accumulate(estimate_prompt(turns(pin)) for pin in ranked)
    budget = min(TOKEN_BUDGET, window * SHARE_OF_WINDOW)
    return ranked[: sum(1 for _ in takewhile(lambda total: total <= budget, tokens))]


def hint(event: Delivery, closest: Pin) -> str:
    """A small model does not find the closest example by itself. One of another type misleads."""
    choice = _answer(closest).get("profile_id")
    if not choice or closest.event_type != event.event_type:
        return ""
    return f'The user routed the most similar event as "{choice}".'


def turns(pin: Pin) -> list[Message]:
    shown = prompts.event_frame(_dump(content.gist(json.loads(pin.gist), SHOWN_LENGTH)))
    return [
        Message("user", shown),
        Message("assistant", json.dumps(_answer(pin), ensure_ascii=False)),
    ]


def key_of(pin: Pin) -> str:
    return "" if pin.stands_alone else pin.session_key or pin.natural_key


def _answer(pin: Pin) -> dict[str, Any]:
    if pin.action == Pin.Action.SKIP:
        return {"profile_id": SKIP, "session_key": None}
    profile = {"profile_id": pin.profile_id} if pin.profile_id else {}
    return profile | {"session_key": key_of(pin) or None}


def _by_similarity(event: Delivery, pins: Sequence[Pin]) -> list[Pin]:
    """By the cosine of TF-IDF vectors. The event's own pin wins, and a newer one wins a tie."""
    if not pins:
        return []
    own, *others = (_terms(gist) for gist in [gist_of(event), *(pin.gist for pin in pins)])
    spread = Counter(term for terms in others for term in terms)

    def weights(terms: dict[str, int]) -> dict[str, float]:
        return {t: n * math.log(1 + len(pins) / spread[t]) for t, n in terms.items() if spread[t]}

    wanted = weights(own)

    def closeness(index: int) -> tuple[bool, float, int]:
        vector = weights(others[index])
        shared = sum(weight * wanted.get(term, 0) for term, weight in vector.items())
        is_own = bool(event.pk) and pins[index].delivery_id == event.pk
        return is_own, shared / (math.hypot(*vector.values()) or 1), index

    return [pins[index] for index in sorted(range(len(pins)), key=closeness, reverse=True)]


def _terms(gist: str) -> dict[str, int]:
    """The event's type, its fields' names, and each word of a value with its field's name."""
    terms: dict[str, int] = {}
    for path, value in content.values_of(json.loads(gist)):
        field = str(path[-1])
        terms[field] = 1
        terms |= {f"{field}={word}": 1 for word in content.words(str(value))}
        if path == ("event_type",):
            terms[f"type {value}"] = _TYPE_WEIGHT
    return terms


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
