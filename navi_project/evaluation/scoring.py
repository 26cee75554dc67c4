"""Routes a labelled user's events with the real dispatcher, and counts what it got right."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace

from agents import llm
from navi_project.evaluation.labelled import LabelledEvent, LabelledUser
from synapse_app.backtests.outcomes import Action, Outcome
from synapse_app.models import Doubt
from synapse_app.routing import dispatcher, second_opinion
from synapse_app.routing.decision import SKIP


@dataclass(frozen=True)
class Routed:
    event: LabelledEvent
    outcome: Outcome
    tokens: int = 0
    is_notified: bool = False
    """It was skipped, and its user would be told at once."""
    is_listed: bool = False
    """It was skipped, and would be listed for review with no notification."""

    @property
    def is_wanted(self) -> bool:
        return self.event.right != SKIP

    @property
    def reacts(self) -> bool:
        return self.outcome.action == Action.REACT

    @property
    def is_right(self) -> bool:
        """On skip and profile. An unusable answer is never right, though it ends as a skip."""
        if self.is_wanted:
            return self.outcome.profile_id == self.event.right
        return self.outcome.action == Action.SKIP


@dataclass(frozen=True)
class Score:
    events: int = 0
    right: int = 0
    skip_right: int = 0
    wanted: int = 0
    dropped: int = 0
    dropped_notified: int = 0
    dropped_listed: int = 0
    unwanted_reacted: int = 0
    unwanted_notified: int = 0
    unwanted_listed: int = 0
    profile_right: int = 0
    conversation_right: int = 0
    unusable: int = 0
    tokens: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def unnoticed(self) -> int:
        return self.dropped - self.dropped_notified - self.dropped_listed

    @property
    def raised(self) -> int:
        return self.unwanted_reacted + self.unwanted_notified


def route(
    model: llm.Model, user: LabelledUser, events: Sequence[LabelledEvent], *, with_pins: bool
) -> Iterator[Routed]:
    """In order, each event with the keys that the model gave so far. Raises ModelError."""
    account, pins = user.account, user.pins if with_pins else []
    recent: list[str] = []
    listed_types: set[str] = set()
    for number, event in enumerate(events, 1):
        delivery = event.delivery(account, f"e{number}")
        asked = dispatcher.question(model, delivery, user.settings, recent, pins)
        decision = dispatcher.ask(model, asked)
        recent.insert(0, decision.session_key)
        tokens = decision.usage.tokens if decision.usage else 0
        routed = Routed(event, Outcome.of(decision, account), tokens)
        doubt = None if routed.reacts else second_opinion.on_skipping(delivery, pins)
        if routed.outcome.action == Action.UNKNOWN:
            routed = replace(routed, is_notified=True)  # As any failure of the dispatcher is.
        elif doubt == Doubt.CONTESTED:
            routed = replace(routed, is_notified=True)
        elif doubt == Doubt.UNPINNED:
            routed = replace(routed, is_listed=event.event_type not in listed_types)
            listed_types.add(event.event_type)
        yield routed


def score(routed: Sequence[Routed]) -> Score:
    wanted = [each for each in routed if each.is_wanted]
    unwanted = [each for each in routed if not each.is_wanted]
    handled = [each for each in wanted if each.reacts]
    usable = [each for each in routed if each.outcome.action != Action.UNKNOWN]
    return Score(
        events=len(routed),
        right=sum(each.is_right for each in routed),
        skip_right=sum(each.reacts == each.is_wanted for each in usable),
        wanted=len(wanted),
        dropped=len(wanted) - len(handled),
        dropped_notified=sum(each.is_notified for each in wanted),
        dropped_listed=sum(each.is_listed for each in wanted),
        unwanted_reacted=sum(each.reacts for each in unwanted),
        unwanted_notified=sum(each.is_notified for each in unwanted),
        unwanted_listed=sum(each.is_listed for each in unwanted),
        profile_right=sum(each.is_right for each in handled),
        conversation_right=sum(_has_right_company(each, handled) for each in handled),
        unusable=len(routed) - len(usable),
        tokens=sum(each.tokens for each in routed),
    )


def _has_right_company(one: Routed, handled: Sequence[Routed]) -> bool:
    """Does it share its key with just the events of its conversation? The spelling is free."""
    key, name = one.outcome.session_key, one.event.conversation
    return all(
        (bool(key) and other.outcome.session_key == key)
        == (bool(name) and other.event.conversation == name)
        for other in handled
        if other is not one
    )
