"""`targets`. That of a bot or a mailbox names its `connection`, and comes and goes with it."""

from collections.abc import Collection, Hashable
from contextlib import suppress

from rest_framework import serializers

from agents.text import clip, name_the_nearest
from sessions_app.errors import Refusal
from synapse_app import wire
from synapse_app.api.targets import TargetFields
from synapse_app.config import references
from synapse_app.config.reading import Mapping, at_line
from synapse_app.config.section import Data, Entry, Field, Item, Items, ListSection, folded
from synapse_app.config.target_names import TargetNames
from synapse_app.models import Target, WhenBusy
from synapse_app.targets import targets

SET_BY_CONNECTION = ("secret", "scheme", "options")


class Targets(ListSection):
    key, noun = "targets", "target"
    shape, model = TargetFields, Target
    always_shown = ("scheme",)

    def own_fields(self) -> dict[str, Field]:
        text = "The name of the bot or mailbox that this target belongs to."
        return {"connection": serializers.CharField(required=False, help_text=text)}

    def items(self) -> Items:
        names, secrets = TargetNames(self.workspace), references.SecretNames()
        stored = targets.owned_by(self.workspace).select_related("connection")
        named = {names.name_of(t.pk) or "": t for t in stored.prefetch_related("workspace__shares")}
        items: Items = {}
        for name, target in sorted(named.items()):
            if target.connection:
                own = dict.fromkeys(SET_BY_CONNECTION) | {"connection": target.connection.name}
            else:
                secret = secrets.secret(target.secret, self.noun, name, "secret")
                own = {"secret": secret, "connection": None}
            data = self.shown(target, token_ref=name, **own)
            items[target.pk] = Item(name, self.brief(data, **_usual(target.scheme)), target)
        return items

    def identity(self, data: Data) -> Hashable:
        return folded(data["token_ref"])

    def read(self, document: Mapping) -> None:
        super().read(document)
        self.refuse_namesakes()
        for entry in self.entries:
            if self.identity(entry.fields) == folded(wire.Clock.label):
                raise at_line(entry.node.line, "That is the name of navi's clock. Choose another.")

    def match(self, items: Items) -> list[Hashable]:
        owned = {i.data["connection"]: key for key, i in items.items() if "connection" in i.data}
        claimed = [owned.get(folded(entry.fields.get("connection", ""))) for entry in self.entries]
        named = {self.identity(i.data): key for key, i in items.items() if key not in claimed}
        return [
            key if "connection" in entry.fields else named.get(self.identity(entry.fields))
            for entry, key in zip(self.entries, claimed, strict=True)
        ]

    def write(self, *, prunable: Collection[Hashable]) -> list[Hashable]:
        self.job.new_targets.clear()
        stored = targets.owned_by(self.workspace).filter(connection=None)
        free = set(stored.values_list("pk", flat=True))
        return [key for key in super().write(prunable=free.intersection(prunable)) if key in free]

    def save(self, entry: Entry, stored: Item | None) -> None:
        fields = dict(entry.fields)
        if (connection := fields.pop("connection", None)) and not stored:
            heard = targets.owned_by(self.workspace).exclude(connection=None)
            hint = name_the_nearest(connection, heard.values_list("connection__name", flat=True))
            message = f"No connection “{clip(connection, 60)}” brings events. {hint}"
            raise Refusal(message, field="connection")
        typed, secret = fields.pop("secret", ""), ""
        references.refuse_mistyped(typed, field="secret")
        with suppress(references.Unset):
            secret = references.resolve(typed, self.job.variables, field="secret")
        if stored:
            self._update(stored.row, fields, secret.strip(), given=entry.fields)
        else:
            target = targets.create(workspace=self.workspace, secret=secret, **fields)
            self.job.new_targets.append((target, not secret))

    def remove(self, row: Target) -> None:
        targets.delete(target=row)

    def _update(self, target: Target, fields: Data, secret: str, *, given: Data) -> None:
        wanted: Data = (
            self.defaults | {"scheme": target.scheme} if target.connection else self.defaults
        )
        wanted = wanted | _usual((wanted | fields)["scheme"]) | fields
        del wanted["connection"], wanted["secret"]
        if target.connection:
            if name := next((name for name in SET_BY_CONNECTION if name in given), None):
                raise Refusal("The target's connection sets this.", field=name)
            del wanted["options"]
        # “alerts (2)” is stored as “alerts” for as long as its elder namesake is there.
        if wanted["token_ref"] != target.token_ref and (
            wanted["token_ref"] == TargetNames(self.workspace).name_of(target.pk)
        ):
            del wanted["token_ref"]
        changes = {name: value for name, value in wanted.items() if value != getattr(target, name)}
        if secret and secret != target.secret:
            changes["secret"] = secret
        if changes:
            targets.update(target=target, **changes)


def _usual(scheme: str) -> Data:
    """The defaults that the model does not know."""
    when_busy = WhenBusy.QUEUE.value if wire.SOURCES[scheme].is_chat else ""
    return {"when_busy": when_busy, "shares_memory": False}
