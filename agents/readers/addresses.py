"""Reads a header of mail addresses as its sender meant it.

The standard library takes the comma of `Example, Shop <shop@example.org>` to end an address, and
its answer to other such faults differs between Python's versions.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import idna

from agents.readers.mime import decode_words

_TOKEN = re.compile(
    r"""
    "(?P<quoted>(?:[^"\\]|\\.)*)"
    | \((?P<comment>[^()]*)\)
    | <(?P<bracketed>[^<>]*)>
    | (?P<end>[,;]|\Z)
    | (?P<plain>\\.|[^"(<,;\\]+|.)
    """,
    re.VERBOSE | re.DOTALL,
)
_BARE_ADDRESS = re.compile(r"[^\s@]+@[^\s@]+")
_PLAIN_ADDRESS = re.compile(r"([\w!#$%&'*+/=^`{|}~.-]{1,64})@([\w.-]{1,253})")


class Address(NamedTuple):
    name: str
    email: str
    """In lower case. Empty if the header holds only a name."""


def read(header: str) -> Iterator[Address]:
    names: list[str] = []
    for words, comments, email in _entries(header):
        # What precedes a colon names a group.
        if not email and _BARE_ADDRESS.fullmatch(bare := words.rpartition(":")[2].strip()):
            words, email = "", bare
        names += filter(None, [words or comments])
        if email:
            yield Address(decode_words(", ".join(names)), email.lower())
            names = []
    if names:
        yield Address(decode_words(", ".join(names)), "")


def sendable(email: str) -> str:
    """The address as SMTP takes it. Empty if a server could read it as another, or as several."""
    if not (plain := _PLAIN_ADDRESS.fullmatch(email)):
        return ""
    try:
        return f"{plain[1]}@{plain[2] if plain[2].isascii() else idna.encode(plain[2]).decode()}"
    except UnicodeError:
        return ""


def _entries(header: str) -> Iterator[tuple[str, str, str]]:
    """Between each two commas: the words, the comments, and the last address in angle brackets."""
    words, comments, email = list[str](), list[str](), ""
    for token in _TOKEN.finditer(header):
        if token.lastgroup == "end":
            yield "".join(words).strip(), " ".join(comments), email
            words, comments, email = [], [], ""
        elif token.lastgroup == "bracketed":
            email = token["bracketed"].strip()
        elif token.lastgroup == "comment":
            comments.append(token["comment"])
        else:
            words.append(token["plain"] or re.sub(r"\\(.)", r"\1", token["quoted"]))
