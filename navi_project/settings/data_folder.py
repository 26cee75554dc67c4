"""Prepares NAVI_DATA_DIR, and the key that navi keeps in it."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured


def make_private(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True, mode=0o700)
        if path.stat().st_mode & 0o077:
            path.chmod(0o700)
    except OSError as error:
        raise ImproperlyConfigured(f"NAVI_DATA_DIR cannot be used: {error}.") from error
    return path


def generated_keys(path: Path) -> list[str]:
    """The key, and after it those that an interrupted rotation has left."""
    try:
        if not path.exists():
            _write_key(path)
        return path.read_text().strip().split("\n")
    except OSError as error:
        raise ImproperlyConfigured(f"NAVI_DATA_DIR cannot be used: {error}.") from error


def new_key() -> str:
    return secrets.token_urlsafe(48)


def replace_keys(path: Path, keys: list[str]) -> None:
    """They are on the disk when this returns, since nothing else can read what they encrypt."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write("\n".join(keys))
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _write_key(path: Path) -> None:
    # A link appears whole or not at all, so processes that start together agree on one key.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(new_key())
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            path.hardlink_to(draft.name)
