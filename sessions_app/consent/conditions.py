"""The condition of a grant that covers only some calls of a tool."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from agents.text import clip, storable
from agents.tools import Arguments
from sessions_app.errors import Refusal


@dataclass(frozen=True)
class Condition:
    """An argument that is neither fixed nor free makes a call ask, since nobody has seen it."""

    fixed: Arguments
    """A call must give exactly these values."""
    free: list[str]
    """A call may give these any value, or leave them out."""

    @classmethod
    def fixing(cls, names: Iterable[str], *, of: Arguments) -> "Condition":
        """These arguments of a call keep their values, and its others may vary."""
        names = set(names)
        if unknown := sorted(names - of.keys()):
            raise Refusal(
                f"The call has no argument “{clip(storable(unknown[0]), 80)}”. "
                f"Choose from: {', '.join(of) or 'none'}.",
                field="fixed",
            )
        return cls({name: of[name] for name in sorted(names)}, sorted(of.keys() - names))

    def allows(self, arguments: Arguments) -> bool:
        # As JSON, since Python takes True for 1.
        others = {name: value for name, value in arguments.items() if name not in self.free}
        return _canonical(others) == _canonical(self.fixed)

    def __str__(self) -> str:
        parts = [f"{name} = {clip(_canonical(value), 200)}" for name, value in self.fixed.items()]
        parts += [f"any {name}" for name in self.free]
        return f"only with {', '.join(parts)}" if parts else "only with no arguments"


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)
