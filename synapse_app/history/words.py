"""Splits text into the words that are indexed and searched, alike for both databases."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

LONGEST_WORD = 60
MOST_WORDS = 5000
MOST_CHARACTERS = 200_000

# Chinese, Japanese, Korean, Thai, Lao, Burmese and Khmer, in which spaces do not part words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_PIECES = re.compile(f"([{_UNSPACED}]+)|[^\\s{_UNSPACED}]+")
_ACCENTS = re.compile("[\u0300-\u036f]")


def to_index(text: str) -> list[str]:
    return [*dict.fromkeys(_split(text[:MOST_CHARACTERS], with_letters=True))][:MOST_WORDS]


def to_find(query: str) -> list[str]:
    return [*dict.fromkeys(_split(query, with_letters=False))]


def owner(workspace_id: int) -> str:
    """A word that no text has, by which the index itself keeps users apart."""
    return f"§{workspace_id}"


def _split(text: str, *, with_letters: bool) -> Iterator[str]:
    """Text without spaces is indexed by its single letters and by each pair of them."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    spaced = unicodedata.normalize("NFC", plain).translate(_Separators())
    for piece in _PIECES.finditer(spaced):
        if run := piece[1]:
            yield from run if with_letters or len(run) == 1 else ()
            yield from map("".join, pairwise(run))
        else:
            yield piece[0][:LONGEST_WORD]


class _Separators(dict[int, int]):
    """A table for `str.translate` that turns all but letters, marks and digits into spaces."""

    def __missing__(self, code: int) -> int:
        self[code] = code if unicodedata.category(chr(code))[0] in "LMN" else ord(" ")
        return self[code]
