"""The difference between two texts, in linear time. difflib's is quadratic in scattered changes."""

from collections import Counter
from collections.abc import Iterator

CONTEXT = 2
GAP = "…"


def between(old: list[str], new: list[str]) -> str:
    """Each removed line after a `-` and each new one after a `+`, among a few that have stayed."""
    lines = [*_marked(old, new)]
    changed = [number for number, line in enumerate(lines) if not line.startswith(" ")]
    shown = {number + offset for number in changed for offset in range(-CONTEXT, CONTEXT + 1)}
    return "\n".join(
        line if number in shown else GAP
        for number, line in enumerate(lines)
        if number in shown or number - 1 in shown
    )


def _marked(old: list[str], new: list[str]) -> Iterator[str]:
    # How many more times each line is yet to come in the new text than in the old.
    surplus = Counter(new)
    surplus.subtract(old)
    old, new = old[::-1], new[::-1]
    while old or new:
        if old and new and old[-1] == new[-1]:
            old.pop()
            yield f" {new.pop()}"
        elif not old or (new and surplus[new[-1]] > 0 and surplus[old[-1]] >= 0):
            surplus[new[-1]] -= 1
            yield f"+{new.pop()}"
        else:
            surplus[old[-1]] += 1
            yield f"-{old.pop()}"
