"""Reads the shipped profiles and an operator's own."""

import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from agents.profiles.profile import ASSISTANT, DISPATCHER, SECRETARY, Profile, fold_id

SHIPPED = Path(__file__).parent


@dataclass(frozen=True)
class Catalogue:
    profiles: dict[str, Profile] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """One sentence for each file that was left out."""


def load_profiles(extra_dir: Path | None, known_tools: Collection[str]) -> Catalogue:
    """An operator's file replaces the shipped profile of its name, unless the file is bad."""
    catalogue = Catalogue({path.stem: _read(path) for path in _files(SHIPPED)})
    try:
        paths = _files(extra_dir) if extra_dir and extra_dir.exists() else []
    except OSError as error:
        catalogue.problems.append(f"{extra_dir}: {error.strerror}")
        return catalogue
    sources: dict[str, Path] = {}
    for path in paths:
        try:
            profile = _read(path)
            _check(profile, known_tools)
            if profile.id in sources:
                raise ValueError(f"{sources[profile.id].name} already defines {profile.id}")
        except (OSError, ValueError) as error:
            catalogue.problems.append(f"{path}: {_cause(error)}")
        else:
            catalogue.profiles[profile.id] = profile
            sources[profile.id] = path
    return catalogue


def _files(folder: Path) -> list[Path]:
    # Editors and macOS leave dot files beside the real ones.
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(path for path in visible if path.suffix.lower() == ".toml")


def _read(path: Path) -> Profile:
    fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if "id" in fields:
        raise ValueError("remove id, since the file's name is the id")
    return Profile(id=fold_id(path.stem), **fields)


def _check(profile: Profile, known_tools: Collection[str]) -> None:
    if unknown := [name for name in profile.tools if name not in known_tools]:
        known = ", ".join(sorted(known_tools))
        raise ValueError(f"no such tool: {', '.join(unknown)} (there are {known})")
    if profile.id == ASSISTANT and (profile.hidden or profile.admin_only):
        raise ValueError("assistant is everyone's fallback and must stay open to everyone")
    if profile.id == SECRETARY and profile.hidden:
        raise ValueError("secretary is an admin's fallback and must stay visible")
    if profile.id == DISPATCHER and not profile.hidden:
        raise ValueError("dispatcher only routes events and must stay hidden (hidden = true)")


def _cause(error: OSError | ValueError) -> str:
    if isinstance(error, ValidationError):
        return "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
    if isinstance(error, UnicodeError):
        return "the file is not UTF-8 text"
    return str(error)
