"""The summary of a column of identifiers: how many there are, and about how many differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from driftgauge.profiles.distinct import Distinct, hashed_cells
from driftgauge.profiles.kinds.column_summary import Counts, Rows, of_rows
from driftgauge.profiles.kinds.sampled_nulls import SampledNulls
from driftgauge.profiles.stored_fields import as_count, fields_of
from driftgauge.tables import Column, ColumnType, Table, read_column


@dataclass
class IdentifierSummary(SampledNulls):
    # None if some of the values were read as another type, or by a release that did not count them.
    distinct: Distinct | None = None

    @property
    def coincidence(self) -> float:
        filled = self.count / max(1, self.rows)
        return (1 - filled) ** 2 + filled**2 / max(1, self.distinct.count if self.distinct else 1)

    @classmethod
    def read(cls, table: Table, name: str, kind: ColumnType) -> Column:
        hashes = hashed_cells(table.columns[name], name)
        return Column(kind, hashes.zip_with(read_column(table, name, kind).values, hashes.clear(1)))

    @classmethod
    def build(cls, columns: Sequence[Column], parts: Sequence[Rows], picks: Sequence[Counts]) -> Iterator[list[Self]]:
        for column in columns:
            filled, hashes = column.values.is_not_null().to_numpy(), column.values.fill_null(0).to_numpy()
            summaries = []
            for rows, pick in zip(parts, picks, strict=True):
                own = of_rows(filled, rows)
                distinct = Distinct.of(of_rows(hashes, rows)[own])
                summaries.append(cls.of_filled(own, distinct=distinct, is_null=~own[pick]))
            yield summaries

    @classmethod
    def merge(cls, parts: Sequence[Self], picks: Sequence[Counts] = ()) -> Self:
        merged = super().merge(parts, picks)
        merged.distinct = Distinct.merge([part.distinct for part in parts if part.count])
        return merged

    def encode(self, arrays: list[np.ndarray]) -> dict[str, Any]:
        return super().encode(arrays) | {"distinct": bool(self.distinct and self.distinct.encode(arrays))}

    @classmethod
    def decode(cls, fields: dict[str, Any], arrays: Iterator[np.ndarray], sampled: int) -> Self:
        count, nulls, counted, flagged = fields_of(fields, "count", "nulls", distinct=False, sampled=False)
        summary = cls(as_count(count), as_count(nulls)).with_stored_flags(arrays, sampled, flagged)
        summary.distinct = Distinct.decode(arrays, count) if counted else None
        return summary
