"""The configuration files that navi ships. Each one's first line is its title."""

from pathlib import Path

from agents.text import clip, name_the_nearest
from sessions_app.errors import Refusal

_FILES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}


def titles() -> dict[str, str]:
    return {name: text_of(name).partition("\n")[0].removeprefix("# ") for name in _FILES}


def text_of(name: str) -> str:
    if not (path := _FILES.get(name.strip().lower())):
        raise Refusal(f"There is no recipe “{clip(name, 60)}”. {name_the_nearest(name, _FILES)}")
    return path.read_text(encoding="utf-8")
