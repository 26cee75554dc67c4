"""Says what an iCalendar invitation is for, and when."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Any

from icalendar import Calendar

_TITLES = {"REQUEST": "Invitation", "CANCEL": "Cancellation", "REPLY": "Answer to an invitation"}


def as_text(source: str) -> str:
    """What holds no readable event is given as it is."""
    try:
        calendar = Calendar.from_ical(source.encode(errors="replace"))
        title = _TITLES.get(str(calendar.get("METHOD")).upper(), "Calendar entry")
        events = ["\n".join(_lines(title, event)) for event in calendar.walk("VEVENT")]
    except (ValueError, TypeError, AttributeError, LookupError, OverflowError):
        return source
    return "\n\n".join(events) or source


def _lines(title: str, event: Any) -> Iterator[str]:
    attendees = event.get("ATTENDEE", [])
    facts = {
        "What": event.get("SUMMARY"),
        "When": _when(event) if "DTSTART" in event else "",
        "Repeats": event["RRULE"].to_ical().decode() if "RRULE" in event else "",
        "Where": event.get("LOCATION"),
        "Status": event.get("STATUS"),
        "Organiser": _person(event["ORGANIZER"]) if "ORGANIZER" in event else "",
        "Attendees": ", ".join(
            map(_person, attendees if isinstance(attendees, list) else [attendees])
        ),
        "Link": event.get("URL"),
        "Details": event.get("DESCRIPTION"),
    }
    yield f"--- {title} ---"
    yield from (f"{name}: {value}" for name, value in facts.items() if value)


def _when(event: Any) -> str:
    start, end = event.start, event.end
    if not isinstance(start, datetime):
        end = max(start, end - timedelta(days=1))  # An all-day event ends at its next midnight.
    zone = event["DTSTART"].params.get("TZID", "")
    end_zone = event["DTEND"].params.get("TZID", "") if "DTEND" in event else zone
    return " to ".join(dict.fromkeys([_moment(start, zone), _moment(end, end_zone)]))


def _moment(moment: date, zone: str) -> str:
    if not isinstance(moment, datetime):
        return f"{moment:%a %Y-%m-%d}"
    return f"{moment:%a %Y-%m-%d %H:%M} {zone or moment.tzname() or ''}".strip()


def _person(address: Any) -> str:
    email = str(address).lower().removeprefix("mailto:")
    answer = address.params.get("PARTSTAT", "").lower()
    return f"{address.params.get('CN', '')} <{email}>".strip() + (f" ({answer})" if answer else "")
