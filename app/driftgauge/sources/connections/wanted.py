"""What a source is asked for, and that range of time in the terms of its time column."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from driftgauge.sources.connections.failures import SourceError
from driftgauge.sources.connections.source_options import Source
from driftgauge.sources.connections.time_limit import TimeLimit
from driftgauge.tables import Reading, Table
from driftgauge.timing import DAY, EPOCH
from driftgauge.wording import quoted

Bound = datetime | date | int | str
# A preview needs no more, and a database can often stop there.
MOST_PREVIEWED = 1000
# How numbers or text write a time is told from this many rows.
TELLING_ROWS = 25
# No zone is further from UTC.
_WIDEST_OFFSET = timedelta(hours=14)
_COMPACT_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d{4}(\d\d)?)?")


@dataclass(frozen=True)
class Period:
    """The rows whose `column` is from `since` to `until`. A source may give more rows than these, but never fewer."""

    column: str
    timezone: str
    since: datetime
    until: datetime
    # Rows may be filed under the day on which they arrived, up to this much later.
    lookback: timedelta
    # False if one `date_format` covers this column and a column of times together.
    readable_alone: bool = True

    def days(self) -> tuple[date, date]:
        """The first and the last date that these rows can have, in any zone."""
        return (self.since - _WIDEST_OFFSET).date(), (self.until + _WIDEST_OFFSET).date()

    def name_in(self, table: Table, reading: Reading) -> str | None:
        """The time column as this table spells it."""
        spellings = reading.habits.respellings(table.columns)
        return next((name for name in table.columns if spellings.get(name, name) == self.column), None)

    def bounds(self, like: pl.Series) -> tuple[Bound, Bound] | None:
        """From the first and below the second, for cells like these. None if they do not sort in time order."""
        if isinstance(like.dtype, pl.Datetime):
            # MySQL's drivers drop a parameter's offset.
            in_utc = self.since.astimezone(UTC), self.until.astimezone(UTC)
            return in_utc if like.dtype.time_zone else self._on_the_wall()
        if like.dtype == pl.Date:
            since, until = self._on_the_wall()
            return since.date(), (until - timedelta.resolution).date() + DAY
        # The middle one, since a few may stand for no time, as 0 does.
        cell: Any = like.drop_nulls().sort().slice(like.count() // 2).first()
        if like.dtype.is_numeric() and cell is not None:
            return self._as_numbers(int(cell))
        if isinstance(cell, str) and re.match(r"\d{4}-\d\d-\d\d", cell):
            first, last = self.days()
            return first.isoformat(), (last + DAY).isoformat()
        numbers = self._as_numbers(int(cell)) if isinstance(cell, str) and cell.isdecimal() else None
        return numbers and (str(numbers[0]).zfill(len(cell)), str(numbers[1]))

    def _on_the_wall(self) -> tuple[datetime, datetime]:
        """Near a change of the clocks, either offset may apply."""
        zone = ZoneInfo(self.timezone)

        def readings(instant: datetime) -> list[datetime]:
            offsets = ((instant + shift).astimezone(zone).utcoffset() or timedelta() for shift in (-DAY, DAY))
            return [(instant.astimezone(UTC) + offset).replace(tzinfo=None) for offset in offsets]

        return min(readings(self.since)), max(readings(self.until))

    def _as_numbers(self, cell: int) -> tuple[int, int] | None:
        """The size of a number tells what it counts, as in `read_timestamps`."""
        if _COMPACT_DATE.fullmatch(str(cell)):
            since, until = self._on_the_wall()
            scale = 10 ** (len(str(cell)) - 8)
            return int(f"{since:%Y%m%d}") * scale, (int(f"{until:%Y%m%d}") + 1) * scale
        if cell < 10**8:
            return None
        each_second = 1000 ** sum(cell >= size for size in (10**11, 10**14, 10**17))
        # A second more on each side, since floats round.
        since_s, until_s = ((end - EPOCH) // timedelta(seconds=1) for end in (self.since, self.until))
        return max(since_s - 1, 10**8) * each_second, (until_s + 1) * each_second


@dataclass(frozen=True)
class Wanted:
    """With no `period`, the first rows will do. `required` are the columns that it must not have lost."""

    source: Source
    reading: Reading
    limit: TimeLimit
    period: Period | None
    required: tuple[str, ...] = ()


def lacking(column: str) -> SourceError:
    return SourceError(f"It has no column {quoted(column)}. Bring that back, or correct the monitor's options.")
