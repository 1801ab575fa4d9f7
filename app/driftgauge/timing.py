"""Lengths of time, the windows that they cut, and schedules. Nothing here reads a clock."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from driftgauge.errors import InputError
from driftgauge.wording import quoted

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
INSTANT = timedelta(microseconds=1)
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "mo": 31 * 86400}
_LONGEST = timedelta(days=100 * 366)


class Length(NamedTuple):
    """A length such as `30s` or `1mo`. As a `span`, a month counts as 31 days."""

    span: timedelta
    months: int = 0

    def window_at(self, instant: datetime, timezone: str) -> tuple[datetime, datetime]:
        """The start and end, in UTC, of the window that holds `instant`.

        Windows of up to an hour have a fixed duration, so a repeated hour is two windows. Longer ones follow
        the wall clock, so a day can last 23 or 25 hours. Weeks start on Monday.
        """
        return _grid(self, timezone)(instant)

    def starts_at(self, instants: Iterable[datetime], timezone: str) -> Iterator[datetime]:
        return map(itemgetter(0), map(_grid(self, timezone), instants))

    def before(self, instant: datetime, counts: Iterable[int], timezone: str) -> Iterator[datetime]:
        """The same wall-clock time, each of `counts` of these lengths earlier."""
        span, local = self.span, instant.astimezone(ZoneInfo(timezone))
        if span <= HOUR:
            return (instant - count * span for count in counts)
        if not self.months:
            return ((local - count * span).astimezone(UTC) for count in counts)
        months = (divmod(local.year * 12 + local.month - 1 - count * self.months, 12) for count in counts)
        firsts = (local.replace(year=year, month=month + 1, day=1) for year, month in months)
        return ((first + (local.day - 1) * DAY).astimezone(UTC) for first in firsts)


@lru_cache(maxsize=64)
def _grid(length: Length, timezone: str) -> Callable[[datetime], tuple[datetime, datetime]]:
    """What gives the window of any instant. A calendar asks for dozens of windows to judge one."""
    zone, span, months = ZoneInfo(timezone), length.span, length.months
    # In Kolkata the hour starts at half past in UTC. One fixed date keeps every window on one grid.
    origin = datetime(2020, 1, 6, tzinfo=zone).astimezone(UTC)
    # Sums and differences of times in one zone follow its wall clock.
    monday = datetime(1970, 1, 5, tzinfo=zone)

    def by_duration(instant: datetime) -> tuple[datetime, datetime]:
        start = origin + (instant - origin) // span * span
        return start, start + span

    @lru_cache(maxsize=512)
    def boundary(index: int) -> datetime:
        year, month = divmod(index * months, 12)
        return (datetime(year, month + 1, 1, tzinfo=zone) if months else monday + index * span).astimezone(UTC)

    def by_wall_clock(instant: datetime) -> tuple[datetime, datetime]:
        local = instant.astimezone(zone)
        index = (local.year * 12 + local.month - 1) // months if months else (local - monday) // span
        while boundary(index) > instant:
            index -= 1
        while boundary(index + 1) <= instant:
            index += 1
        return boundary(index), boundary(index + 1)

    return by_duration if span <= HOUR else by_wall_clock


@lru_cache(maxsize=256)
def parse_length(text: str, *, allow_zero: bool = False) -> Length:
    match = re.fullmatch(r"([0-9]{1,9})(s|m|h|d|w|mo)", text)
    if not match:
        raise InputError(f"{quoted(text)} is not a length of time. Write it like 30s, 5m, 1h, 1d, 1w or 1mo.")
    count, unit = int(match[1]), match[2]
    seconds = count * _UNIT_SECONDS[unit]
    if seconds > _LONGEST.total_seconds() or not (seconds or allow_zero):
        raise InputError(f"{quoted(text)} is out of range. A length runs from one second to about 100 years.")
    return Length(timedelta(seconds=seconds), count if unit == "mo" else 0)


def check_timezone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"{quoted(name)} is not a time zone. Use an IANA name such as America/New_York.") from None


def next_run(schedule: str, earliest: datetime, timezone: str) -> datetime:
    """The first run of an interval or five-field cron schedule at or after `earliest`.

    Intervals keep to the clock (`5m` runs at :00, :05 and so on), so a schedule needs no stored state.
    """
    after = earliest - INSTANT
    fields = schedule.split()
    if len(fields) == 1 and not schedule.startswith("@"):
        return parse_length(schedule).window_at(after, timezone)[1]
    hint = "Use an interval such as 5m, or five cron fields such as '0 6 * * 1-5'."
    if len(fields) != 5:
        raise InputError(f"{quoted(schedule)} is not a schedule. {hint}")
    try:
        # Inside a repeated hour cronsim can offer an instant that has passed.
        for run in CronSim(schedule, after.astimezone(ZoneInfo(timezone))):
            if run.astimezone(UTC) > after:
                return run.astimezone(UTC)
    except (CronSimError, ValueError) as error:
        raise InputError(f"{quoted(schedule)} is not a schedule ({error}). {hint}") from None
    raise InputError(f"The schedule {quoted(schedule)} never runs. {hint}")


def epoch_micros(instant: datetime) -> int:
    return (instant - EPOCH) // INSTANT


def rfc3339(instant: datetime) -> str:
    return instant.astimezone(UTC).isoformat().replace("+00:00", "Z")


def in_zone(time: datetime | None, timezone: str) -> datetime | None:
    return time.replace(tzinfo=ZoneInfo(timezone)) if time and not time.tzinfo else time
