"""`connections`. A Telegram bot with a `mode` is heard too, as with `POST /telegram-bots`."""

from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import dataclass

from agents.drivers.configs import Config, TelegramBot
from sessions_app.api.connections import NewConnection
from sessions_app.api.fields import ChoiceField
from sessions_app.connections import connections
from sessions_app.errors import Refusal
from sessions_app.models import Connection
from sessions_app.workspaces import chat_accounts
from synapse_app.config import configs, references
from synapse_app.config.reading import Mapping
from synapse_app.config.section import Data, Entry, Field, Item, Items, ListSection, blaming
from synapse_app.models import Target
from synapse_app.targets import bots


@dataclass
class Draft:
    """What an entry comes to, once it has passed the checks that need the network."""

    connection: Connection
    changes: Data | None = None
    """For one that is stored."""
    target: Target | None = None
    """For a new bot that is heard."""


class Connections(ListSection):
    key, noun = "connections", "connection"
    shape, most = NewConnection, connections.MAX_CONNECTIONS

    def own_fields(self) -> dict[str, Field]:
        text = "How a Telegram bot is heard. A new one with no mode only sends."
        return {"mode": ChoiceField(bots.Mode.values, required=False, help_text=text)}

    def items(self) -> Items:
        names = references.SecretNames()
        stored = sorted(self.workspace.connections.all(), key=lambda each: each.name)
        return {each.pk: Item(each.name, self._data(each, names), each) for each in stored}

    def identity(self, data: Data) -> Hashable:
        return "-".join(data["name"].lower().split())

    def read(self, document: Mapping) -> None:
        super().read(document)
        self.refuse_namesakes()
        stored = {each.name: each for each in self.workspace.connections.all()}
        self._drafts: dict[Hashable, Draft] = {}
        for entry in self.entries:
            name = str(self.identity(entry.fields))
            with blaming(entry.node):
                if name not in stored:
                    self._drafts[name] = self._new(entry)
                elif changes := self._changes(entry, stored[name]):
                    changed = connections.edited(connection=stored[name], **changes)
                    self._drafts[name] = Draft(changed, changes)

    @property
    def tells_a_service(self) -> bool:
        return any(
            each.connection.kind == Connection.Kind.TELEGRAM for each in self._drafts.values()
        )

    @contextmanager
    def announced(self) -> Iterator[None]:
        with ExitStack() as undo:
            for entry in self.entries:
                if draft := self._drafts.get(self.identity(entry.fields)):
                    with blaming(entry.node):
                        if draft.target:
                            undo.enter_context(bots.announced(draft.target, draft.connection))
                        elif draft.changes:
                            connections.announce_change(changed=draft.connection)
            yield

    def save(self, entry: Entry, stored: Item | None) -> None:
        draft = self._drafts.get(self.identity(entry.fields))
        if (draft is None or draft.changes) and stored is None:
            raise Refusal("It has just been deleted. Apply the file again.", code="deleted")
        if draft is None:
            return
        # Copies, since a rehearsal that is rolled back would leave the drafts with ids.
        if draft.changes:
            connections.store_change(connection=copy(draft.connection), **draft.changes)
            return
        connections.require_room(self.workspace)
        if draft.target:
            bots.store(target=copy(draft.target), connection=copy(draft.connection))
        else:
            connections.save(connection=copy(draft.connection))

    def remove(self, row: Connection) -> None:
        connections.delete(connection=row)

    def _data(self, connection: Connection, names: references.SecretNames) -> Data:
        config = connections.config_of(connection)
        if isinstance(config, TelegramBot):
            paired = chat_accounts.own_chats(self.workspace)
            others = [chat for chat in config.allowed_chats if chat not in paired]
            config = config.model_copy(update={"allowed_chats": others})
        shown = configs.shown(config, names, self.noun, connection.name)
        is_usual = not connection.private and connection.kind != Connection.Kind.SSH
        private = None if is_usual else connection.private
        data = self.shown(connection, config=shown, private=private, mode=_mode_of(connection))
        return self.brief({"name": connection.name} | data)

    def _new(self, entry: Entry) -> Draft:
        fields = dict(entry.fields)
        mode = fields.pop("mode", "")
        fields["config"] = self._config(fields["kind"], fields["config"], None)
        connection = connections.draft(workspace=self.workspace, **fields)
        if not mode:
            return Draft(connection)
        if not isinstance(bot := connections.config_of(connection), TelegramBot):
            raise Refusal("Only a Telegram bot has a mode.", field="mode")
        return Draft(connection, target=bots.draft(workspace=self.workspace, bot=bot, mode=mode))

    def _changes(self, entry: Entry, stored: Connection) -> Data:
        """Empty if it is as the file wants it."""
        fields, before = dict(entry.fields), connections.config_of(stored)
        for name, value in (("kind", stored.kind), ("mode", _mode_of(stored))):
            if fields.pop(name, value) != value:
                message = f"A connection keeps its {name}. Delete it first, or choose another name."
                raise Refusal(message, field=name)
        fields["name"] = stored.name
        fields["config"] = self._config(stored.kind, fields["config"], before)
        if fields.get("private") is None:
            fields["private"] = stored.kind == Connection.Kind.SSH
        after = connections.merged(before, fields["config"])
        if isinstance(before, TelegramBot) and isinstance(after, TelegramBot):
            # A member's own chat comes and goes with their pairing, whatever the file says.
            paired = chat_accounts.own_chats(self.workspace).intersection(before.allowed_chats)
            chats = [*after.allowed_chats, *sorted(paired.difference(after.allowed_chats))]
            is_same = {*chats} == {*before.allowed_chats}
            fields["config"]["allowed_chats"] = before.allowed_chats if is_same else chats
            after = connections.merged(before, fields["config"])
        others = (name for name in fields if name != "config")
        is_same = after == before and all(fields[name] == getattr(stored, name) for name in others)
        return {} if is_same else fields

    def _config(self, kind: str, given: Data, before: Config | None) -> Data:
        return configs.resolved(connections.CONFIGS[kind], given, before, self.job.variables)


def _mode_of(connection: Connection) -> str | None:
    target = bots.target_of(connection) if connection.kind == Connection.Kind.TELEGRAM else None
    if target is None:
        return None
    return bots.Mode.POLLING.value if target.is_polled else bots.Mode.WEBHOOK.value
