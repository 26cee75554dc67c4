"""What a forge says was done to an issue or a pull request, and whether a tool call did it.

navi often writes with its owner's account, so an event's author proves nothing. What it wrote does.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from agents.text import parse_json
from synapse_app.wire.body import text_at

Names = frozenset[str]
"""The ways to name one thing, such as a label's name and its id."""

_FIELDS = {
    "text": r"body|content|comment|text|note|description",
    "title": r"title",
    "state": r"state|state_event",
    "assignee": r"assignees?|assignee_ids?",
    "repository": r"repo|repository|repo_name|project|project_id|project_path",
    "number": r"(\w+_)?(number|index|iid)|(comment|note)_?id|issuenumber|pullnumber",
    "labels": r"labels?|label_ids?",
    "add_labels": r"add_labels",
    "remove_labels": r"remove_labels",
}
_NUMBERED = ("issues", "pulls", "merge_requests", "comments", "notes")


def names(*texts: object) -> Names:
    return frozenset(filter(None, (" ".join(str(text).split()).casefold() for text in texts)))


def each_named(things: Any, *paths: str) -> frozenset[Names]:
    """Of a payload's list of labels or people."""
    listed = things if isinstance(things, list) else []
    return frozenset(names(*(text_at(thing, path) for path in paths)) for thing in listed)


@dataclass
class Write:
    """A call through an HTTP connection or to an MCP server, as a forge would read it."""

    fields: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    is_removal: bool = False
    replaces_labels: bool = False

    @classmethod
    def of_request(cls, method: str, url: str, body: str) -> "Write":
        write, parts = cls(is_removal=method == "DELETE"), urlsplit(url)
        steps = unquote(parts.path).strip("/").split("/")
        for before, step in pairwise(steps):
            kind = "number" if before in _NUMBERED else "labels" if before == "labels" else ""
            write.fields[kind or "repository"] |= names(step)
        content: Any = parse_qs(body)
        with suppress(ValueError):
            content = parse_json(body)
        write._read([parse_qs(parts.query), content], "labels" if steps[-1] == "labels" else "")
        is_adding = method == "POST" and steps[-1] == "labels"
        is_clearing = write.is_removal and steps[-1] == "labels"
        write._settle_labels(is_adding=is_adding, is_clearing=is_clearing)
        return write

    @classmethod
    def of_tool(cls, name: str, arguments: dict[str, Any]) -> "Write":
        words = set(re.split(r"[\W_]+", f"{name} {arguments.get('method', '')}".lower()))
        write = cls(is_removal=bool(words & {"delete", "remove", "clear"}))
        if not words & {"get", "list", "search", "read"}:
            write._read(arguments, "")
        write._settle_labels(is_adding="add" in words, is_clearing={"clear", "labels"} <= words)
        return write

    def _read(self, value: Any, kind: str) -> None:
        if isinstance(value, dict):
            for key, inner in value.items():
                kinds = (k for k, keys in _FIELDS.items() if re.fullmatch(keys, key.lower()))
                self._read(inner, kind if key == "name" else next(kinds, ""))
        elif isinstance(value, list):
            for inner in value or [""]:
                self._read(inner, kind)
        elif kind.endswith("labels"):
            self.fields[kind] |= names(*str(value).split(","))
        elif kind:
            self.fields[kind] |= names(*str(value).split("/") if kind == "repository" else [value])

    def _settle_labels(self, *, is_adding: bool, is_clearing: bool) -> None:
        has_labels = "labels" in self.fields
        self.replaces_labels = is_clearing or (has_labels and not (is_adding or self.is_removal))
        self.fields["remove_labels" if self.is_removal else "add_labels"] |= self.fields["labels"]


@dataclass(frozen=True)
class Change:
    repository: Names
    number: str
    action: str
    title: Names = field(default=frozenset(), compare=False)
    """A call that opens an issue cannot know its number."""
    wrote: frozenset[tuple[str, Names]] = frozenset()
    """Each field that was set, with its new value."""
    added: frozenset[Names] = frozenset()
    removed: frozenset[Names] = frozenset()
    labels: frozenset[Names] | None = field(default=None, compare=False)
    """Gitea tells only which labels there are now."""
    is_deletion: bool = False
    comment_id: str = field(default="", compare=False)

    @property
    def has_words(self) -> bool:
        return any(kind in ("text", "title") for kind, _ in self.wrote)

    def could_come_from(self, write: Write) -> bool:
        checks = [*self._checks(write)]
        given = write.fields
        if self.is_deletion:
            is_there = self.comment_id in given["number"]
        else:
            is_there = bool({self.number, self.comment_id} & given["number"])
            is_there |= not given["number"] and bool(self.title & given["title"])
        return is_there and bool(self.repository & given["repository"] and checks) and all(checks)

    def _checks(self, write: Write) -> Iterator[object]:
        adds, removes = write.fields["add_labels"], write.fields["remove_labels"]
        if self.is_deletion:
            yield write.is_removal and not removes
        for kind, value in self.wrote:
            yield value & write.fields[kind]
        for label in self.added:
            yield label & adds
        for label in self.removed:
            yield label & removes or (write.replaces_labels and not label & adds)
        if self.labels is not None and write.replaces_labels:
            # Gitea's report of a replacement lists no labels at all.
            yield all(label & adds for label in self.labels)
        elif self.labels is not None:
            present = set[str]().union(*self.labels)
            yield (adds or removes) and adds <= present and not removes & present


def wrote(**fields: Iterable[str]) -> frozenset[tuple[str, Names]]:
    return frozenset((kind, names(*values)) for kind, values in fields.items())
