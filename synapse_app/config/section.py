"""What each top-level key of the file builds on.

A section's fields are those of its REST serializer, so a new one needs no code here. It writes
through the functions that REST calls, and so gets their checks, versions and audit entries.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from collections.abc import Mapping as ReadOnly
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any, ClassVar

from django.db.models import Model
from rest_framework import serializers

from agents.text import clip, name_the_nearest
from sessions_app.errors import Conflict, Forbidden, Refusal
from sessions_app.models import Membership, Workspace
from synapse_app.config.reading import QUOTE_IT, Mapping, at_line
from synapse_app.models import Target

Data = dict[str, Any]
Field = serializers.Field[Any, Any, Any, Any]


@dataclass
class Job:
    """One export, or one application of a file."""

    by: Membership
    variables: ReadOnly[str, str] = field(default_factory=dict)
    new_targets: list[tuple[Target, bool]] = field(default_factory=list)
    """Those that it has made, each with whether navi generated its secret."""


@dataclass(frozen=True)
class Item:
    """A stored thing."""

    name: str
    data: Any
    """As the file shows it."""
    row: Any = None
    is_exported: bool = True
    """If not, it is not pruned either."""


Items = dict[Hashable, Item]


@dataclass
class Entry:
    """A thing as the file wants it."""

    node: Mapping
    fields: Data


@contextmanager
def blaming(node: Mapping, *, name: str | None = None) -> Iterator[None]:
    """Gives a refusal the line of its field, or else that of the key `name` or of the node."""
    try:
        yield
    except Refusal as refusal:
        kind = type(refusal) if type(refusal) in (Conflict, Forbidden) else Refusal
        culprit = "target" if refusal.field == "target_id" else refusal.field or name
        message = str(refusal).removeprefix(f"{culprit}: ")
        where = f"Line {node.line_of(culprit)}" + (f", {culprit}" if culprit else "")
        raise kind(f"{where}: {message}", code=refusal.code) from None


def folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def told_apart(names: dict[Any, str], *, longest: int, taken: Iterable[str] = ()) -> dict[Any, str]:
    """Of namesakes, the later ones become “alerts (2)”, “alerts (3)” and so on."""
    real, used, unique = {*map(folded, names.values())}, {*map(folded, taken)}, {}
    for key, name in names.items():
        if folded(name) in used:
            numbered = (f"{name[: longest - 10]} ({number})" for number in count(2))
            name = next(n for n in numbered if folded(n) not in real and folded(n) not in used)
        unique[key] = name
        used.add(folded(name))
    return unique


class Section(ABC):
    key: ClassVar[str]
    noun: ClassVar[str]
    shape: ClassVar[type[serializers.Serializer[Any]]] = serializers.Serializer
    left_out: ClassVar[ReadOnly[str, str]] = {}
    """The REST fields that the file does not have under that name, each with the reason."""

    def __init__(self, job: Job) -> None:
        self.job = job

    @property
    def workspace(self) -> Workspace:
        return self.job.by.workspace

    @abstractmethod
    def items(self) -> Items:
        """What is stored now."""

    @abstractmethod
    def export(self) -> Any:
        """The value of its key. None leaves the key out."""

    @abstractmethod
    def read(self, document: Mapping) -> None:
        """Check its part of the file. No transaction is open yet, so it may use the network."""

    @abstractmethod
    def write(self, *, prunable: Collection[Hashable]) -> list[Hashable]:
        """Store what was read. Returns the items that the file does not name and that remain."""

    @property
    def tells_a_service(self) -> bool:
        return False

    def announced(self) -> AbstractContextManager[Any]:
        """Tells other services of the change, and takes that back if the block fails."""
        return nullcontext()

    def own_fields(self) -> dict[str, Field]:
        """Those that the file has beside the REST fields, or in their place."""
        return {}

    @cached_property
    def serializer(self) -> serializers.Serializer[Any]:
        serializer = self.shape()
        for name, each in [*serializer.fields.items()]:
            if each.read_only or name in self.left_out:
                del serializer.fields[name]
        for name, each in self.own_fields().items():
            serializer.fields[name] = each
        return serializer

    def checked(self, node: Any, *, line: int) -> Entry:
        if not isinstance(node, Mapping):
            raise at_line(line, f"{self.key} takes fields, each written as `name: value`.")
        given = _given(node, self.serializer)
        try:
            return Entry(node, dict(self.serializer.run_validation(given)))
        except serializers.ValidationError as error:
            assert isinstance(error.detail, dict)
            name, problem = next(iter(error.detail.items()))
            with blaming(node):
                raise Refusal(_first_sentence(problem), field=str(name)) from None

    def shown(self, row: Any, **known: Any) -> Data:
        """Each field, read from the row unless it is among `known`."""
        data = {}
        for name, each in self.serializer.fields.items():
            if name in known:
                data[name] = known[name]
            else:
                value = getattr(row, name)
                data[name] = None if value is None else each.to_representation(value)
        return data


class ListSection(Section):
    """An entry says all that there is to say of its thing: an omitted field takes its default."""

    model: ClassVar[type[Model] | None] = None
    always_shown: ClassVar[tuple[str, ...]] = ()
    """The fields that an export has even where they hold their default."""
    most: ClassVar[int | None] = None
    entries: list[Entry]

    @abstractmethod
    def identity(self, data: Data) -> Hashable:
        """What an entry has in common with the stored thing that it means."""

    @abstractmethod
    def save(self, entry: Entry, stored: Item | None) -> None: ...

    @abstractmethod
    def remove(self, row: Any) -> None: ...

    @cached_property
    def defaults(self) -> Data:
        blank = self.model() if self.model else None
        stored = {each.name for each in self.model._meta.fields} if self.model else set()
        stored.discard("target")  # The file's field of that name holds a name.
        names = dict(self.serializer.fields.items())
        return {name: getattr(blank, name) if name in stored else None for name in names}

    def brief(self, data: Data, **defaults: Any) -> Data:
        """Without what goes without saying."""
        defaults = self.defaults | defaults
        return {
            name: value
            for name, value in data.items()
            if value is not None and (value != defaults[name] or name in self.always_shown)
        }

    def export(self) -> list[Data]:
        return [item.data for item in self.items().values() if item.is_exported]

    def read(self, document: Mapping) -> None:
        nodes, line = document[self.key], document.lines[self.key]
        if not isinstance(nodes, list | None):
            raise at_line(line, f"{self.key} takes a list. Begin each {self.noun} with “- ”.")
        if self.most and len(nodes or []) > self.most:
            raise at_line(line, f"There can be at most {self.most} {self.key}.")
        self.entries = [self.checked(node, line=line) for node in nodes or []]

    def write(self, *, prunable: Collection[Hashable]) -> list[Hashable]:
        items = self.items()
        matches = self.match(items)
        matched = set(matches)
        unnamed = [key for key in items if key not in matched]
        # First, so that what they held is free: a secret, or a place under a limit.
        for key in unnamed:
            if key in prunable:
                self.remove(items[key].row)
        for entry, key in zip(self.entries, matches, strict=True):
            with blaming(entry.node):
                self.save(entry, items.get(key))
        return [key for key in unnamed if key not in prunable]

    def match(self, items: Items) -> list[Hashable]:
        """For each entry its item's key, or None. Of namesakes, the unchanged ones pair first."""
        free: dict[Hashable, list[Hashable]] = defaultdict(list)
        for key, item in items.items():
            free[self.identity(item.data)].append(key)
        matches: list[Hashable] = [None] * len(self.entries)
        for must_be_equal in (True, False):
            for index, entry in enumerate(self.entries):
                namesakes = free[self.identity(entry.fields)] if matches[index] is None else []
                for key in namesakes:
                    if not must_be_equal or self.is_as_stored(entry, items[key]):
                        matches[index] = key
                        namesakes.remove(key)
                        break
        return matches

    def is_as_stored(self, entry: Entry, stored: Item) -> bool:
        return bool(self.defaults | entry.fields == self.defaults | stored.data)

    def refuse_namesakes(self) -> None:
        lines: dict[Hashable, int] = {}
        for entry in self.entries:
            if (name := self.identity(entry.fields)) in lines:
                message = f"The {self.noun} on line {lines[name]} has this name already."
                raise at_line(entry.node.line, message)
            lines[name] = entry.node.line


