"""Decides whether a text matches a query, and quotes the places where it does."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import NamedTuple

from agents.folding import fold, fold_character
from synapse_app.history.queries import Query
from synapse_app.history.texts import Part, Text

MOST_QUOTED = 3
CHARACTERS_BEFORE, CHARACTERS_AFTER = 40, 60


class Hit(NamedTuple):
    """Where a term is in a part's folded text."""

    part: Part
    start: int
    end: int


class Piece(NamedTuple):
    text: str
    is_hit: bool = False


@dataclass(frozen=True)
class Snippet:
    pieces: list[Piece]

    def __str__(self) -> str:
        return "".join(piece.text for piece in self.pieces)


@dataclass(frozen=True)
class Match:
    pk: int
    text: Text
    hits: list[Hit]

    @property
    def parts(self) -> set[Part]:
        """Those that decided the match. The snippet quotes no other."""
        return {hit.part for hit in self.hits}

    def snippet(self) -> Snippet:
        pieces: list[Piece] = []
        for part, text in self.text.items():
            hits = [hit for hit in self.hits[:MOST_QUOTED] if hit.part is part]
            for number, passage in enumerate(_passages(text, _unfolded(text, hits))):
                label = "Answer: " if part is Part.ANSWER and not number else ""
                pieces += [Piece(f" · {label}" if pieces else label), *passage]
        return Snippet([piece for piece in pieces if piece.text])


def match(pk: int, text: Text, query: Query) -> Match | None:
    """A term counts in the first part that has it, so a later part decides only if it must."""
    folded = {part: fold(each) for part, each in text.items()}
    hits = []
    for alternatives in query:
        places = (
            Hit(part, *found.span())
            for part in folded
            for term in alternatives
            if (found := term.pattern.search(folded[part]))
        )
        if (hit := next(places, None)) is None:
            return None
        hits.append(hit)
    return Match(pk, text, hits)


def _unfolded(text: str, hits: list[Hit]) -> list[range]:
    """The hits' places in the text as it was written, in order."""
    if text.isascii() or not hits:
        return [range(start, end) for _, start, end in sorted(hits)]
    ends = [*accumulate(map(len, map(fold_character, text)))]
    return [
        range(bisect_right(ends, start), bisect_left(ends, end) + 1)
        for _, start, end in sorted(hits)
    ]


def _passages(text: str, places: list[range]) -> Iterator[list[Piece]]:
    """Each place with its surroundings in its line. Places that are close share a passage."""
    marked = {position for place in places for position in place}
    spans: list[tuple[int, int]] = []
    for place in places:
        start = max(place.start - CHARACTERS_BEFORE, text.rfind("\n", 0, place.start) + 1)
        after = text[place.stop : place.stop + CHARACTERS_AFTER].partition("\n")[0]
        end = place.stop + len(after)
        if spans and start <= spans[-1][1]:
            start, earlier_end = spans.pop()
            end = max(end, earlier_end)
        spans.append((start, end))
    for start, end in spans:
        runs = groupby(range(start, end), key=marked.__contains__)
        yield [
            Piece("…" if start and text[start - 1] != "\n" else ""),
            *(Piece("".join(text[at] for at in run), is_hit) for is_hit, run in runs),
            Piece("…" if text[end : end + 1].strip("\n") else ""),
        ]
