"""The summary of a column of dates: how many cells are filled, and how many of those are not dates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from driftgauge.profiles.kinds.column_summary import Counts, Rows, of_rows, unparsable_cells
from driftgauge.profiles.kinds.sampled_nulls import SampledNulls
from driftgauge.profiles.personal import example_of
from driftgauge.profiles.stored_fields import as_count, fields_of, require
from driftgauge.tables import Column, ColumnType, Table, read_column
from driftgauge.tables.values.dates import DATE

# Epoch times, compact dates and a timestamp's own year or hour are numbers, and a time of day counts as a date.
_DATE_OR_TIME = rf"{DATE}|^[+-]?\d+(?:\.\d+)?(?:e\+?\d+)?$|^\d\d?:\d\d"


@dataclass
class DateSummary(SampledNulls):
    # None if some of the cells were read as another type, or by a release that did not look at them.
    unparsable: int | None = None
    unparsable_example: str | None = None

    @classmethod
    def read(cls, table: Table, name: str, kind: ColumnType) -> Column:
        column, cells = read_column(table, name, kind), table.columns[name]
        if isinstance(cells.dtype, (pl.String, pl.Categorical, pl.Enum, pl.Boolean)):
            cells = cells.cast(pl.String).str.strip_chars()
            wrong = column.values & ~cells.str.contains(_DATE_OR_TIME).fill_null(True)
            column.unparsable = cells.zip_with(wrong, cells.clear(1)) if wrong.any() else None
        return column

    @classmethod
    def build(cls, columns: Sequence[Column], parts: Sequence[Rows], picks: Sequence[Counts]) -> Iterator[list[Self]]:
        for column in columns:
            filled, summaries = column.values.to_numpy(), []
            for rows, pick, (count, example) in zip(parts, picks, unparsable_cells(column, parts), strict=True):
                own = of_rows(filled, rows)
                summaries.append(cls.of_filled(own, unparsable=count, unparsable_example=example, is_null=~own[pick]))
            yield summaries

    @classmethod
    def merge(cls, parts: Sequence[Self], picks: Sequence[Counts] = ()) -> Self:
        merged = super().merge(parts, picks)
        if all(part.unparsable is not None for part in parts if part.count):
            merged.unparsable = sum(part.unparsable or 0 for part in parts)
            merged.unparsable_example = min(filter(None, (part.unparsable_example for part in parts)), default=None)
        return merged

    def figures(self) -> dict[str, Any]:
        return super().figures() | {"count": self.count - (self.unparsable or 0), "unparsable": self.unparsable or 0}

    def encode(self, arrays: list[np.ndarray]) -> dict[str, Any]:
        return super().encode(arrays) | {"unparsable": self.unparsable, "example": self.unparsable_example}

    @classmethod
    def decode(cls, fields: dict[str, Any], arrays: Iterator[np.ndarray], sampled: int) -> Self:
        count, nulls, unparsable, example, flagged = fields_of(
            fields, "count", "nulls", unparsable=None, example=None, sampled=False
        )
        require(unparsable is None or as_count(unparsable) <= count, "a column's counts do not add up")
        summary = cls(as_count(count), as_count(nulls), unparsable, None if example is None else example_of(example))
        return summary.with_stored_flags(arrays, sampled, flagged)
