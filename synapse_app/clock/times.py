"""Cron lines, moments and time zones, as people type them. All that is returned is in UTC."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from django.template.defaultfilters import pluralize
from django.utils import timezone

from agents.prompt.prompts import time_in_words
from sessions_app.errors import Refusal
from synapse_app.clock import cron_lines

FARTHEST = timedelta(days=366)
LAST_YEAR = 2999
LONGEST_CRON = 200
EXAMPLE = "Write five fields, such as 0 8 * * 1-5 for 08:00 on weekdays."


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


def clean_cron(typed: str, *, field: str = "cron") -> str:
    if not (cron := cron_lines.standard(typed)):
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


def cron_in_words(cron: str) -> str:
    return CronSim(cron, timezone.now()).explain()


def span_in_words(span: timedelta) -> str:
    """Its two largest units, such as "2 hours 5 minutes"."""
    parts, seconds = list[str](), round(span.total_seconds())
    for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1)):
        count, seconds = divmod(seconds, size)
        if count or parts:
            parts.append(f"{count} {unit}{pluralize(count)}" if count else "")
    return " ".join(parts[:2]).strip() or "0 seconds"


def _on_the_wall_clock(cron: str) -> str:
    """cronsim ignores clock changes where the minute or the hour begins with a star.

    That is right only for a line that fires in every hour.
    """
    minute, hour, *days = cron.split()
    if hour == "*":
        return cron
    return " ".join([minute.replace("*", "0-59"), hour.replace("*", "0-23"), *days])


@cache
def _zones() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones() - {"localtime", "Factory"}}
