"""The one reader of navi's configuration: the environment, and then a `.env` file.

A value that cannot be used is refused with its variable's name. No message quotes the file or a
URL, because they hold secrets.
"""

import ipaddress
import re
import sys
from io import StringIO
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import environ
from django.core.exceptions import ImproperlyConfigured
from dotenv.parser import Binding, parse_stream

NAME = re.compile(r"\w+", re.ASCII)
# These are read in any letter case. Others are left alone, since `https_proxy` is a name too.
OWN_NAME = re.compile(
    r"(NAVI|SYNAPSE)_\w+|(DATABASE|REDIS|EMAIL)_URL|SECRET_KEY(_FALLBACKS)?", re.I
)


class Env(environ.Env):
    def get_value(
        self, var: str, cast: Any = None, default: Any = "", parse_default: bool = False
    ) -> Any:
        """A blank variable counts as unset, and a value is taken literally.

        django-environ would read a key that begins with "$" as the name of another variable.
        """
        if not (value := self.ENVIRON.get(var, "").strip()):
            return "" if default is self.NOTSET else default
        try:
            return self.parse_value(value, cast)
        except ValueError as error:
            raise ImproperlyConfigured(f"{var} {error}") from None

    def load_file(self, default: Path) -> None:
        """Set the variables of NAVI_ENV_FILE, or else of `default`, unless they are set already.

        `read_env` would skip a line that it cannot read, and log it with the secret in it.
        """
        named = self.str("NAVI_ENV_FILE")
        path = Path(named).expanduser() if named else default
        try:
            content = path.read_text(encoding="utf-8-sig")
        except (FileNotFoundError, IsADirectoryError):
            if named:
                print(f"NAVI_ENV_FILE is ignored: {path} is not a file.", file=sys.stderr)
            return
        except OSError as error:
            raise ImproperlyConfigured(f"{path} cannot be read: {error.strerror}.") from None
        except UnicodeError:
            raise ImproperlyConfigured(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        for name, value in _variables(content, path).items():
            try:
                self.ENVIRON.setdefault(name, value)
            except UnicodeError:
                raise ImproperlyConfigured(
                    f"{name} in {path} has a letter that this locale lacks. Set LANG=C.UTF-8."
                ) from None


def _variables(content: str, path: Path) -> dict[str, str]:
    variables = {}
    for entry in parse_stream(StringIO(content)):
        name, value = entry.key, entry.value
        if name is None and not entry.error:
            continue  # a comment
        # Skipping the line could start navi on another database, or with another key.
        if name is None or value is None or not NAME.fullmatch(name) or "\0" in value:
            raise ImproperlyConfigured(
                f"line {_line_number(entry)} of {path} is not NAME=value. "
                "Close its quotes, or begin it with # if it is a comment."
            )
        variables[name.upper() if OWN_NAME.fullmatch(name) else name] = value
    return variables


def _line_number(entry: Binding) -> int:
    """The parser counts an entry from the first of the blank lines above it."""
    text = entry.original.string
    return entry.original.line + text.removesuffix(text.lstrip()).count("\n")


# Casts, as in env("NAVI_CONCURRENCY", count, 32). An error's message follows the variable's name.


def count(value: str) -> int:
    if not value.isdecimal() or int(value) < 1:
        raise ValueError(f"must be a whole number above 0, not {value!r}.")
    return int(value)


def words(value: str) -> list[str]:
    return value.replace(",", " ").split()


def prices(value: str) -> dict[str, tuple[float, float]]:
    """By the model's name in lower case."""
    dollars = r"\s*\$?(\d{1,9}(?:\.\d*)?|\.\d+)\s*"
    found = {}
    for entry in filter(None, map(str.strip, value.split(","))):
        if not (parts := re.fullmatch(rf"([^\s=]+)\s*={dollars}/{dollars}", entry)):
            raise ValueError(
                "must list NAME=IN/OUT with commas between, in dollars for a million tokens, "
                f"such as openai/my-model=0.15/0.60, not {entry!r}."
            )
        found[parts[1].lower()] = float(parts[2]), float(parts[3])
    return found


def web_url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must begin with http:// or https:// and name a host.")
    return value.rstrip("/")


def postgres_url(value: str) -> str:
    if not value.lower().startswith(("postgres://", "postgresql://")):
        raise ValueError("must begin with postgres://. Unset it for SQLite.")
    return value


def redis_url(value: str) -> str:
    if not value.startswith(("redis://", "rediss://", "unix://")):
        raise ValueError("must begin with redis://, rediss:// or unix://.")
    return value


def networks(value: str) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    try:
        return [ipaddress.ip_network(item, strict=False) for item in words(value)]
    except ValueError as error:
        raise ValueError(f"must list addresses or networks: {error}.") from None


def time_zone(value: str) -> str:
    try:
        return ZoneInfo(value).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"must be like Europe/Berlin, not {value!r}.") from None
