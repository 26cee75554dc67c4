"""Cuts folded text into the n-grams that are indexed, alike for both databases.

A text that holds a term holds all of the term's n-grams too. So the index names every row that
could match, and a few that do not. Where a text has too many n-grams, the names of its largest
families stand in for their members.
"""

import re
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

LENGTH = 3
MOST_GRAMS = 20_000
FAMILIES_PER_LENGTH = 8

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese, Chinese, Korean and emoji. Spaces do not part their
# words, and a word may be one character.
_UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U0001f000-\U0001faff\U00020000-\U000323af"
)
# To Python, the vowel signs of India's scripts are not letters.
_INDIC = "\u0900-\u0963\u0966-\u0dff"
LETTER = f"(?:[^\\W_{_UNSPACED}]|[{_INDIC}])"
"""A pattern for a letter or digit of a script that has spaces between its words."""
SEPARATOR = f"[^\\w\\n{_INDIC}{_UNSPACED}]"

_PIECES = re.compile(f"([{_UNSPACED}]+)|([^ {_UNSPACED}]+)")
_SHORT_WORDS = re.compile(f"(?<!{LETTER}){LETTER}{{1,{LENGTH - 1}}}(?!{LETTER})")
# Both databases read ASCII punctuation as syntax. No folded text has its full-width twins.
_FULL_WIDTH = {ord(mark): ord(mark) + 0xFEE0 for mark in string.punctuation}


def to_index(folded: str) -> list[str]:
    distinct = " ".join(dict.fromkeys(folded.split()))
    grams = dict.fromkeys(_SHORT_WORDS.findall(distinct))
    grams |= dict.fromkeys(_parts(distinct))
    if len(grams) <= MOST_GRAMS:
        return [*grams]
    kept: list[str] = []
    for name, members in sorted(families(grams).items(), key=lambda family: len(family[1])):
        kept += members if len(kept) + len(members) <= MOST_GRAMS else [name]
    return kept


def to_find(folded: str, *, whole: bool) -> list[str]:
    short_words = _SHORT_WORDS.findall(folded) if whole else []
    return [*dict.fromkeys([*short_words, *_parts(folded)])]


def families(grams: Iterable[str]) -> dict[str, list[str]]:
    """Lengths stay apart, so that a long Chinese text is no candidate for an English word."""
    members = defaultdict(list)
    for gram in grams:
        members[len(gram), ord(gram[0]) % FAMILIES_PER_LENGTH].append(gram)
    return {f"§any{length}{number}": each for (length, number), each in members.items()}


def owner(workspace_id: int) -> str:
    """Longer than any n-gram of a text. By it, the index itself keeps workspaces apart."""
    return f"§{workspace_id:03}"


def _parts(text: str) -> Iterator[str]:
    for unspaced, spaced in _PIECES.findall(text.translate(_FULL_WIDTH)):
        yield from unspaced
        yield from map("".join, pairwise(unspaced))
        yield from (spaced[start : start + LENGTH] for start in range(len(spaced) - LENGTH + 1))
