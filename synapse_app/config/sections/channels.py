"""`channels`: the workspace's own, which are in Slack. Every other kind is a person's."""

from collections.abc import Callable, Hashable
from copy import copy

from rest_framework import serializers

from sessions_app.api.channels import ChannelSerializer
from sessions_app.api.fields import ChoiceField
from sessions_app.connections import connections
from sessions_app.errors import Refusal
from sessions_app.models import Channel
from sessions_app.notifications import channels
from sessions_app.slack.config import SlackChannel
from synapse_app.config import configs, references
from synapse_app.config.reading import Mapping
from synapse_app.config.section import (
    Data,
    Entry,
    Field,
    Item,
    Items,
    ListSection,
    blaming,
    folded,
    told_apart,
)


class Channels(ListSection):
    key, noun = "channels", "channel"
    shape, model = ChannelSerializer, Channel
    most = channels.MAX_CHANNELS

    def own_fields(self) -> dict[str, Field]:
        return {
            "kind": ChoiceField([Channel.Kind.SLACK.value], help_text="Others are a person's."),
            "name": serializers.CharField(max_length=100, default=Channel.Kind.SLACK.label),
            "config": serializers.DictField(),
        }

    def items(self) -> Items:
        stored = {each.pk: each for each in self.workspace.channels.order_by("pk")}
        names = told_apart({pk: each.name for pk, each in stored.items()}, longest=100)
        secrets = references.SecretNames()
        items: Items = {}
        for pk, name in sorted(names.items(), key=lambda pair: pair[1]):
            config = configs.shown(channels.config_of(stored[pk]), secrets, self.noun, name)
            data = self.shown(stored[pk], name=name, config=config)
            items[pk] = Item(name, self.brief({"name": name} | data), stored[pk])
        return items

    def identity(self, data: Data) -> Hashable:
        return folded(data["name"])

    def read(self, document: Mapping) -> None:
        """Slack checks each new token."""
        super().read(document)
        self.refuse_namesakes()
        stored = {self.identity(item.data): item for item in self.items().values()}
        self._steps: dict[Hashable, tuple[int | None, Callable[[], None]]] = {}
        for entry in self.entries:
            item = stored.get(name := self.identity(entry.fields))
            with blaming(entry.node):
                step = self._change(entry, item) if item else self._addition(entry)
            self._steps[name] = item.row.pk if item else None, step

    def save(self, entry: Entry, stored: Item | None) -> None:
        pk, step = self._steps[self.identity(entry.fields)]
        if pk != (stored.row.pk if stored else None):
            raise Refusal("It has just been added or deleted. Apply the file again.", code="stale")
        step()

    def remove(self, row: Channel) -> None:
        channels.delete(channel=row)

    def _addition(self, entry: Entry) -> Callable[[], None]:
        fields: Data = self.defaults | entry.fields | {"config": self._config(entry, None)}
        draft = channels.draft(user=self.job.by.user, workspace=self.workspace, **fields)
        # A copy, since a rehearsal that is rolled back would leave the draft with an id.
        return lambda: channels.store(channel=copy(draft))

    def _change(self, entry: Entry, item: Item) -> Callable[[], None]:
        fields, edited = self.defaults | entry.fields, copy(item.row)
        config, before = self._config(entry, item.row), channels.config_of(item.row)
        changed = channels.edit(
            channel=edited,
            # “Slack (2)” is stored as “Slack” for as long as its elder namesake is there.
            name=None if fields["name"] == item.name else fields["name"],
            min_level=fields["min_level"],
            config=None if connections.merged(before, config) == before else config,
        )
        return lambda: channels.store_edit(channel=edited, stored=item.row, changed=changed)

    def _config(self, entry: Entry, stored: Channel | None) -> Data:
        before = channels.config_of(stored) if stored else None
        return configs.resolved(SlackChannel, entry.fields["config"], before, self.job.variables)
