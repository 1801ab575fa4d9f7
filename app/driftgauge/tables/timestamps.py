"""The event-time column."""

from collections.abc import Mapping
from datetime import UTC, datetime

import numpy as np
import polars as pl

from driftgauge.errors import InputError, quoted
from driftgauge.tables.columns import ColumnType, as_labels, as_numbers
from driftgauge.tables.reading import Table
from driftgauge.timing import EPOCH, INSTANT, rfc3339

_WITH_OFFSET = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M%#z")
_WITHOUT_OFFSET = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y-%m-%d")
_FEWEST_CALENDAR_ROWS = 20
_EARLIEST, _LATEST = ((datetime(year, 1, 1, tzinfo=UTC) - EPOCH) // INSTANT for year in (1000, 9000))


def read_timestamps(values: pl.Series, name: str, timezone: str, latest: datetime | None = None) -> np.ndarray:
    """Microseconds since the epoch. Times without an offset are in `timezone`, and none may be after `latest`."""
    micros = _to_micros(values, timezone)
    unreadable = ~micros.is_between(_EARLIEST, _LATEST).fill_null(False)
    if unreadable.any():
        index = unreadable.arg_true()[0]
        cell = as_labels(values.slice(index, 1))[0]
        problem = "no timestamp" if cell is None else f"the unreadable timestamp {quoted(cell)}"
        raise InputError(
            f"Row {index + 1} has {problem} in column {quoted(name)} ({unreadable.sum():,} such rows in all). "
            "Write times like 2013-02-08T14:00:00Z.",
            column=name,
            row=index + 1,
        )
    if latest and (ahead := micros > (latest - EPOCH) // INSTANT).any():
        index = ahead.arg_true()[0]
        raise InputError(
            f"Row {index + 1} has the timestamp {rfc3339(EPOCH + micros[index] * INSTANT)} in column {quoted(name)}, "
            "which is more than a day ahead. Correct it, or check the sender's clock.",
            column=name,
            row=index + 1,
        )
    return micros.to_numpy()


def calendar_columns(table: Table, known: Mapping[str, ColumnType], times: np.ndarray, timezone: str) -> list[str]:
    """The untyped columns that only repeat the timestamp's year, month, week or day, and so drift by design."""
    untyped = [name for name in table.columns if name not in known]
    if not untyped or table.rows < _FEWEST_CALENDAR_ROWS:
        return []
    rows = np.linspace(0, table.rows - 1, min(table.rows, 500)).astype(int)
    instants = pl.Series(times[rows]).cast(pl.Datetime("us", "UTC"))
    clocks = [instants.dt.convert_time_zone(zone).dt for zone in {timezone, "UTC"}]
    parts = ("year", "month", "week", "day", "ordinal_day")
    fields = np.array([getattr(clock, part)().to_numpy() for clock in clocks for part in parts])
    glances = {name: as_numbers(table.columns[name].gather(rows))[0].to_numpy() for name in untyped}
    # Not every row need agree: the column may follow another zone's midnight.
    found = [name for name, glance in glances.items() if (fields == glance).mean(axis=1).max() >= 0.7]
    # By itself, a flag that is nearly always 1 in January is more likely than a month.
    telling = any(np.nanmin(glances[name]) > 1000 or len(np.unique(glances[name])) > 2 for name in found)
    return found if telling else []


def _to_micros(values: pl.Series, timezone: str) -> pl.Series:
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        return values.dt.epoch("us")
    if values.dtype in (pl.Datetime, pl.Date):
        return _localise(values.cast(pl.Datetime("us"), strict=False), timezone)
    text = as_labels(values).str.replace(" ", "T", literal=True)
    micros = _from_epoch(text.cast(pl.Float64, strict=False))
    for pattern in _WITH_OFFSET + _WITHOUT_OFFSET:
        if micros.has_nulls():
            times = text.str.to_datetime(pattern, time_unit="us", strict=False)
            micros = micros.fill_null(times.dt.epoch("us") if pattern in _WITH_OFFSET else _localise(times, timezone))
    return micros


def _from_epoch(numbers: pl.Series) -> pl.Series:
    """From 1973 to 5138 the size of a number tells its unit: seconds, or milli-, micro- or nanoseconds."""
    size = numbers.to_numpy()
    micros = np.select([size < 1e8, size < 1e11, size < 1e14, size < 1e17], [np.nan, 1e6, 1e3, 1], 1e-3) * size
    return pl.Series(micros).cast(pl.Int64, strict=False)


def _localise(times: pl.Series, timezone: str) -> pl.Series:
    def attempt(wall: pl.Series) -> pl.Series:
        return wall.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null").dt.epoch("us")

    # A time in the hour that the clocks skipped comes from a clock that has not been put forward.
    return attempt(times).fill_null(attempt(times.dt.offset_by("1h")))
