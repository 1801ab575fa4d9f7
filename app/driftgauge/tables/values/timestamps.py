"""The event-time column."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime

import numpy as np
import polars as pl

from driftgauge.errors import InputError
from driftgauge.tables.reading import Table
from driftgauge.tables.values.columns import ColumnType, as_labels, as_numbers
from driftgauge.tables.values.dates import date_in_doubt, order_of, spelled_as_iso
from driftgauge.timing import EPOCH, INSTANT, rfc3339
from driftgauge.wording import quoted

_ISO_WITH_OFFSET, _ISO = "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f"
_PLAINLY_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z|[+-]\d\d:?\d\d)?)?")
# A spreadsheet's number for 1 January 1970.
_EXCEL_EPOCH = 25_569
_FEWEST_CALENDAR_ROWS = 20
_EARLIEST, _LATEST = ((datetime(year, 1, 1, tzinfo=UTC) - EPOCH) // INSTANT for year in (1000, 9000))


def read_timestamps(table: Table, name: str, timezone: str, latest: datetime | None = None) -> np.ndarray:
    """Microseconds since the epoch. Times without an offset are in `timezone`, and none may be after `latest`."""
    values = table.require(name, "timestamp")
    micros = _to_micros(values, timezone, table.date_format)
    if micros.has_nulls():
        raise _refusal(values, micros.is_null(), name, table.date_format)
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


def _refusal(values: pl.Series, unreadable: pl.Series, name: str, date_format: str | None) -> InputError:
    index = unreadable.arg_true()[0]
    cell = as_labels(values.slice(index, 1))
    problem = "no timestamp" if cell[0] is None else f"the unreadable timestamp {quoted(cell[0])}"
    remedy, field = "Write times like 2013-02-08T14:00:00Z, or give their pattern as `date_format`.", None
    if cell[0] is None:
        remedy = "Give every row a time, like 2013-02-08T14:00:00Z."
    elif not order_of(date_format) and date_in_doubt(cell):
        problem, field = f"the date {quoted(cell[0])}, which could be day-first or month-first,", "date_format"
        remedy = "Set date_format=%d/%m/%Y for day-first, or date_format=%m/%d/%Y for month-first."
    elif re.fullmatch(r"\d{5}([.,]\d+)?", cell[0]):
        remedy, field = "If these are a spreadsheet's day numbers, set date_format=excel.", "date_format"
    return InputError(
        f"Row {index + 1} has {problem} in column {quoted(name)} ({unreadable.sum():,} such rows in all). {remedy}",
        field=field,
        column=name,
        row=index + 1,
    )


def _to_micros(values: pl.Series, timezone: str, date_format: str | None) -> pl.Series:
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        return _in_range(values.dt.epoch("us"))
    if values.dtype in (pl.Datetime, pl.Date):
        return _localise(values.cast(pl.Datetime("us"), strict=False), timezone)
    text = values if values.dtype == pl.String else as_labels(values)
    micros = pl.Series(dtype=pl.Int64).extend_constant(None, len(text))
    for read in _ways_to_read(text[0] or "", timezone, date_format):
        left = micros.is_null()
        if left.all():
            micros = _in_range(read(text))
        elif left.any():
            micros = micros.scatter(left.arg_true(), _in_range(read(text.filter(left))))
        if not micros.has_nulls():
            break
    return micros


def _ways_to_read(first: str, timezone: str, date_format: str | None) -> Iterator[Callable[[pl.Series], pl.Series]]:
    """Each way is given the cells that the ways before it could not read."""
    if date_format == "excel":
        yield lambda text: _from_excel(text, timezone)
    elif date_format:
        yield lambda text: _by_pattern(text.str.strip_chars(), date_format, timezone)
    if iso := _PLAINLY_ISO.fullmatch(first):
        pattern = (_ISO_WITH_OFFSET if iso[2] else _ISO).replace("T", iso[1]) if iso[1] else "%Y-%m-%d"
        yield lambda text: _by_pattern(text, pattern, timezone)
    yield lambda text: _from_epoch(_epoch_numbers(text))
    yield lambda text: _by_spelling(text, timezone, order_of(date_format))


def _by_pattern(text: pl.Series, pattern: str, timezone: str) -> pl.Series:
    try:
        times = text.str.to_datetime(pattern, time_unit="us", strict=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError(
            f"The date_format {quoted(pattern)} is not a whole pattern. Write one like %d/%m/%Y %H:%M.",
            field="date_format",
        ) from None
    absolute = "%s" in pattern or (isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone)
    return times.dt.epoch("us") if absolute else _localise(times, timezone)


def _by_spelling(text: pl.Series, timezone: str, order: str | None) -> pl.Series:
    distinct = text.unique()
    iso = spelled_as_iso(distinct, order)
    micros = _by_pattern(iso, _ISO_WITH_OFFSET, timezone).fill_null(_by_pattern(iso, _ISO, timezone))
    return text.replace_strict(distinct, micros, return_dtype=pl.Int64)


def _from_excel(text: pl.Series, timezone: str) -> pl.Series:
    days = text.str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    # To the second, since a fraction of a day is often saved with few digits, and 10:00 must not become 09:59:59.
    micros = (((days - _EXCEL_EPOCH) * 86_400).round() * 1e6).cast(pl.Int64, strict=False)
    return _localise(micros.cast(pl.Datetime("us")), timezone)


def _epoch_numbers(text: pl.Series) -> pl.Series:
    text = text.str.strip_chars()
    # 202401311015 is a date and a time, not a count of milliseconds that ends in 1976.
    compact = text.str.contains(r"^(19|20)\d\d[01]\d[0-3]\d\d{4}(\d\d)?$").fill_null(False)
    return text.cast(pl.Float64, strict=False).set(compact, None)


def _in_range(micros: pl.Series) -> pl.Series:
    outside = ~micros.is_between(_EARLIEST, _LATEST).fill_null(True)
    return micros.set(outside, None) if outside.any() else micros


def _from_epoch(numbers: pl.Series) -> pl.Series:
    """From 1973 to 5138 the size of a number tells its unit: seconds, or milli-, micro- or nanoseconds."""
    size = numbers.to_numpy()
    micros = np.select([size < 1e8, size < 1e11, size < 1e14, size < 1e17], [np.nan, 1e6, 1e3, 1], 1e-3) * size
    return pl.Series(micros).cast(pl.Int64, strict=False)


def _localise(times: pl.Series, timezone: str) -> pl.Series:
    def attempt(wall: pl.Series) -> pl.Series:
        return wall.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null").dt.epoch("us")

    micros = _in_range(times.dt.epoch("us"))
    if timezone == "UTC":
        return micros
    times = micros.cast(pl.Datetime("us"))
    micros = attempt(times)
    # A time in the hour that the clocks skipped comes from a clock that has not been put forward.
    return micros.fill_null(attempt(times.dt.offset_by("1h"))) if micros.has_nulls() else micros