def _given(node: Mapping, serializer: serializers.Serializer[Any]) -> Data:
    """Refuses what DRF would ignore, or explain in its own terms."""
    given = {}
    for name, value in node.items():
        line, each = node.lines[name], serializer.fields.get(name)
        if each is None:
            hint = name_the_nearest(name, serializer.fields)
            raise at_line(line, f"There is no field “{clip(name, 60)}” here. {hint}")
        if isinstance(value, dict | list) and isinstance(each, serializers.CharField):
            raise at_line(line, f"{name} takes text. {QUOTE_IT}")
        if isinstance(each, serializers.ChoiceField) and value:
            choices = [str(choice) for choice in each.choices]
            if str(value).strip().lower() not in choices:
                hint = name_the_nearest(str(value), choices)
                raise at_line(line, f"There is no {name} “{clip(str(value), 60)}”. {hint}")
        if isinstance(each, serializers.ListSerializer) and isinstance(value, list):
            assert isinstance(each.child, serializers.Serializer)
            value = [_given(v, each.child) if isinstance(v, Mapping) else v for v in value]
        if value is not None or each.allow_null:
            given[name] = value
        elif isinstance(each, serializers.ListField | serializers.ListSerializer):
            given[name] = []
        elif getattr(each, "allow_blank", False):
            given[name] = ""
    return given


def _first_sentence(problem: Any) -> str:
    while isinstance(problem, dict | list):
        inner = problem.values() if isinstance(problem, dict) else problem
        problem = next(filter(None, inner))
    return str(problem)
