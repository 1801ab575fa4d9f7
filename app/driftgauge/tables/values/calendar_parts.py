"""Columns that only repeat the timestamp, and so drift by design."""

from collections import Counter
from collections.abc import Mapping
from itertools import compress
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from driftgauge.tables.reading import Table
from driftgauge.tables.values.columns import ColumnType, as_numbers
from driftgauge.tables.values.counters import FEWEST_ORDERED, RUN
from driftgauge.tables.values.inference import are_mostly_words, is_duration
from driftgauge.timing import EPOCH, INSTANT


def calendar_columns(table: Table, known: Mapping[str, ColumnType], times: np.ndarray, timezone: str) -> list[str]:
    """The untyped columns that only repeat the timestamp's year, month, week or day, or count up with it."""
    plain = (name for name, values in table.columns.items() if name not in known and _is_plain(values))
    if table.rows < FEWEST_ORDERED or not (untyped := list(plain)):
        return []
    rows = np.linspace(0, table.rows - 1, min(table.rows, RUN)).astype(int)
    rows = rows[times[rows].argsort(kind="stable")]
    places, times = pl.Series(rows).cast(pl.get_index_type()), times[rows]
    cells = {name: table.columns[name][places] for name in untyped}
    glances = {name: as_numbers(own)[0].to_numpy() for name, own in cells.items() if not _are_words(own)}
    numbers = np.array(list(glances.values())).reshape(len(glances), len(rows))
    # Not every row need agree: the column may follow another zone's midnight.
    agreeing = [(numbers == field).sum(axis=1) for zone in {timezone, "UTC"} for field in _fields(times, zone)]
    found = list(compress(glances, np.max(agreeing, axis=0) / len(rows) >= 0.7))
    # By itself, a flag that is nearly always 1 in January is more likely than a month.
    telling = any(np.nanmin(glances[name]) > 1000 or len(np.unique(glances[name])) > 2 for name in found)
    rising = compress(glances, _correlations(numbers, times) > 0.99)
    return (found if telling else []) + [name for name in rising if _keeps_time(glances[name], times)]


def _is_plain(values: pl.Series) -> bool:
    return values.dtype.is_numeric() or isinstance(values.dtype, pl.String)


def _are_words(cells: pl.Series) -> bool:
    """Trying every notation of numbers on a column of labels takes a hundred times as long as this."""
    if not isinstance(cells.dtype, pl.String):
        return False
    counts = Counter(cells.to_list()).most_common()
    return are_mostly_words(((cell, count) for cell, count in counts if cell and not is_duration(cell)), len(cells))


def _fields(times: np.ndarray, timezone: str) -> np.ndarray:
    """A row for each of the year, the month, the week, and the day of the month and of the year."""
    zone = ZoneInfo(timezone)
    days = [(EPOCH + micros * INSTANT).astimezone(zone).date() for micros in times.tolist()]
    places = {day: place for place, day in enumerate(dict.fromkeys(days))}
    fields = [(day.year, day.month, day.isocalendar().week, day.day, day.timetuple().tm_yday) for day in places]
    return np.array(fields, float).T[:, list(map(places.__getitem__, days))]


@np.errstate(all="ignore")
def _correlations(numbers: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Of each row of `numbers` with the time. NaN where either stands still, or a number is not finite."""
    numbers, times = numbers - numbers.mean(axis=1, keepdims=True), times - times.mean()
    return (numbers * times).sum(axis=1) / np.sqrt((numbers**2).sum(axis=1) * (times**2).sum())  # type: ignore[no-any-return]


def _keeps_time(values: np.ndarray, times: np.ndarray) -> bool:
    """Whether it steps up with the clock, as a week's number or the seconds since a start do, and hardly ever back."""
    steps, different = np.diff(values[np.lexsort((values, times))]), len(np.unique(values))
    if np.abs(values).max() > 2.0**128 or (steps < 0).mean() > 0.02 or not 10 <= different <= len(np.unique(times)):
        return False
    # Ids are left for `are_ids` to name.
    return different < len(values) or bool((values % 1).any())
