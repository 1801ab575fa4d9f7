"""The event-time column."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import cast
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from driftgauge.errors import InputError
from driftgauge.tables.reading import Table
from driftgauge.tables.values.columns import as_labels
from driftgauge.tables.values.dates import date_in_doubt, order_of, spelled_as_iso
from driftgauge.tables.values.spelling import as_text
from driftgauge.timing import EPOCH, INSTANT, epoch_micros, rfc3339
from driftgauge.wording import quoted

# A column, or a column of dates and a column of times.
Timestamp = str | tuple[str, str]

_ISO_WITH_OFFSET, _ISO = "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f"
_PLAINLY_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z|[+-]\d\d:?\d\d)?)?")
# A spreadsheet's number for 1 January 1970.
_EXCEL_EPOCH = 25_569
_EARLIEST, _LATEST = (epoch_micros(datetime(year, 1, 1, tzinfo=UTC)) for year in (1000, 9000))


def read_timestamps(table: Table, timestamp: Timestamp, timezone: str, latest: datetime | None = None) -> np.ndarray:
    """Microseconds since the epoch. Times without an offset are in `timezone`, and none may be after `latest`."""
    name, *clock = timestamp_columns(timestamp)
    values = table.require(name, "timestamp")
    if clock:
        values = _joined(values, table.require(clock[0], "timestamp"), table.date_format)
    micros = to_micros(values, timezone, table.date_format)
    if micros.has_nulls():
        raise _refusal(values, micros.is_null(), name, table.date_format)
    if latest and (ahead := micros > epoch_micros(latest)).any():
        index = ahead.arg_true()[0]
        raise InputError(
            f"Row {index + 1} has the timestamp {rfc3339(EPOCH + micros[index] * INSTANT)} in column {quoted(name)}, "
            "which is more than a day ahead. Correct it, or check the sender's clock.",
            column=name,
            row=index + 1,
        )
    return micros.to_numpy()


def timestamp_columns(timestamp: Timestamp | None) -> tuple[str, ...]:
    return () if timestamp is None else (timestamp,) if isinstance(timestamp, str) else tuple(timestamp)


def _joined(days: pl.Series, times: pl.Series, date_format: str | None) -> pl.Series:
    """A spreadsheet or a data frame gives a day the time 00:00, and a time some day or other."""
    if isinstance(times.dtype, pl.Duration):
        times = times.dt.total_nanoseconds().cast(pl.Time, strict=False)
    day = as_text(days).str.strip_chars().str.replace(r"[T ]00:00(:00(\.0+)?)?(Z|\+00:?00)?$", "")
    time = as_text(times).str.strip_chars().str.replace(r"^\d{4}-\d\d-\d\d[T ]", "")
    if time.str.contains(r"^\d{1,6}$").all():
        # As a number, 00:05 is 5. Only longer numbers beside it, or the pattern, tell it from five o'clock.
        in_pattern = re.search(r"%H%M(%S)?", date_format or "")
        digits = len(in_pattern[0]) if in_pattern else cast(int, time.str.len_bytes().max() or 0)
        time = time.str.zfill(digits + digits % 2)
    return day + " " + time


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


def to_micros(values: pl.Series, timezone: str, date_format: str | None) -> pl.Series:
    """Microseconds since the epoch, or null for a cell that is no time."""
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        return _in_range(values.dt.epoch("us"))
    if values.dtype in (pl.Datetime, pl.Date):
        return _localise(values.cast(pl.Datetime("us"), strict=False), timezone)
    text = values if values.dtype == pl.String else as_labels(values)
    micros = pl.Series(dtype=pl.Int64).extend_constant(None, len(text))
    for read in _ways_to_read(next(iter(text.head(1)), None) or "", timezone, date_format):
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
    """By `zoneinfo`, which also cuts the windows: polars has a zone database of its own, of another age.

    A repeated time is the earlier one, and a time that the clocks skipped is from a clock not yet put forward.
    """
    micros = _in_range(times.dt.epoch("us"))
    if timezone == "UTC":
        return micros
    zone, wall = ZoneInfo(timezone), micros.fill_null(0).to_numpy() // 10**6

    def offsets(seconds: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(seconds, return_inverse=True)
        found = [zone.utcoffset(EPOCH + timedelta(seconds=second)) or timedelta() for second in distinct.tolist()]
        return np.array([offset // INSTANT for offset in found], np.int64)[places]

    # Only on a day when the clocks change need each time be looked up.
    days = wall // 86_400 * 86_400
    offset = offsets(days)
    changing = offset != offsets(days + 86_400)
    offset[changing] = offsets(wall[changing])
    return micros - pl.Series(offset)
