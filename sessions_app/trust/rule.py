"""The one rule: words reach only those who may hear them.

An agent can be talked into repeating anything that it has read, so nothing here depends on a
model. Sources and audiences are named as in `parties`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from sessions_app.models import Connection, Share
from sessions_app.trust.parties import MEMBERS, Party


def has_outside_text(sources: Iterable[str]) -> bool:
    """If so, risky calls ask first, and a note counts only once a member has accepted it."""
    return any(Party(source).is_outside for source in sources)


def has_members_words(sources: Iterable[str]) -> bool:
    """If so, what is made from them counts as asked for by a member."""
    return any(Party(source).origin == MEMBERS for source in sources)


@dataclass
class Rule:
    """Reads a workspace's shares once, and only if it needs them. Make a new one for each step."""

    workspace_id: int

    def may_hear(self, audience: str, sources: Iterable[str]) -> bool:
        """Decides what an event may join, and what a run or the dispatcher is handed."""
        return all(self._hears(Party(audience), Party(source)) for source in sources)

    def disclosed(self, audience: str, sources: Iterable[str]) -> list[Party]:
        """The sources for which a call to this audience must ask first.

        They are those that it may not hear, where another source is outside, and so could be
        steering the run. A sender may always have their own words passed on.
        """
        held = [*map(Party, sources)]
        outside = [source for source in held if source.is_outside]
        return [
            source
            for source in held
            if any(other != source or other.is_several for other in outside)
            and not self._hears(Party(audience), source)
        ]

    def is_harmless(
        self, sources: Iterable[str], *, held: Sequence[str], within_reach: Iterable[str]
    ) -> bool:
        """Could a session read these as well, and still ask no more often than before?"""
        new = [source for source in sources if source not in held]
        if any(has(new) and not has(held) for has in (has_outside_text, has_members_words)):
            return False
        return all(
            self.may_hear(audience, new)
            and self.disclosed(audience, [*held, *new]) == self.disclosed(audience, held)
            for audience in within_reach
        )

    def _hears(self, audience: Party, source: Party) -> bool:
        return (
            audience == MEMBERS
            or _is_own(audience, source)
            or (not audience.place and audience in self._private)
            or (source.can_be_shared_with(audience) and self._is_shared(source, audience))
        )

    def _is_shared(self, source: Party, audience: Party) -> bool:
        return any(
            (source.origin, each) in self._shares for each in (audience.origin, audience.place)
        )

    @cached_property
    def _shares(self) -> set[tuple[str, str]]:
        return set(Share.objects.of(self.workspace_id).values_list("source", "audience"))

    @cached_property
    def _private(self) -> set[Party]:
        private = Connection.objects.of(self.workspace_id).filter(private=True)
        return {Party.connection(pk) for pk in private.values_list("pk", flat=True)}


def _is_own(audience: Party, source: Party) -> bool:
    return source.place == audience.place if audience.place else source == audience
