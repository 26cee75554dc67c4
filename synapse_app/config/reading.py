"""Reads a configuration file into mappings, lists and text that know their lines.

Every scalar but null stays text, and the field that takes it says what it means. YAML's own
guesses would turn the name `no` into false, and the key `22:00` into 1320.
"""

from collections.abc import Iterator
from typing import Any

import yaml

from agents.text import clip, storable
from sessions_app.errors import Refusal

MAX_BYTES = 5 * 1024 * 1024
MAX_DEPTH = 20
TOO_LARGE = "A configuration file has at most 5 MiB, also once its aliases are expanded."
QUOTE_IT = "Put text in quotes if it begins with one of * & ! { [ % @ ` or holds “: ”."

_HINTS = {
    "\t": "Indent with spaces, not tabs.",
    "\N{NO-BREAK SPACE}": "There is a no-break space on this line or the one before it.",
    "```": "Take out the lines with ```.",
}
_NULLS = ("", "~", "null", "Null", "NULL")
_MERGE = "<<"


class Mapping(dict[str, Any]):
    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}

    def line_of(self, name: str | None) -> int:
        """Of this key, here or in a mapping within, such as a connection's `config`."""
        holders = [self, *(inner for inner in self.values() if isinstance(inner, Mapping))]
        return next((each.lines[name] for each in holders if name in each.lines), self.line)


def at_line(line: int, message: str) -> Refusal:
    return Refusal(f"Line {line}: {message}")


def read(source: bytes) -> Mapping:
    if len(source) > MAX_BYTES:
        raise Refusal(TOO_LARGE, code="too_large")
    try:
        document = _Reader(yaml.parse(source, yaml.CSafeLoader)).document()
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or bracket is noticed far below the line on which it was opened.
        is_unclosed = "quoted scalar" in str(error.context) or "flow" in str(error.context)
        mark = error.context_mark if is_unclosed else error.problem_mark
        line = mark.line + 1 if mark else 1
        message = f"This is not valid YAML: {error.problem}. {_hint(source, line)}"
        raise at_line(line, message) from None
    except yaml.reader.ReaderError as error:
        line = source.count(b"\n", 0, error.position) + 1
        raise at_line(line, f"Save the file as UTF-8 text. It has an {error.reason}.") from None
    if not isinstance(document, Mapping):
        raise at_line(1, "The file must hold keys such as `settings:` or `rules:`.")
    return document


def _hint(source: bytes, line: int) -> str:
    """Names what is hard to see on this line, or on the one before it."""
    near = b"".join(source.split(b"\n", line)[max(line - 2, 0) : line])
    return next((hint for text, hint in _HINTS.items() if text.encode() in near), QUOTE_IT)


class _Reader:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        """Each one's value, size and height."""
        self._size = 0
        self._deepest = 0

    def document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(next(self._events), depth=0)
                if found is not None and value is not None:
                    raise at_line(_line(event), "The file must hold one document only.")
                found = found if value is None else value
        return found

    def _value(self, event: Any, *, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise at_line(_line(event), f"No anchor above has this name. {QUOTE_IT}")
            value, size, height = self._anchors[event.anchor or ""]
            self._count(event, size, depth + height)
            return value
        if event.tag:
            raise at_line(_line(event), f"YAML's tags are not taken. {QUOTE_IT}")
        size_before, deepest_before, self._deepest = self._size, self._deepest, depth
        self._count(event, 1 + len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in _NULLS else storable(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(each, depth=depth + 1) for each in self._until_end()]
        else:
            value = self._mapping(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _mapping(self, start: Any, depth: int) -> Mapping:
        mapping = Mapping(_line(start))
        for event in self._until_end():
            name = self._value(event, depth=depth)
            if not isinstance(name, str):
                raise at_line(_line(event), f"A key must be text. {QUOTE_IT}")
            if name in mapping:
                first = mapping.lines[name]
                raise at_line(_line(event), f"{clip(name, 60)} is on line {first} already.")
            mapping.lines[name] = _line(event)
            mapping[name] = self._value(next(self._events), depth=depth)
        if _MERGE in mapping:
            _merge(mapping)
        return mapping

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _count(self, event: Any, size: int, depth: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if self._size > MAX_BYTES:
            raise Refusal(f"Line {_line(event)}: {TOO_LARGE}", code="too_large")
        if depth > MAX_DEPTH:
            raise at_line(_line(event), f"This is nested more than {MAX_DEPTH} levels deep.")


def _merge(mapping: Mapping) -> None:
    """`<<: *anchor` gives the keys that the mapping does not have itself."""
    merged = mapping.pop(_MERGE)
    for other in merged if isinstance(merged, list) else [merged]:
        if not isinstance(other, Mapping):
            raise at_line(mapping.lines[_MERGE], "Only a mapping can be merged.")
        for name, value in other.items():
            mapping.setdefault(name, value)
            mapping.lines.setdefault(name, other.lines[name])


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
