"""All that is kept of a column whose values are not: nested values, and ignored or empty columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from driftgauge.profiles.kinds.column_summary import ColumnSummary, Counts, Rows, cut
from driftgauge.profiles.stored_fields import as_count, fields_of
from driftgauge.tables import Column


@dataclass
class FillSummary(ColumnSummary):
    count: int
    nulls: int
    keeps_values = False

    @classmethod
    def build(cls, columns: Sequence[Column], parts: Sequence[Rows], picks: Sequence[Counts]) -> Iterator[list[Self]]:
        for column in columns:
            yield [cls._of_part(column, rows, pick) for rows, pick in zip(parts, picks, strict=True)]

    @classmethod
    def _of_part(cls, column: Column, rows: Rows, pick: Counts) -> Self:
        filled = cut(column.values, rows)
        count = 0 if column.type == "empty" else int(filled.sum())
        return cls(count, len(filled) - count)

    @classmethod
    def merge(cls, parts: Sequence[Self], picks: Sequence[Counts] = ()) -> Self:
        return cls(sum(part.count for part in parts), sum(part.nulls for part in parts))

    @classmethod
    def convert(cls, other: ColumnSummary, sampled: int) -> Self:
        return cls(other.rows - other.nulls, other.nulls)

    def encode(self, arrays: list[np.ndarray]) -> dict[str, Any]:
        return {"count": self.count, "nulls": self.nulls}

    @classmethod
    def decode(cls, fields: dict[str, Any], arrays: Iterator[np.ndarray], sampled: int) -> Self:
        return cls(*map(as_count, fields_of(fields, "count", "nulls")))
