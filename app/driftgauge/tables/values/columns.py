"""A column read as a given type."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftgauge.errors import InputError
from driftgauge.tables.reading import Table
from driftgauge.tables.values.durations import seconds_of
from driftgauge.tables.values.numbers import NULL_SPELLINGS, DoubtfulNumberError, Notation, parse_numbers
from driftgauge.tables.values.spelling import as_text, is_plain, tidy_labels
from driftgauge.wording import quoted

# The first four are scored. An `empty` column has shown no value to tell its type by.
ColumnType = Literal["numeric", "categorical", "text", "embedding", "identifier", "nested", "date", "ignored", "empty"]

_NULLS_AS_TYPED = sorted(
    {case(word) for word in NULL_SPELLINGS for case in (str.lower, str.upper, str.title)} | {"NaN", "NaT"}
)


@dataclass(slots=True)
class Column:
    """`values` holds floats for a numeric column, labels yet to be tidied for a categorical one, and otherwise
    only whether each cell is filled. `unparsable` holds the text of the cells that are not numbers, if any."""

    type: ColumnType
    values: pl.Series
    unparsable: pl.Series | None = None


def read_column(table: Table, name: str, column_type: ColumnType) -> Column:
    """Like `type_column`, but a number that could be read in two ways is refused."""
    values = table.columns[name]
    if column_type != "numeric":
        return type_column(values, column_type)
    try:
        return Column(column_type, *_as_numbers(values, table.notation))
    except DoubtfulNumberError as doubt:
        row = (as_text(values) == doubt.cell).arg_true()[0] + 1
        raise InputError(
            f"Row {row} has {quoted(doubt.cell)} in column {quoted(name)}, where the mark could set off decimals or "
            "thousands. Set decimal=. if this file writes a half as 0.5, or decimal=, if it writes 0,5.",
            field="decimal",
            column=name,
            row=row,
        ) from None


def type_column(values: pl.Series, column_type: ColumnType) -> Column:
    if column_type == "numeric":
        return Column(column_type, *as_numbers(values))
    if column_type == "categorical":
        return Column(column_type, values if is_plain(values) else as_text(values))
    return Column(column_type, is_filled(values, spelled_nulls=column_type in ("date", "identifier")))


def as_numbers(values: pl.Series, notation: Notation = ".") -> tuple[pl.Series, pl.Series | None]:
    """The column as floats, and the text of the cells that are neither numbers nor null. In doubt, 1.234 is small."""
    return _as_numbers(values, "," if notation == "," else ".")


def _as_numbers(values: pl.Series, notation: Notation) -> tuple[pl.Series, pl.Series | None]:
    dtype = values.dtype
    if isinstance(dtype, pl.Float64):
        return values, None
    if isinstance(dtype, pl.Duration):
        return (values.dt.total_microseconds() / 1e6).round(6), None
    if isinstance(dtype, pl.Decimal):
        # Through text, so that 0.1 is the same float as it is in a CSV file.
        return values.cast(pl.String).cast(pl.Float64), None
    if dtype.is_numeric() or isinstance(dtype, pl.Null):
        return values.cast(pl.Float64), None
    numbers, words = parse_numbers(as_text(values), notation)
    if words is None or numbers.count():
        return numbers, words
    # Among plain numbers, `3 days` is a cell that failed. With none, the column may be one of durations.
    seconds = seconds_of(words)
    return seconds, words.set(seconds.is_not_null(), None) if seconds.count() < words.count() else None


def as_labels(values: pl.Series) -> pl.Series:
    """Each cell as a tidy label. An empty one is a null."""
    text = as_text(values)
    typed = text.unique().drop_nulls().to_list()
    labels = [label or None for label in tidy_labels(typed)]
    untidy = {cell: label for cell, label in zip(typed, labels, strict=True) if label != cell}
    return text.replace(untidy) if untidy else text


def value_counts(values: pl.Series) -> tuple[pl.Series, NDArray[np.int64]]:
    """The distinct values and their counts. Counting 64-bit hashes takes less than half the time of counting text."""
    hashes = values.hash()
    keys = hashes.to_numpy()
    counts = np.unique(keys, return_counts=True)[1]
    # The search for a row with each value ends once all are found, which is mostly early.
    found, rows = np.empty(0, np.int64), 2**14
    while len(found) < len(counts):
        found, rows = hashes.head(rows).arg_unique().to_numpy(), rows * 64
    return values[pl.Series(found[keys[found].argsort()])], counts


def is_filled(values: pl.Series, *, spelled_nulls: bool = False) -> pl.Series:
    if values.dtype == pl.String:
        return ~values.str.strip_chars().is_in(_NULLS_AS_TYPED if spelled_nulls else [""]).fill_null(True)
    return values.is_not_nan().fill_null(False) if values.dtype.is_float() else values.is_not_null()
