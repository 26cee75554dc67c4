"""`${NAME}` in a file stands for an environment variable, so that the file holds no secret."""

import glob
import hashlib
import re
import string
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import pairwise

from django.conf import settings

from agents.text import storable
from sessions_app.errors import Refusal

REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^${}]*))?\}")
"""`${NAME}`, or `${NAME:-default}` as in a shell. With a second dollar sign it is plain text."""

_MISTYPED = re.compile(r"\$\{|(?<!\S)\$[A-Z_][A-Z0-9_]{2,}\s*$")

_KEY_NAME = r"""
    (?:key|token|secret|pass(?:word|wd|phrase)?|pwd|auth(?:orization)?|sig|signature|credentials?
    | cookie|bearer|jwt|(?<![a-z])(?:k|pw|pat|pin)|(?<![a-z_-])code|(?:access|auth)[_-]?code)
"""
_KEY_OPTION = re.compile(rf"(?!--no-)--?[\w-]*{_KEY_NAME}", re.ASCII | re.IGNORECASE | re.VERBOSE)
_KEY = re.compile(
    rf"""
    ^--?[\w-]*{_KEY_NAME}=(?P<option>.+)
    | {_KEY_NAME}=(?:(?:bearer|basic|token)[ ]+)?(?P<named>[^&\s]+)
    | {_KEY_NAME}["']?:[ ]*["'](?P<quoted>[^"']+)
    # Not the end of a path, and not before a path or a port, as in Docker's `-v ~/key:/key`.
    | (?<![^\s=,;{{"'])[\w.-]*{_KEY_NAME}["']?:(?!/|[0-9]{{1,5}}(?:/|$))[ ]*(?P<header>[^\s"'].*)
    | ://[^/\s:@]*:(?P<password>[^/\s]+)@
    | https?://(?P<user>[^/\s:@?]+)@
    # An escape such as %20 is no part of the word after it.
    | (?:(?<![a-z0-9%])|(?<=%[0-9a-f]{{2}}))(?P<random>
        (?=[a-z]*[0-9])(?=[0-9]*[a-z])(?:[a-z0-9]{{20,}}|[0-9a-f]{{16,}})
        | (?-i:(?=[A-Z0-9]*[a-z])(?=[a-z0-9]*[A-Z])(?=[A-Za-z]*[0-9]+[A-Za-z]))[a-z0-9]{{8,}}
        | [0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}
    )
    """,
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
"""What looks like a key inside an address: by its name, by its place, or since it is random."""
_IN_A_KEY = f"{string.ascii_letters}{string.digits}_-+=%~$"


@dataclass(frozen=True)
class Secret:
    """A stored secret. It is compared by its value, and written as its reference."""

    variable: str = field(compare=False)
    value: str = field(repr=False)
    before: str = ""
    after: str = ""
    """The text around it, if it is a part of an address."""

    @property
    def reference(self) -> str:
        return f"{escape(self.before)}${{{self.variable}}}{escape(self.after)}"


class SecretNames:
    """Gives each secret of one export a variable of its own."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def secret(self, value: str, *path: str) -> Secret:
        words = " ".join(path)
        variable = "_".join(re.findall(r"[A-Za-z0-9]+", words)).upper()
        if variable in self._taken or not words.isascii():
            variable += "_" + hashlib.sha256(repr(path).encode()).hexdigest()[:6].upper()
        self._taken.add(variable)
        return Secret(variable, value)

    def without_key(self, address: str, *path: str) -> Secret | str:
        """One variable stands for all from its first key to its last."""
        spans = [found.span(found.lastgroup or 0) for found in _KEY.finditer(address)]
        if not spans or _KEY_OPTION.fullmatch(address):
            return escape(address)
        before, after = address[: spans[0][0]], address[spans[-1][1] :].lstrip(_IN_A_KEY)
        before = before.rstrip(_IN_A_KEY.replace("=", ""))
        key = address[len(before) : len(address) - len(after)]
        return replace(self.secret(key, *path, "key"), before=before, after=after)

    def without_keys(self, arguments: list[str], *path: str) -> list[Secret | str]:
        """A command's arguments. All that follows an option such as `--token` is a key."""
        return [
            self.secret(argument, *path, str(number), "key")
            if _KEY_OPTION.fullmatch(option) and not argument.startswith("--")
            else self.without_key(argument, *path, str(number))
            for number, (option, argument) in enumerate(pairwise(["", *arguments]), 1)
        ]


class Unset(Exception):
    """With the variable's name."""


def resolve(text: str, variables: Mapping[str, str], *, field: str) -> str:
    """Raises Unset. An empty variable counts as unset, since CI makes one of a missing secret."""

    def value_of(found: re.Match[str]) -> str:
        is_escaped, name, default = found.groups()
        if is_escaped:
            return found[0][1:]
        # Or a proposed file could have navi send its own keys to a server of the author's choice.
        if name.isupper() and hasattr(settings, name):
            raise Refusal(f"{name} is one of navi's own settings. Use another name.", field=field)
        if variables.get(name, "").strip():
            return storable(variables[name])
        if default is None:
            raise Unset(name)
        return default

    return REFERENCE.sub(value_of, text)


def refuse_mistyped(secret: str, *, field: str) -> None:
    """Or `$NAME` would become the secret itself, and whoever reads the file would know it."""
    if _MISTYPED.search(REFERENCE.sub("_", secret)):
        message = "Write a reference as ${NAME}, with only letters, digits and _ in its name."
        raise Refusal(message, field=field)


def could_be(text: str, value: str) -> bool:
    """Would some values of its variables make this of the text?"""
    plain, end = [""], 0
    for found in REFERENCE.finditer(text):
        plain[-1] += text[end : found.start()] + (found[0][1:] if found[1] else "")
        plain += [] if found[1] else [""]
        end = found.end()
    plain[-1] += text[end:]
    return fnmatchcase(value, "*".join(map(glob.escape, plain)).strip())


def escape(text: str) -> str:
    return REFERENCE.sub(lambda found: f"{found[0][:1]}{found[0]}", text)
