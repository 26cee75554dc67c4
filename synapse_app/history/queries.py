"""Reads what a person types into a search: words, "quoted phrases" and OR."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from agents.folding import fold
from sessions_app.errors import Refusal
from synapse_app.history import grams, texts
from synapse_app.history.grams import LETTER, SEPARATOR

LONGEST = 500
MOST_WORDS = 30

_QUOTES = '"“”„«»「」\uff02'
_TERMS = re.compile(f"[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]|([^ {_QUOTES}]+)")
# What a sentence puts around a word, and the star that other searches want after a part of one.
_AROUND = "*,;:!?¿¡'`()[]{}<>、。"


@dataclass(frozen=True)
class Term:
    pattern: re.Pattern[str]
    """Finds it in folded text."""
    grams: list[str]


Query = list[list[Term]]
"""A match has one term of each inner list."""


def parse(typed: str) -> Query:
    if len(typed) > LONGEST:
        raise Refusal(f"A search has at most {LONGEST} characters.", field="q")
    query: Query = []
    is_alternative, count = False, 0
    for phrase, word in _TERMS.findall(texts.line(typed)):
        if word.upper() == "OR" and query:
            is_alternative = True
        elif words := [*_words(phrase or word)]:
            count += len(words)
            if not is_alternative:
                query.append([])
            query[-1].append(_term(words, is_quoted=bool(phrase)))
            is_alternative = False
    if count > MOST_WORDS:
        raise Refusal(f"A search has at most {MOST_WORDS} words.", field="q")
    return query


def _words(text: str) -> Iterator[str]:
    for typed in fold(text).split():
        word = typed.lstrip(_AROUND).rstrip(f"{_AROUND}.")
        says_something = any(unicodedata.category(each)[0] != "P" for each in word)
        if says_something and grams.to_find(word, whole=True):
            yield word


def _term(words: list[str], *, is_quoted: bool) -> Term:
    text = " ".join(words)
    pattern = f"{SEPARATOR}{{1,5}}".join(map(re.escape, words))
    # One or two letters are a part of nearly every event.
    whole = is_quoted or len(words) > 1 or len(text) < grams.LENGTH
    if whole and re.match(LETTER, text[0]):
        pattern = f"(?<!{LETTER}){pattern}"
    if whole and re.match(LETTER, text[-1]):
        pattern = f"{pattern}(?!{LETTER})"
    return Term(re.compile(pattern), grams.to_find(text, whole=whole))
