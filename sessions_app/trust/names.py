"""Says in plain words who a source or an audience is."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from django.conf import settings
from django.utils.module_loading import import_string
from django.utils.text import get_text_list

from sessions_app.models import Connection, Workspace
from sessions_app.trust.parties import (
    INSTRUCTIONS,
    MEMBERS,
    NOTES,
    TOKEN,
    UNKNOWN,
    UPLOADS,
    Party,
    Place,
)


@dataclass
class Names:
    workspace: Workspace

    @cached_property
    def targets(self) -> dict[str, str]:
        """The name of each, by its party."""
        return dict(import_string(settings.NAVI_TARGET_NAMES)(self.workspace))

    @cached_property
    def connections(self) -> dict[str, str]:
        named = Connection.objects.of(self.workspace).values_list("pk", "name")
        return {Party.connection(pk): name for pk, name in named}

    def sources(self, sources: Iterable[str]) -> str:
        """Such as "your notes and the answers of “wiki”"."""
        return _listed(self._source(Party(source)) for source in sources)

    def audiences(self, audiences: Iterable[str]) -> str:
        return _listed(self._audience(Party(audience)) for audience in audiences)

    def _source(self, source: Party) -> str:
        if source.place_kind == Place.CHAT and not source.is_several:
            return f"what was said in the chat {source.place_name}"
        if source.origin == MEMBERS:
            who = "you have" if self.workspace.is_personal else "members have"
            return f"what {who} told the agent"
        if source == NOTES:
            return "your notes"
        if source == TOKEN:
            return "what a script has sent with an API token"
        if source == UPLOADS:
            return "the files sent in the app"
        if source == UNKNOWN:
            return "earlier words of unknown origin"
        if source.connection_id:
            return f"the answers of {self._name(source)}"
        kind = "messages" if source.is_conversation else "events"
        return f"{kind} from {self._name(source)}"

    def _audience(self, audience: Party) -> str:
        if audience == INSTRUCTIONS:
            return "your instructions, which the agent may repeat to anyone"
        if audience.place_kind == Place.THREAD or audience.startswith(Place.THREAD):
            return "the other side of one mail thread"
        if audience.place or audience.startswith(Place.CHAT):
            return f"the chat {(audience.place or audience).partition(':')[2]}"
        if audience.connection_id:
            return self._name(audience)
        return f"every chat or thread of {self._name(audience)}"

    def _name(self, party: Party) -> str:
        kind = party.partition(":")[0]
        name = (self.connections if party.connection_id else self.targets).get(party.origin)
        return f"“{name}”" if name else f"a deleted {kind}"


def _listed(phrases: Iterable[str]) -> str:
    return str(get_text_list([*dict.fromkeys(phrases)], "and"))
