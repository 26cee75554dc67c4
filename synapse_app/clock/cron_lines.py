"""Rewrites what the usual cron programs accept into the five fields that cronsim reads."""

import re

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


def standard(typed: str) -> str:
    """What it does not know is left as it is, for cronsim to refuse."""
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
