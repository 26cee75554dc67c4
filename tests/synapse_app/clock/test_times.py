import zoneinfo
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessions_app import cron_lines
from sessions_app.errors import Refusal
from synapse_app.clock import times

ZONES = [
    "Europe/Berlin",
    "America/New_York",
    "Australia/Lord_Howe",
    "America/Santiago",
    "Asia/Kathmandu",
]
# Days just before the clocks change in one of them.
DAYS = [
    "2027-03-12",
    "2027-03-26",
    "2027-04-02",
    "2027-09-03",
    "2027-10-01",
    "2027-10-29",
    "2027-11-05",
]


def moments(cron, start, zone, count):
    found = islice(cron_lines.after(cron, datetime.fromisoformat(start), ZoneInfo(zone)), count)
    return [f"{moment.astimezone(ZoneInfo(zone)):%d %H:%M%z}" for moment in found]


def test_a_skipped_time_comes_once_when_the_clocks_have_jumped():
    assert moments("*/30 2 * * *", "2027-03-27T12:00Z", "Europe/Berlin", 2) == [
        "28 03:00+0200",
        "29 02:00+0200",
    ]


def test_a_repeated_time_comes_once_and_an_hourly_line_keeps_its_pace():
    assert moments("30 2 * * *", "2027-10-30T12:00Z", "Europe/Berlin", 2) == [
        "31 02:30+0200",
        "01 02:30+0100",
    ]
    assert moments("30 * * * *", "2027-10-31T00:00Z", "Europe/Berlin", 2) == [
        "31 02:30+0200",
        "31 02:30+0100",
    ]


@given(
    st.sampled_from(ZONES),
    st.sampled_from(DAYS),
    st.integers(0, 4),
    st.integers(0, 59),
    st.integers(0, 7200),
)
def test_a_daily_line_fires_once_a_day_however_late_each_firing_is(name, day, hour, minute, delay):
    zone, days = ZoneInfo(name), []
    now = datetime.fromisoformat(f"{day}T12:00").replace(tzinfo=zone).astimezone(UTC)
    for _ in range(4):
        due = cron_lines.next_after(f"{minute} {hour} * * *", now, zone)
        assert due > now
        days.append(due.astimezone(zone).date())
        now = due + timedelta(seconds=delay)
    assert days == [date.fromisoformat(day) + timedelta(days=n) for n in range(1, 5)]


@pytest.mark.parametrize("typed", ["europe/berlin", " Europe/Berlin\r\n"])
def test_a_zone_is_taken_as_typed(typed):
    assert times.clean_zone(typed) == "Europe/Berlin"


@pytest.mark.parametrize("name", ["Asia/Calcutta", "Europe/Kiev", "Asia/Saigon", "America/Godthab"])
def test_the_old_names_that_browsers_give_need_no_zones_on_the_system(name):
    zoneinfo.reset_tzpath([])
    times._zones.cache_clear()
    try:
        assert ZoneInfo.no_cache(times.clean_zone(name)).key == name
    finally:
        zoneinfo.reset_tzpath()


@pytest.mark.parametrize(
    ("typed", "cron"),
    [
        ("@daily", "0 0 * * *"),
        (" @Weekly\n", "0 0 * * 0"),
        ("0 9 * * SAT-SUN", "0 9 * * SAT,SUN"),
        ("0 9 * * mon-sun/2", "0 9 * * MON,WED,FRI,SUN"),
        ("0 9 * * 5-1,3", "0 9 * * FRI,SAT,SUN,MON,3"),
        ("0 9 * * 7-2", "0 9 * * SUN,MON,TUE"),
        ("0 9 * * 0-7", "0 9 * * 0-7"),
        ("0 9 ? November-Feb Monday-Thurs", "0 9 * NOV,DEC,JAN,FEB Mon-Thu"),
    ],
)
def test_a_line_is_taken_as_cron_programs_take_it(typed, cron):
    assert cron_lines.clean(typed) == cron


@pytest.mark.parametrize("typed", ["@reboot", "0 9 * * Monkey", "0 9 * * 9-1", "0 9 * * SAT-SUN/0"])
def test_any_other_line_is_refused(typed):
    with pytest.raises(Refusal, match="five fields"):
        cron_lines.clean(typed)
