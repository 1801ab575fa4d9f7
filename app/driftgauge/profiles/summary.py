"""The summary of some rows: one summary for each of their columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from driftgauge.profiles.kinds.categorical import LabelSummary
from driftgauge.profiles.kinds.numeric import Counts, Floats, NumericSummary
from driftgauge.tables import ColumnType, as_labels, type_column

SAMPLED_ROWS = 4096


@dataclass(frozen=True)
class FillSummary:
    """All that is kept of a column whose values are not: identifiers, free text, dates, ignored columns."""

    count: int
    nulls: int
    complete = True
    error = 0.0


ColumnSummary = NumericSummary | LabelSummary | FillSummary


@dataclass(frozen=True, eq=False)
class Summary:
    rows: int
    columns: dict[str, ColumnSummary]
    # The numeric columns each hold their cells of the same uniform sample of this many rows.
    sampled: int

    @property
    def complete(self) -> bool:
        return all(column.complete for column in self.columns.values())

    @classmethod
    def merge(cls, parts: Sequence["Summary"], types: Mapping[str, ColumnType]) -> "Summary":
        """A column that only some parts have is null in the rows of the others."""
        picks = _proportional_picks(parts)
        columns: dict[str, ColumnSummary] = {}
        for name, kind in types.items():
            if not any(name in part.columns for part in parts):
                continue
            pieces: list[Any] = [part.column_as(name, kind) for part in parts]
            if kind == "numeric":
                sample = np.concatenate([piece.sample[pick] for piece, pick in zip(pieces, picks, strict=True)])
                columns[name] = NumericSummary.merge(pieces, sample)
            elif kind == "categorical":
                columns[name] = LabelSummary.merge(pieces)
            else:
                columns[name] = FillSummary(sum(piece.count for piece in pieces), sum(piece.nulls for piece in pieces))
        return cls(sum(part.rows for part in parts), columns, sum(map(len, picks)))

    def shrink(self, points: int, sampled: int) -> "Summary":
        pick = pick_rows(self.sampled, sampled)
        columns = dict(self.columns)
        for name, column in self.columns.items():
            if isinstance(column, NumericSummary):
                columns[name] = replace(column.shrink(points), sample=column.sample[pick])
            elif isinstance(column, LabelSummary):
                columns[name] = column.shrink(points)
        return Summary(self.rows, columns, len(pick))

    def sample_of(self, names: Sequence[str]) -> Floats:
        """The sampled rows of these columns, with NaN where there is no finite number."""
        columns, missing = map(self.columns.get, names), np.full(self.sampled, np.nan)
        return np.array([column.sample if isinstance(column, NumericSummary) else missing for column in columns]).T

    def column_as(self, name: str, kind: ColumnType) -> ColumnSummary:
        """The column as the given type. What was not kept of it comes back as counts alone, a `FillSummary`."""
        column = self.columns.get(name) or FillSummary(0, self.rows)
        if kind not in ("numeric", "categorical"):
            return FillSummary(self.rows - column.nulls, column.nulls)
        if isinstance(column, NumericSummary if kind == "numeric" else LabelSummary):
            return column
        if column.nulls == self.rows:
            column = LabelSummary.of({}, 0, self.rows)
        elif isinstance(column, NumericSummary) and column.complete and not (column.unparsable or column.infinities):
            labels = as_labels(pl.Series(column.values)).to_list()
            column = LabelSummary(labels, column.ties, column.count, column.nulls)
        if not (isinstance(column, LabelSummary) and column.complete):
            return FillSummary(self.rows - column.nulls, column.nulls)
        return _as_numeric(column, self.sampled) if kind == "numeric" else column


def pick_rows(rows: int, most: int = SAMPLED_ROWS) -> Counts:
    """The positions of a uniform sample. Seeded by the size, so that the same table gives the same profile."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(rows).choice(rows, most, replace=False, shuffle=False))


def _proportional_picks(parts: Sequence[Summary]) -> list[Counts]:
    """Which of its sampled rows each part gives, so that every row has the same chance of being in the sample."""
    rows = np.array([part.rows for part in parts])
    total = int(rows.sum())
    rate = min([SAMPLED_ROWS / max(total, 1), *(part.sampled / part.rows for part in parts if part.rows)])
    if rate >= 1 or not total:
        return [np.arange(part.sampled) for part in parts]
    generator = np.random.default_rng(total)
    quotas = np.diff(np.floor(rows.cumsum() * rate + generator.random()), prepend=0).astype(int)
    picks = [generator.permutation(part.sampled)[:quota] for part, quota in zip(parts, quotas, strict=True)]
    return [np.sort(pick) for pick in picks]


def _as_numeric(column: LabelSummary, sampled: int) -> NumericSummary:
    typed = type_column(pl.Series(column.names, dtype=pl.String), "numeric")
    numbers, counts = typed.values.to_numpy(), column.counts
    is_word = np.zeros(len(counts), bool) if typed.unparsable is None else typed.unparsable.is_not_null().to_numpy()
    finite = np.isfinite(numbers)
    values, position = np.unique(numbers[finite], return_inverse=True)
    weights = np.bincount(position, counts[finite], len(values)).astype(np.int64)
    ranks = np.append(0, weights.cumsum())
    with np.errstate(all="ignore"):
        mean = float(np.average(values, weights=weights)) if len(values) else 0.0
        squared_deviations = float((weights * (values - mean) ** 2).sum())
    return NumericSummary(
        values,
        ranks,
        ranks,
        mean,
        squared_deviations,
        nulls=column.nulls + int(counts[np.isnan(numbers) & ~is_word].sum()),
        infinities=int(counts[np.isinf(numbers)].sum()),
        unparsable=int(counts[is_word].sum()),
        unparsable_example=None if typed.unparsable is None else str(typed.unparsable.min()),
        sample=np.full(sampled, np.nan),
    )
