"""Holds navi to its promise, by what the owner, the chat and the hub can see."""

from collections import Counter
from itertools import pairwise

from tests.faults.agent import Moment, events_in, text_of
from tests.stack import eventually


def audit(navi, *, unfinished=()):
    """Every acknowledged event has ended with its content, and was acted on and announced once.

    Those in `unfinished` are meant to end otherwise, so they may have been acted on less.
    """
    deliveries = navi.settle()
    assert sorted(int(delivery["event_id"]) for delivery in deliveries) == sorted(navi.acked)
    for delivery in deliveries:
        event = int(delivery["event_id"])
        assert (delivery["status"] == "finished") != (event in unfinished), delivery
        envelope = navi.owner.get(f"/synapse-deliveries/{delivery['id']}").json()["envelope"]
        assert envelope["payload"]["message"]["text"] == text_of(event)

    finished = set(navi.acked) - set(unfinished)
    # The outbox may lag behind.
    eventually(lambda: finished <= {*_told_the_hub(navi)} & {*_noted_at_the_hub(navi)}, 120, 0.2)
    notifications = navi.notifications()
    effects = {
        "reply": [n for message in navi.bot.messages for n in events_in(message["text"])],
        "notify, in the app": _quoted(notifications, "Note: "),
        "notify, at the hub": _noted_at_the_hub(navi),
        "completion, in the app": _quoted(notifications, "Reaction finished"),
        "completion, at the hub": _told_the_hub(navi),
    }
    for effect, events in effects.items():
        counts = Counter(events)
        assert not [event for event in navi.acked if counts[event] > 1], f"twice: {effect}"
        due = finished - set(interrupted(navi)) if effect == "reply" else finished
        assert not due - {*counts}, f"never: {effect}"


def interrupted(navi):
    """The events whose agent was told that the outcome of its reply is unknown."""
    return [event for event in navi.acked if navi.agent.times(event, Moment.REPEAT)]


def longest_stall(navi):
    """The longest time from a kill until an event that was under way took its next step."""
    return max(
        (
            end - kill
            for history in navi.agent.history.values()
            for (start, moment), (end, _) in pairwise(sorted(history))
            if moment != Moment.REPEAT  # that wait is for the owner's answer
            for kill in navi.kills
            if start <= kill <= end
        ),
        default=0,
    )


def _quoted(messages, opening):
    """Each event once for each message, whose title may name it as well as its text."""
    return [n for text in messages if text.startswith(opening) for n in {*events_in(text)}]


def _at_the_hub(navi, subject):
    """The hub may get an event again, and knows it by its key."""
    distinct = {event["dedup_key"]: event for event in navi.hub.events}
    return [event for event in distinct.values() if event["subject"] == subject]


def _noted_at_the_hub(navi):
    return _quoted([e["payload"]["message"] for e in _at_the_hub(navi, "navi-notification")], "")


def _told_the_hub(navi):
    ends = [e["payload"] for e in _at_the_hub(navi, "reaction") if e["action"] == "finished"]
    return [int(event) for end in ends for event in end["event_ids"]]
