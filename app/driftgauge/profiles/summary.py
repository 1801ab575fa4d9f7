"""The summary of some rows: one summary for each of their columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from driftgauge.profiles.kinds import KINDS
from driftgauge.profiles.kinds.column_summary import ColumnSummary, Counts, Floats
from driftgauge.profiles.kinds.counts_only import FillSummary
from driftgauge.profiles.kinds.numeric import NumericSummary
from driftgauge.tables import ColumnType

SAMPLED_ROWS = 4096
Kind = TypeVar("Kind", bound=ColumnSummary)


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
        columns = {
            name: KINDS[kind].merge([part.column_as(name, kind) for part in parts], picks)
            for name, kind in types.items()
            if any(name in part.columns for part in parts)
        }
        return cls(sum(part.rows for part in parts), columns, sum(map(len, picks)))

    def shrink(self, points: int, sampled: int) -> "Summary":
        pick = pick_rows(self.sampled, sampled)
        return Summary(self.rows, {name: one.shrink(points, pick) for name, one in self.columns.items()}, len(pick))

    def of_kind(self, kind: type[Kind]) -> dict[str, Kind]:
        return {name: column for name, column in self.columns.items() if isinstance(column, kind)}

    def sample_of(self, names: Sequence[str]) -> Floats:
        """The sampled rows of these columns, with NaN where there is no finite number."""
        columns, missing = self.of_kind(NumericSummary), np.full(self.sampled, np.nan)
        return np.array([columns[name].sample if name in columns else missing for name in names]).T

    def column_as(self, name: str, kind: ColumnType) -> ColumnSummary:
        """The column as the given type. What was not kept of it comes back as counts alone, a `FillSummary`."""
        column = self.columns.get(name) or FillSummary(0, self.rows)
        if type(column) is KINDS[kind]:
            return column
        return KINDS[kind].convert(column, self.sampled) or FillSummary.convert(column, self.sampled)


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
