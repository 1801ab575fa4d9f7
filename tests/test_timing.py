"""Windows and schedules across time zones and clock changes."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftgauge.timing import INSTANT, next_run, parse_length

NEW_YORK = "America/New_York"
# Each within a day of a clock change: forwards, back, at midnight, by half an hour, and by a whole day.
CHANGES = [
    (NEW_YORK, datetime(2024, 3, 10, tzinfo=UTC)),
    (NEW_YORK, datetime(2024, 11, 3, tzinfo=UTC)),
    ("America/Santiago", datetime(2024, 9, 8, tzinfo=UTC)),
    ("America/Havana", datetime(2024, 11, 3, tzinfo=UTC)),
    ("Australia/Lord_Howe", datetime(2024, 4, 6, 12, tzinfo=UTC)),
    ("Pacific/Apia", datetime(2011, 12, 30, tzinfo=UTC)),
]


def at(text):
    return datetime.fromisoformat(text).astimezone(UTC)


@pytest.mark.parametrize(
    ("length", "zone", "instant", "start", "end"),
    [
        ("1d", NEW_YORK, "2024-03-10T12:00-04", "2024-03-10T00:00-05", "2024-03-11T00:00-04"),
        ("1d", NEW_YORK, "2024-11-03T23:30-05", "2024-11-03T00:00-04", "2024-11-04T00:00-05"),
        ("1h", NEW_YORK, "2024-11-03T01:30-04", "2024-11-03T01:00-04", "2024-11-03T01:00-05"),
        ("1h", NEW_YORK, "2024-11-03T01:30-05", "2024-11-03T01:00-05", "2024-11-03T02:00-05"),
        ("6h", NEW_YORK, "2024-03-10T05:00-04", "2024-03-10T00:00-05", "2024-03-10T06:00-04"),
        ("1h", "Asia/Kolkata", "2024-06-01T10:10+05:30", "2024-06-01T10:00+05:30", "2024-06-01T11:00+05:30"),
        ("1w", "UTC", "2024-03-10T23:59Z", "2024-03-04T00:00Z", "2024-03-11T00:00Z"),
        ("1mo", NEW_YORK, "2024-03-01T04:59Z", "2024-02-01T00:00-05", "2024-03-01T00:00-05"),
        ("3mo", "UTC", "1969-12-31T00:00Z", "1969-10-01T00:00Z", "1970-01-01T00:00Z"),
        ("30s", "UTC", "2024-03-10T00:00:30Z", "2024-03-10T00:00:30Z", "2024-03-10T00:01:00Z"),
    ],
)
def test_windows(length, zone, instant, start, end):
    assert parse_length(length).window_at(at(instant), zone) == (at(start), at(end))


@settings(max_examples=400)
@given(st.sampled_from(["7m", "1h", "90m", "2h", "1d", "1w", "1mo"]), st.sampled_from(CHANGES), st.integers(0, 24 * 60))
def test_windows_leave_no_gap_and_never_overlap(text, change, minutes):
    length, (zone, day) = parse_length(text), change
    instant = day + timedelta(minutes=minutes)
    start, end = length.window_at(instant, zone)
    assert start <= instant < end
    assert length.window_at(start, zone) == length.window_at(end - INSTANT, zone) == (start, end)
    assert length.window_at(end, zone)[0] == end


@pytest.mark.parametrize(
    ("schedule", "after", "runs"),
    [
        ("0 9 * * 1-5", "2024-03-08T08:00-05", ["2024-03-08T09:00-05", "2024-03-11T09:00-04"]),
        ("0 0 * * 0", "2024-03-04T00:00-05", ["2024-03-10T00:00-05", "2024-03-17T00:00-04"]),
        ("0 0 13 * 5", "2024-02-10T00:00-05", ["2024-02-13T00:00-05", "2024-02-16T00:00-05"]),
        ("30 1 * * *", "2024-11-03T00:00-04", ["2024-11-03T01:30-04", "2024-11-04T01:30-05"]),
        ("30 1 * * *", "2024-11-03T01:10-05", ["2024-11-04T01:30-05"]),
        ("30 2 * * *", "2024-03-10T00:00-05", ["2024-03-10T03:00-04", "2024-03-11T02:30-04"]),
        ("0 * * * *", "2024-11-03T00:30-04", ["2024-11-03T01:00-04", "2024-11-03T01:00-05", "2024-11-03T02:00-05"]),
        ("30m", "2024-11-03T01:10-04", ["2024-11-03T01:30-04", "2024-11-03T01:00-05"]),
        ("1d", "2024-03-09T12:00-05", ["2024-03-10T00:00-05", "2024-03-11T00:00-04"]),
    ],
)
def test_schedules(schedule, after, runs):
    run = at(after)
    for expected in runs:
        run = next_run(schedule, run + INSTANT, NEW_YORK)
        assert run == at(expected) == next_run(schedule, run, NEW_YORK)
