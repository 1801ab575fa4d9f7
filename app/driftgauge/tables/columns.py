"""A column read as a given type."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import polars as pl

# Only numeric and categorical columns keep values. An `empty` column has shown no value to tell its type by.
ColumnType = Literal["numeric", "categorical", "identifier", "text", "date", "ignored", "empty"]

_NULL_SPELLINGS = ["", "na", "n/a", "nan", "null", "none", "nil", "-", "?", "#n/a"]
_BOOLEAN_SPELLINGS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}


@dataclass(frozen=True)
class Column:
    """`values` holds floats for a numeric column, labels yet to be tidied for a categorical one, and otherwise
    only whether each cell is filled. `unparsable` holds the text of the cells that are not numbers, if any."""

    type: ColumnType
    values: pl.Series
    unparsable: pl.Series | None = None


def type_column(values: pl.Series, column_type: ColumnType) -> Column:
    if column_type == "numeric":
        return Column(column_type, *as_numbers(values))
    if column_type == "categorical":
        return Column(column_type, values if _is_plain(values) else _as_text(values))
    return Column(column_type, is_filled(values))


def as_numbers(values: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """The column as floats, and the text of the cells that are neither numbers nor null."""
    if values.dtype == pl.Duration:
        return values.dt.total_microseconds() / 1e6, None
    if values.dtype.is_decimal():
        # Through text, so that 0.1 is the same float as it is in a CSV file.
        values = values.cast(pl.String)
    if values.dtype.is_numeric() or values.dtype == pl.Null:
        return values.cast(pl.Float64), None
    text = _as_text(values)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers, None
    text = text.str.strip_chars()
    numbers = text.cast(pl.Float64, strict=False)
    unparsable = text.set(numbers.is_not_null() | text.str.to_lowercase().is_in(_NULL_SPELLINGS), None)
    return numbers, unparsable if unparsable.count() else None


def as_labels(values: pl.Series) -> pl.Series:
    """Labels as typed, apart from outer spaces, Unicode normalisation and the spellings of true and false."""
    text = _as_text(values).str.strip_chars().str.normalize("NFC")
    return text.replace({**_BOOLEAN_SPELLINGS, "": None})


def count_labels(values: pl.Series) -> dict[str, int]:
    """How often each label occurs. Counting comes first, so that only the distinct values need tidying."""
    distinct, counts = values.value_counts().get_columns()
    labels = as_labels(distinct).to_list()
    counted = dict(zip(labels, counts.to_list(), strict=True))
    if len(counted) < len(labels):
        counted = Counter()
        for label, count in zip(labels, counts.to_list(), strict=True):
            counted[label] += count
    counted.pop(None, None)
    return dict(counted)


def is_filled(values: pl.Series) -> pl.Series:
    if values.dtype == pl.String:
        return (values.str.strip_chars() != "").fill_null(False)
    return values.is_not_nan().fill_null(False) if values.dtype.is_float() else values.is_not_null()


def _is_plain(values: pl.Series) -> bool:
    return not (values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary, pl.Duration, pl.Null))


def _as_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        # 7.0 is the label 7: pandas turns whole numbers into floats as soon as one is missing.
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if _is_plain(values):
        return values.cast(pl.String)
    return pl.Series([None if value is None else str(value) for value in values.to_list()], dtype=pl.String)
