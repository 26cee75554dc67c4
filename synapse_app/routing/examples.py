"""Teaching pins, as the dispatcher sees them: an event in short, and the right answer to it."""

import json
from collections.abc import Sequence
from itertools import accumulate, takewhile
from typing import Any

from django.db.models import F, QuerySet

from agents.messages import Message
from agents.prompt import prompts
from agents.prompt.window import estimate_prompt
from sessions_app import prepared
from sessions_app.models import Workspace
from synapse_app.models import Delivery, Pin
from synapse_app.routing import content, origins, similarity
from synapse_app.routing.decision import SKIP

TOKEN_BUDGET = 2400
SHARE_OF_WINDOW = 0.3
SHOWN_LENGTH = 400


def teaching_pins(workspace: Workspace) -> list[Pin]:
    """Oldest first. Only a rule can notify, so such a pin has nothing to teach."""
    found = _filled_in(_teaching(workspace.pk))
    for pin in found:
        pin.workspace = workspace
        if not pin.sources:
            # A migration cannot ask the schemes, so a stored pin learns them at its first use.
            pin.sources = origins.known(pin.event).sources
            Pin.objects.filter(pk=pin.pk).update(sources=pin.sources)
    return found


def with_profiles(pins: QuerySet[Pin]) -> list[Pin]:
    """For reading only. A pin that accepts any profile gets the one that handled its event."""
    return _filled_in([*_with_handler(pins)])


@prepared.query
def _teaching(workspace_id: int) -> QuerySet[Pin]:
    pins = Pin.objects.of(workspace_id).filter(teaches=True).exclude(action=Pin.Action.NOTIFY)
    return _with_handler(pins.defer("envelope_json").order_by("id"))


def _with_handler(pins: QuerySet[Pin]) -> QuerySet[Pin]:
    return pins.annotate(handled_by=F("delivery__profile_id"))


def _filled_in(pins: list[Any]) -> list[Pin]:
    for pin in pins:
        if pin.action == Pin.Action.REACT:
            pin.profile_id = pin.profile_id or pin.handled_by or ""
    return pins


def choose(event: Delivery, pins: Sequence[Pin], *, window: int) -> list[Pin]:
    """The pins that fit, the most similar first.

    The nearest one with the other verdict is second, or many alike could crowd it out.
    """
    ranked = [each.pin for each in similarity.neighbours(event, pins)]
    if other := next((i for i, pin in enumerate(ranked) if pin.action != ranked[0].action), 0):
        ranked.insert(1, ranked.pop(other))
    tokens = accumulate(estimate_prompt(turns(pin)) for pin in ranked)
    budget = min(TOKEN_BUDGET, window * SHARE_OF_WINDOW)
    # The closest may be shown twice.
    budget -= estimate_prompt(turns(ranked[0])) if ranked else 0
    return ranked[: sum(1 for _ in takewhile(lambda total: total <= budget, tokens))]


def in_order(event: Delivery, pins: Sequence[Pin], chosen: Sequence[Pin]) -> list[Pin]:
    """The chosen pins in their own order, which a provider can cache from one event to the next.

    A small model answers as the last example did, so the closest comes once more at the end.
    """
    shown = [pin for pin in pins if any(pin is each for each in chosen)]
    if shown and shown[-1] is not chosen[0] and chosen[0].event_type == event.event_type:
        shown.append(chosen[0])
    return shown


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


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
