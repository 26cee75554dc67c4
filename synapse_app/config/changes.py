"""What differs between a set-up before and after a file is applied."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from agents.text import clip
from synapse_app import instructions
from synapse_app.config import writing
from synapse_app.config.references import Secret
from synapse_app.config.section import Item, Items


class Action(StrEnum):
    ADD = "add"
    CHANGE = "change"
    DELETE = "delete"


@dataclass(frozen=True)
class Change:
    action: str
    kind: str
    name: str
    diff: str

    def __str__(self) -> str:
        return f"{self.action.capitalize()} the {label(self.kind, self.name)}"


def label(kind: str, name: str) -> str:
    return f"{kind} “{clip(name, 100)}”" if name else kind


def between(kind: str, before: Items, after: Items) -> Iterator[Change]:
    """It compares what is stored, so it also shows a grant that ends with a changed connection."""
    for key, old in before.items():
        if key not in after and old.is_exported:
            yield _change(Action.DELETE, kind, old, old.data, "")
    for key, new in after.items():
        if key not in before:
            if new.is_exported:
                yield _change(Action.ADD, kind, new, "", new.data)
        elif (old := before[key]).data != new.data:
            yield _change(Action.CHANGE, kind, new, old.data, _marked(new.data, old.data))


def of_order(kind: str, before: Items, after: Items) -> Iterator[Change]:
    """Nothing if those that stay keep their order, and new ones come last."""
    expected = [key for key in before if key in after] + [key for key in after if key not in before]
    if expected != [*after]:
        old, new = ("\n".join(item.name for item in each.values()) for each in (before, after))
        yield Change(Action.CHANGE, f"order of the {kind}", "", instructions.diff(old, new))


def _change(action: Action, kind: str, item: Item, before: Any, after: Any) -> Change:
    return Change(action, kind, item.name, instructions.diff(_text(before), _text(after)))


def _text(data: Any) -> str:
    return data if isinstance(data, str) else writing.dump(data).rstrip("\n")


def _marked(new: Any, old: Any) -> Any:
    """With a remark on each secret that has another value, since its reference is the same."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: _marked(value, old.get(name)) for name, value in new.items()}
    if isinstance(new, list) and isinstance(old, list):
        return [*map(_marked, new, old), *new[len(old) :]]
    if isinstance(new, Secret) and isinstance(old, Secret) and new.value != old.value:
        return f"{new.reference} (a new value)"
    return new
