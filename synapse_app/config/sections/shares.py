"""`shares`: who may hear whose words without asking."""

from collections.abc import Collection, Hashable

from agents.text import clip, name_the_nearest
from sessions_app.api.shares import NewShare
from sessions_app.errors import Refusal
from sessions_app.models import Share
from sessions_app.trust import shares
from sessions_app.trust.names import Names
from sessions_app.trust.parties import NOTES, Party, Place
from synapse_app.config.section import Data, Entry, Item, Items, ListSection, folded
from synapse_app.config.target_names import TargetNames


class Shares(ListSection):
    key, noun = "shares", "share"
    shape = NewShare

    def items(self) -> Items:
        targets, connections = TargetNames(self.workspace), Names(self.workspace).connections

        def named(party: str) -> str:
            kind, _, pk = party.partition(":")
            name = targets.name_of(pk) if kind == "target" else connections.get(party)
            return f"{kind}:{name}" if name else party

        items: Items = {}
        for share in Share.objects.of(self.workspace):
            source, audience = named(share.source), named(share.audience)
            # The first is a target's `shares_memory`, and the second ends with its mail thread.
            is_elsewhere = source == NOTES and audience.startswith("target:")
            is_exported = not (is_elsewhere or audience.startswith((Place.THREAD, Place.EVENT)))
            data = {"source": source, "audience": audience}
            item = Item(f"{source} → {audience}", data, share, is_exported)
            items[share.source, share.audience] = item
        return dict(sorted(items.items(), key=lambda pair: pair[1].name))

    def identity(self, data: Data) -> Hashable:
        return tuple(
            folded(part) for name in ("source", "audience") for part in data[name].split(":")
        )

    def write(self, *, prunable: Collection[Hashable]) -> list[Hashable]:
        self._targets = TargetNames(self.workspace)
        self._connections = {name: pk for pk, name in Names(self.workspace).connections.items()}
        return super().write(prunable=prunable)

    def save(self, entry: Entry, stored: Item | None) -> None:
        if not (stored and self.is_as_stored(entry, stored)):
            parties = {field: self._party(name, field) for field, name in entry.fields.items()}
            shares.add(workspace=self.workspace, by=self.job.by.user, **parties)

    def remove(self, row: Share) -> None:
        shares.revoke(share=row)

    def _party(self, typed: str, field: str) -> str:
        kind, _, name = (part.strip() for part in typed.partition(":"))
        if name and folded(kind) == "target":
            return Party.target(self._targets.id_of(name, field=field))
        if folded(kind) != "connection":
            return typed
        if folded(name) not in self._connections:
            hint = name_the_nearest(name, self._connections)
            raise Refusal(f"There is no connection “{clip(name, 60)}”. {hint}", field=field)
        return self._connections[folded(name)]
