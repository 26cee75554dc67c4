"""Pinning the right routing of an event."""

from collections import Counter
from typing import Any

from django.db import transaction

from agents.text import storable
from sessions_app import locks
from sessions_app.conversations import conversations
from sessions_app.errors import Refusal
from sessions_app.live import stream
from sessions_app.models import User, Workspace
from sessions_app.providers import catalogue
from sessions_app.workspaces import audit
from synapse_app import replay
from synapse_app.models import Delivery, Pin
from synapse_app.reactions import gate
from synapse_app.reviews import marks
from synapse_app.routing import origins, similarity
from synapse_app.routing.rules import LONGEST_KEY

MAX_PINS = 200
EXPECTATION = ("action", "profile_id", "session_key", "stands_alone")
FIELDS = (*EXPECTATION, "teaches")


def pin(
    *,
    delivery: Delivery,
    action: str,
    profile_id: str = "",
    session_key: str = "",
    stands_alone: bool = False,
    teaches: bool = True,
    from_review: bool = False,
    by: User | None = None,
) -> Pin:
    """An event has one pin, so pinning it again corrects that pin. It may be an unsaved copy.

    The answer to a review is never refused for want of room.
    """
    workspace = delivery.workspace
    if delivery.pk and (objection := gate.objection_to_event(delivery)):
        raise Refusal(f"This event is never routed. {objection.reason.label}.", code="not_routable")
    fields = _checked(workspace, action, profile_id, session_key, stands_alone) | {
        "teaches": teaches,
        "gist": similarity.gist_of(delivery) if teaches else "",
        "target_id": delivery.target_id,
        "event_id": delivery.event_id,
        "event_type": delivery.event_type,
        "received_at": delivery.created_at,
        "natural_key": delivery.natural_key,
        "sources": origins.known(delivery).sources,
        "envelope_json": delivery.envelope_json,
    }
    with locks.named(workspace.pk, "pins"):
        earlier = workspace.pins.filter(delivery=delivery).first() if delivery.pk else None
        if earlier is None and workspace.pins.count() >= MAX_PINS:
            if not from_review:
                raise Refusal(f"There can be at most {MAX_PINS} pins.", code="too_many_pins")
            _make_room(workspace)
        stream.changed(workspace.pk, "backtests")
        fields["delivery_id"] = delivery.pk
        fields["from_review"] = from_review and (earlier is None or earlier.from_review)
        if earlier:
            pinned = workspace.pins.update_or_create(pk=earlier.pk, defaults=fields)[0]
        else:
            pinned = workspace.pins.create(**fields)
        if earlier is None:
            _record(pinned, "pin.created")
        elif changed := audit.differing(pinned, audit.values_of(earlier, FIELDS)):
            _record(pinned, "pin.changed", fields=changed)
        marks.settle(pinned, by=by)
    return pinned


def _make_room(workspace: Workspace) -> None:
    """Remove earlier answers: the oldest of the kind that has the most pins, which teaches least.

    A pin made by hand stays, and so does one whose replay still needs it. With no others to
    remove, the list is over its limit until a later answer.
    """
    kinds = Counter(workspace.pins.values_list("event_type", "action"))
    answers = workspace.pins.filter(from_review=True).exclude(
        delivery__status__in=Delivery.UNFINISHED
    )
    spare = [*answers.defer("envelope_json", "gist").order_by("id")]
    while spare and kinds.total() >= MAX_PINS:
        oldest = max(spare, key=lambda each: kinds[each.event_type, each.action])
        spare.remove(oldest)
        kinds[oldest.event_type, oldest.action] -= 1
        unpin(pin=oldest)


def pin_and_replay(
    *, delivery: Delivery, by: User | None = None, confirm: bool = False, **fields: Any
) -> Pin:
    """Correct an event's routing and route it anew. If the replay is refused, nothing is pinned."""
    with conversations.enter(workspace_id=delivery.workspace_id, key=delivery.conversation_key):
        corrected = pin(delivery=delivery, by=by, **fields)
        replay.replay(delivery=delivery, from_start=True, confirm=confirm, by=by)
    return corrected


@transaction.atomic
def update(*, pin: Pin, **changes: Any) -> Pin:
    """Change some of its FIELDS. The event itself may have been pruned."""
    before = audit.values_of(pin, FIELDS)
    wanted = before | changes
    teaches = wanted.pop("teaches")
    gist = similarity.gist_of(pin.event) if teaches else ""
    Pin.objects.filter(pk=pin.pk).update(
        teaches=teaches, gist=gist, from_review=False, **_checked(pin.workspace, **wanted)
    )
    stream.changed(pin.workspace_id, "backtests")
    pin.refresh_from_db()
    if fields := audit.differing(pin, before):
        _record(pin, "pin.changed", fields=fields)
    marks.settle(pin)
    return pin


def _checked(
    workspace: Workspace, action: str, profile_id: str, session_key: str, stands_alone: bool
) -> dict[str, Any]:
    if action != Pin.Action.REACT:
        profile_id, session_key, stands_alone = "", "", False
    session_key = conversations.fold(storable(session_key))
    if len(session_key) > LONGEST_KEY:
        raise Refusal(f"The limit is {LONGEST_KEY} characters.", field="session_key")
    if session_key and stands_alone:
        raise Refusal("An event that stands alone has no conversation.", field="session_key")
    return {
        "action": action,
        "profile_id": catalogue.require(workspace, profile_id).id if profile_id.strip() else "",
        "session_key": session_key,
        "stands_alone": stands_alone,
    }


@transaction.atomic
def unpin(*, pin: Pin) -> None:
    _record(pin, "pin.deleted")
    pin.delete()
    stream.changed(pin.workspace_id, "backtests")


def _record(pin: Pin, action: str, **details: Any) -> None:
    audit.record(pin.workspace_id, action, f"pin {pin.pk}", event=pin.delivery_id, **details)
