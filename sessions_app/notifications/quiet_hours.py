"""A user's quiet hours, written as 22:00-07:00 in their own time zone."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta

from sessions_app.errors import Refusal
from sessions_app.models import User

_SPAN = re.compile(r"(\d\d?)(?:[:.](\d\d))?[-–—](\d\d?)(?:[:.](\d\d))?")


def clean(typed: str) -> str:
    if not (text := "".join(typed.split())):
        return ""
    with suppress(ValueError):
        start, stop = _times(text)
        if start != stop:
            return f"{start:%H:%M}-{stop:%H:%M}"
    raise Refusal("Write two different times, such as 22:00-07:00.", field="quiet_hours")


def end(user: User) -> datetime | None:
    """When the quiet hours end, if they are on now."""
    if not user.quiet_hours:
        return None
    (start, stop), now = _times(user.quiet_hours), user.local()
    clock = now.time()
    if not (start <= clock < stop if start < stop else clock >= start or clock < stop):
        return None
    day = now.date() + timedelta(days=clock >= stop)
    return datetime.combine(day, stop.replace(fold=now.fold), user.zone).astimezone(UTC)


def _times(text: str) -> tuple[time, time]:
    if not (span := _SPAN.fullmatch(text)):
        raise ValueError(text)
    first, second = ((int(span[n]), int(span[n + 1] or 0)) for n in (1, 3))
    return time(*first), time(*second) if second != (24, 0) else time()
