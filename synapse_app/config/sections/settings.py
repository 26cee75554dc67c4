"""`settings`, the two instruction documents, and `starters`, which adds to those."""

from collections.abc import Collection, Hashable
from typing import ClassVar

from agents.text import clip, name_the_nearest
from synapse_app import instructions
from synapse_app.api.settings import SettingsSerializer
from synapse_app.config.reading import Mapping, at_line
from synapse_app.config.section import Data, Item, Items, Section, blaming, folded
from synapse_app.models import Doc
from synapse_app.preferences import starters, user_settings


class Settings(Section):
    """One that the file omits stays as it is."""

    key = noun = "settings"
    shape = SettingsSerializer
    left_out = {
        **{doc.field: "It has a top-level key." for doc in Doc},
        **{f"{doc.field}_version": "It belongs to one edit." for doc in Doc},
        "reason": "It belongs to one edit.",
        "quiet_hours": "They are a person's, in all of their workspaces.",
    }

    def items(self) -> Items:
        return {self.key: Item("", self.export())}

    def export(self) -> Data:
        stored = user_settings.of(self.workspace)
        return self.shown(stored, time_zone=stored.workspace.time_zone)

    def read(self, document: Mapping) -> None:
        line = document.lines[self.key]
        self._entry = self.checked(document[self.key] or Mapping(line), line=line)

    def write(self, *, prunable: Collection[Hashable]) -> list[Hashable]:
        with blaming(self._entry.node):
            editor = self.job.by.user
            user_settings.update(workspace=self.workspace, editor=editor, **self._entry.fields)
        return []


class Document(Section):
    doc: ClassVar[Doc]

    def items(self) -> Items:
        return {self.key: Item("", self.export())}

    def export(self) -> str:
        return user_settings.of(self.workspace).text_of(self.doc)

    def read(self, document: Mapping) -> None:
        if not isinstance(document[self.key], str | None):
            message = f"{self.key} takes text. Write `{self.key}: |`, and indent the text below it."
            raise at_line(document.lines[self.key], message)
        with blaming(document, name=self.key):
            self._text = instructions.clean(self.doc, document[self.key] or "")

    def write(self, *, prunable: Collection[Hashable]) -> list[Hashable]:
        instructions.write(
            workspace=self.workspace,
            doc=self.doc,
            content=self._text,
            editor=self.job.by.user,
            reason="Applied a configuration file.",
        )
        return []


class Instructions(Document):
    key = noun = "instructions"
    doc = Doc.REACTION


class DispatcherInstructions(Document):
    key, noun = "dispatcher_instructions", "dispatcher's instructions"
    doc = Doc.DISPATCHER


class Starters(Section):
    """Lets a recipe bring its instructions without replacing those that are there."""

    key = noun = "starters"

    def items(self) -> Items:
        return {}

    def export(self) -> None:
        return None

    def read(self, document: Mapping) -> None:
        self._document, line = document, document.lines[self.key]
        names = document[self.key] or []
        if not isinstance(names, list):
            raise at_line(line, "starters takes a list, such as [alerts].")
        for name in map(str, names):
            if folded(name) not in starters.STARTERS:
                hint = name_the_nearest(name, starters.STARTERS)
                raise at_line(line, f"There is no starter “{clip(name, 60)}”. {hint}")
        self._wanted = [starters.STARTERS[name] for name in dict.fromkeys(map(folded, names))]

    def write(self, *, prunable: Collection[Hashable]) -> list[Hashable]:
        if self._wanted:
            with blaming(self._document, name=self.key):
                starters.adopt(workspace=self.workspace, by=self.job.by.user, starters=self._wanted)
        return []
