"""All that is kept of a column whose values are not: nested values, and ignored or empty columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from driftgauge.profiles.kinds.column_summary import ColumnSummary, Counts, Rows, of_rows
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
            filled = column.values.to_numpy() & (column.type != "empty")
            yield [cls.of_filled(of_rows(filled, rows)) for rows in parts]

    @classmethod
    def of_filled(cls, filled: np.ndarray, **others: Any) -> Self:
        count = int(np.count_nonzero(filled))
        return cls(count, len(filled) - count, **others)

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
