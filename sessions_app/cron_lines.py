"""Cron lines as people type them, and their times. All times that are returned are in UTC."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from django.utils import timezone

from sessions_app.errors import Refusal

LONGEST_CRON = 200
EXAMPLE = "Write five fields, such as 0 8 * * 1-5 for 08:00 on weekdays."

_NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_DAYS = "SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY"
_MONTHS = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"
_RANGE = re.compile(r"(\w{1,3})-(\w{1,3})(?:/([1-9][0-9]?))?")


def clean(typed: str, *, field: str = "cron") -> str:
    if not (cron := _standard(typed)):
        return ""
    if len(cron) > LONGEST_CRON:
        raise Refusal(
            f"Written out, a cron line has at most {LONGEST_CRON} characters.", field=field
        )
    if cron.count(" ") != 4:
        raise Refusal(EXAMPLE, field=field)
    try:
        next_after(cron, timezone.now(), ZoneInfo("UTC"))
    except CronSimError as error:
        raise Refusal(f"{error}. {EXAMPLE}", field=field) from None
    except StopIteration:
        raise Refusal("This cron line names a day that never comes.", field=field) from None
    return cron


def after(cron: str, moment: datetime, zone: ZoneInfo) -> Iterator[datetime]:
    """The cron line's times, each later than the one before.

    A time that the clocks skip comes when they have jumped, and one that they repeat comes once.
    """
    latest = moment.astimezone(UTC)
    for local in CronSim(_on_the_wall_clock(cron), moment.astimezone(zone)):
        if (candidate := local.astimezone(UTC)) > latest:
            yield (latest := candidate)


def next_after(cron: str, moment: datetime, zone: ZoneInfo) -> datetime:
    return next(after(cron, moment, zone))


def last_before(cron: str, moment: datetime, zone: ZoneInfo) -> datetime:
    return next(CronSim(cron, moment.astimezone(zone), reverse=True)).astimezone(UTC)


def in_words(cron: str) -> str:
    return CronSim(cron, timezone.now()).explain()


def _on_the_wall_clock(cron: str) -> str:
    """cronsim ignores clock changes where the minute or the hour begins with a star.

    That is right only for a line that fires in every hour.
    """
    minute, hour, *days = cron.split()
    if hour == "*":
        return cron
    return " ".join([minute.replace("*", "0-59"), hour.replace("*", "0-23"), *days])


def _standard(typed: str) -> str:
    """Rewrites what the usual cron programs accept into the five fields that cronsim reads.

    What it does not know is left as it is, for cronsim to refuse.
    """
    line = " ".join(typed.split())
    fields = _NICKNAMES.get(line.lower(), line).split()
    if len(fields) != 5:
        return line
    minute, hour, day, months, weekdays = ("*" if field == "?" else field for field in fields)
    months, weekdays = _named(months, _MONTHS.split(), 1), _named(weekdays, _DAYS.split(), 0)
    return f"{minute} {hour} {day} {months} {weekdays}"


def _named(field: str, full_names: list[str], first: int) -> str:
    """Cuts names to three letters, and lists the members of a range that wraps, such as SAT-SUN."""
    names = [name[:3] for name in full_names]
    places = {name: place for place, name in enumerate(names)}
    places |= {str(place + first): place for place in range(len(names))}
    places.setdefault("7", 7)  # Sunday is both 0 and 7.

    def shorten(word: re.Match[str]) -> str:
        is_name = any(name.startswith(word[0].upper()) for name in full_names)
        return word[0][:3] if is_name else word[0]

    def unwrap(term: str) -> str:
        span = _RANGE.fullmatch(term.upper())
        if not (span and span[1] in places and span[2] in places):
            return term
        start, end = places[span[1]], places[span[2]]
        if start <= end:
            return term
        members = names[start:] + names[: end + 1]
        return ",".join(members[:: int(span[3] or 1)])

    return ",".join(map(unwrap, re.sub("[A-Za-z]{4,}", shorten, field).split(",")))
