"""A person's answer to whether an event was wanted. It teaches the dispatcher, and mends a skip."""

from typing import Any

from sessions_app import locks
from sessions_app.conversations import conversations
from sessions_app.errors import Conflict
from sessions_app.models import Membership, Notification, User
from sessions_app.notifications.questions import Question
from sessions_app.providers import catalogue
from sessions_app.workspaces import audit
from synapse_app import replay
from synapse_app.backtests import pins
from synapse_app.models import Delivery, Doubt, Pin, Reason, Review, Rule, Status
from synapse_app.reactions import states
from synapse_app.reviews import marks
from synapse_app.routing import rules, similarity

UNHANDLED = (Status.SKIPPED, Status.DISCARDED)
TEACHES = "The dispatcher learns from it."


def answer(
    *,
    delivery: Delivery,
    wanted: bool,
    by: User,
    profile_id: str = "",
    confirm: bool = False,
    may_change: bool = False,
) -> str:
    """Pin the event, and replay it if it is wanted and was not handled. Says what was done.

    The same answer again changes nothing. The other one needs `may_change`, so that a stale page
    or button cannot undo an answer. Raises Refusal.
    """
    with (
        conversations.enter(workspace_id=delivery.workspace_id, key=delivery.conversation_key),
        locks.named(delivery.workspace_id, "pins"),  # Before the row's, as for any other pin.
    ):
        rows = Delivery.objects.defer("body").select_for_update(no_key=True)
        event = rows.get(pk=delivery.pk)
        earlier = Review.objects.filter(delivery=event, status=Review.Status.DONE).first()
        before = Pin.objects.defer("envelope_json").filter(delivery=event).first()
        profile_id = profile_id.strip().lower() if wanted else ""
        is_pinned_so = before and profile_id in ("", before.profile_id)
        replays = wanted and event.status in UNHANDLED
        is_done = earlier and (not replays or _was_replayed_since(earlier, event))
        if earlier and earlier.wanted == wanted and is_pinned_so and is_done:
            return _already(earlier)
        if earlier and earlier.wanted != wanted and not may_change:
            raise Conflict(f"{_already(earlier)} Correct it on its receipt.", code="answered")
        if not (earlier or event.has_ended):
            raise Conflict(f"The delivery is still {event.status}.", code="unfinished")
        if replays:
            _require_it_can_be_handled(event)
        review, _ = Review.objects.get_or_create(workspace_id=event.workspace_id, delivery=event)
        routing = _reaction(event, before, profile_id) if wanted else {"action": Pin.Action.SKIP}
        pins.pin(delivery=event, from_review=True, by=by, **routing)
        if replays:
            _replay_whole(event, confirm=confirm, by=by)
        subject = f"event {event.pk}"
        audit.record(event.workspace_id, "event.reviewed", subject, by=by, wanted=wanted)
    if not replays:
        return f"{'Wanted' if wanted else 'Not wanted'}. {TEACHES}"
    alike = marks.pending(event.workspace_id).filter(delivery__event_type=event.event_type)
    if review.doubt == Doubt.UNPINNED and (behind := alike.count()):
        return f"Wanted, and replayed. Later skips of its type are now listed too: {behind:,}."
    return f"Wanted, and replayed. {TEACHES}"


def _was_replayed_since(review: Review, event: Delivery) -> bool:
    """A pin that is made in another way answers the review too, but replays nothing."""
    return bool(review.answered_at and event.ended_at and event.ended_at > review.answered_at)


def _already(review: Review) -> str:
    return f"It has already been answered as {'wanted' if review.wanted else 'not wanted'}."


def _reaction(event: Delivery, before: Pin | None, profile_id: str) -> dict[str, Any]:
    """The pin's fields. What an earlier pin said of its profile and conversation stays."""
    kept = {name: getattr(before, name) for name in pins.EXPECTATION} if before else {}
    profile_id = profile_id or kept.get("profile_id") or event.profile_id
    return kept | {
        "action": Pin.Action.REACT,
        "profile_id": profile_id or _profile_of_its_like(event),
    }


def _require_it_can_be_handled(event: Delivery) -> None:
    if not event.workspace.synapse.reactions_enabled:
        raise Conflict(
            "Reactions are off, so this event would be discarded. Switch them on first.",
            code="reactions_disabled",
        )
    rule = rules.first_match(event.workspace.rules.all(), event)
    if rule and rule.action == Rule.Action.IGNORE:
        raise Conflict(
            f"The rule “{rule}” ignores this event, and would again. Change the rule first.",
            code="ignored_by_rule",
        )


def _profile_of_its_like(event: Delivery) -> str:
    """That of the nearest wanted pin of its type. A model that skipped it has named none."""
    usable = [profile.id for profile in catalogue.reachable(event.workspace)]
    alike = event.workspace.pins.filter(
        teaches=True, event_type=event.event_type, profile_id__in=usable
    )
    near = similarity.neighbours(event, [*alike.defer("envelope_json").order_by("id")])
    return near[0].pin.profile_id if near else ""


def _replay_whole(event: Delivery, *, confirm: bool, by: User) -> None:
    """The parts of a split message were skipped together, and come back as one."""
    parts = [event]
    if event.batch_id and event.reason == Reason.DISPATCHER_SKIP:
        together = Delivery.objects.filter(batch=event.batch_id, reason=event.reason)
        parts = [*together.defer(*Delivery.BULKY).order_by("id")]
    batch_id = event.batch_id
    for part in parts:
        replay.replay(delivery=part, from_start=True, confirm=confirm, by=by)
    if batch_id and len(parts) > 1:
        states.rejoin(parts, batch_id)


def _take_press(notification: Notification, pressed: str, member: Membership) -> str:
    events = Delivery.objects.of(member.workspace_id).defer(*Delivery.BULKY)
    if (delivery := events.filter(review__notification=notification).first()) is None:
        raise Conflict("This no longer waits for an answer.", code="closed")
    return answer(delivery=delivery, wanted=pressed == "wanted", by=member.user)


on_the_phone = Question({"wanted": "Wanted", "unwanted": "Not wanted"}, _take_press)
