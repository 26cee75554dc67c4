"""Moments and time zones, as people type them. All that is returned is in UTC."""

from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.template.defaultfilters import pluralize
from django.utils import timezone

from agents.prompt.prompts import time_in_words
from sessions_app.errors import Refusal

FARTHEST = timedelta(days=366)
LAST_YEAR = 2999


def clean_zone(typed: str) -> str:
    """Empty is the server's zone."""
    name = "_".join(typed.split()).casefold()
    if name and name not in _zones():
        raise Refusal(
            "That time zone is unknown. Write one such as Europe/Berlin.", field="time_zone"
        )
    return _zones().get(name, "")


def zone_names() -> list[str]:
    return sorted(_zones().values())


def clean_moment(moment: datetime | str, zone: ZoneInfo, *, field: str = "at") -> datetime:
    """A time with no offset is on the user's clock."""
    try:
        if isinstance(moment, str):
            moment = datetime.fromisoformat(moment.strip().upper())
        moment = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Refusal("Write a time such as 2030-01-31T09:00.", field=field) from None
    now = timezone.now()
    if moment <= now:
        raise Refusal(
            f"That time has passed. It is {time_in_words(now.astimezone(zone))}.", field=field
        )
    if moment.year > LAST_YEAR:
        raise Refusal(f"A time is in {LAST_YEAR} at the latest.", field=field)
    return moment


def span_in_words(span: timedelta) -> str:
    """Its two largest units, such as "2 hours 5 minutes"."""
    parts, seconds = list[str](), round(span.total_seconds())
    for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1)):
        count, seconds = divmod(seconds, size)
        if count or parts:
            parts.append(f"{count} {unit}{pluralize(count)}" if count else "")
    return " ".join(parts[:2]).strip() or "0 seconds"


@cache
def _zones() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones() - {"localtime", "Factory"}}
