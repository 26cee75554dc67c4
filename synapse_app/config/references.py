"""`${NAME}` in a file stands for an environment variable, so that the file holds no secret."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from django.conf import settings

from agents.text import storable
from sessions_app.errors import Refusal

REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^${}]*))?\}")
"""`${NAME}`, or `${NAME:-default}` as in a shell. With a second dollar sign it is plain text."""


@dataclass(frozen=True)
class Secret:
    """A stored secret. It is compared by its value, and written as its reference."""

    variable: str = field(compare=False)
    value: str = field(repr=False)

    @property
    def reference(self) -> str:
        return f"${{{self.variable}}}"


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


def escape(text: str) -> str:
    return REFERENCE.sub(lambda found: f"{found[0][:1]}{found[0]}", text)
