"""Reads `.env` into the environment. No message quotes the file, because it holds secrets."""

import os
import re
import sys
from io import StringIO
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from dotenv.parser import Binding, parse_stream

NAME = re.compile(r"\w+", re.ASCII)
# These are read in any letter case. Others are left alone, since `https_proxy` is a name too.
OWN_NAME = re.compile(r"(NAVI|SYNAPSE)_\w+|(DATABASE|REDIS|EMAIL)_URL|SECRET_KEY", re.IGNORECASE)


def load(default: Path) -> None:
    """Set the variables of NAVI_ENV_FILE, or else of `default`, unless they are set already."""
    named = os.environ.get("NAVI_ENV_FILE", "").strip()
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
            os.environ.setdefault(name, value)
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
