"""The summary of a numeric column."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftgauge.profiles.kinds.column_summary import (
    ColumnSummary,
    Counts,
    Floats,
    Rows,
    chance_of_a_tie,
    unparsable_cells,
)
from driftgauge.profiles.personal import example_of, without_personal_numbers
from driftgauge.profiles.stored_fields import MOST_ROWS, as_count, fields_of, require
from driftgauge.tables import Column, ColumnType, Table, as_labels, read_column, type_column

_FIELDS = ("moments", "nulls", "infinities", "unparsable", "example", "gamma_sums")
# Where a sorted column's finite values start, and where its positive infinities and its NaNs do.
_NOT_FINITE = np.array([np.finfo(float).min, np.inf, np.nan])


@dataclass(eq=False)
class NumericSummary(ColumnSummary):
    """The distinct finite values in order, with their ranks.

    For any x from `values[i - 1]` up to, but not including, `values[i]`, between `low[i]` and `high[i]` values
    are at most x. The two agree until the summary is shrunk. Bounds on ranks add up when summaries merge and stay
    true when points are dropped, so folding batches in one by one does not pile up error (Greenwald and Khanna, 2001).
    """

    values: Floats
    low: Counts
    high: Counts
    mean: float
    squared_deviations: float
    nulls: int = 0
    infinities: int = 0
    unparsable: int = 0
    unparsable_example: str | None = None
    # This column's cells in the summary's sample of rows; NaN where there is no finite value.
    sample: Floats = field(default_factory=lambda: np.empty(0))
    # The number of zeros and the sum of the logarithms of the positive values, once `values` cannot give them.
    stored_gamma_sums: tuple[int, float] | None = None
    count: int = field(init=False)
    complete: bool = field(init=False)

    def __post_init__(self) -> None:
        self.count, self.complete = self.low.item(-1), self.high is self.low

    @property
    def rows(self) -> int:
        return self.count + self.nulls + self.infinities + self.unparsable

    @property
    def variance(self) -> float:
        return self.squared_deviations / (self.count - 1) if self.count > 1 else 0.0

    @property
    def median(self) -> float:
        return float(self.quantiles(0.5))

    @cached_property
    def ranks(self) -> NDArray[Any]:
        """The best estimate of how many values lie below each of `values`, and then the count."""
        return self.low if self.complete else (self.low + self.high) / 2

    @property
    def ties(self) -> Counts:
        """How many rows are known to hold exactly each of `values`."""
        return self.low[1:] - self.high[:-1]

    @property
    def error(self) -> float:
        """The most by which shrinking can have moved the CDF."""
        return 0.0 if self.complete else float((self.high - self.low).max()) / 2 / self.count

    @cached_property
    def gamma_sums(self) -> tuple[int, float]:
        if self.stored_gamma_sums is not None:
            return self.stored_gamma_sums
        zero, positive = np.searchsorted(self.values, 0.0), np.searchsorted(self.values, 0.0, "right")
        logs = np.log(self.values[positive:])
        log_sum = (logs if len(self.values) == self.count else logs * np.diff(self.low[positive:])).sum()
        return int(self.low[positive] - self.low[zero]), float(log_sum)

    def at_most(self, points: Any) -> NDArray[Any]:
        """How many values are at most each point."""
        return self.ranks[self.values.searchsorted(points, "right")]  # type: ignore[no-any-return]

    def below(self, points: Any) -> NDArray[Any]:
        return self.ranks[self.values.searchsorted(points)]  # type: ignore[no-any-return]

    def fewest_between(self, lowest: Any, highest: Any) -> Counts:
        """How many values surely lie from `lowest` to `highest`, whatever shrinking has lost."""
        inside = self.low[self.values.searchsorted(highest, "right")] - self.high[self.values.searchsorted(lowest)]
        return np.maximum(0, inside)  # type: ignore[no-any-return]

    def most_between(self, lowest: Any, highest: Any) -> Counts:
        """How many values can lie from `lowest` to `highest`."""
        return self.high[self.values.searchsorted(highest, "right")] - self.low[self.values.searchsorted(lowest)]  # type: ignore[no-any-return]

    def quantiles(self, shares: Any) -> Floats:
        """For each share, the smallest value with at least that share of the values at or below it."""
        return self.values.take(self._positions(shares), mode="clip")

    def _positions(self, shares: Any) -> NDArray[Any]:
        wanted: Floats = np.multiply(shares, float(self.count)) - 1e-6
        if not self.complete:
            return self.ranks[1:].searchsorted(wanted)
        if len(self.values) == self.count:
            return wanted.astype(np.int64)
        return self.low[1:].searchsorted(wanted.astype(np.int64), "right")  # Floats would convert every rank.

    def heavy_values(self, share: float) -> Floats:
        """The repeated values that hold at least `share` of the column."""
        fewest = max(2, math.ceil(share * self.count - 1e-6))
        if self.count - len(self.values) < fewest - 1:
            return self.values[:0]
        return self.values[self.ties >= fewest]

    def figures(self) -> dict[str, Any]:
        figures = super().figures() | {"infinities": self.infinities, "unparsable": self.unparsable}
        if self.count:
            found = {"mean": self.mean, "std": math.sqrt(self.variance), "median": self.median}
            figures |= {name: value for name, value in found.items() if math.isfinite(value)}
            figures |= {"min": self.values.item(0), "max": self.values.item(-1)}
        return figures

    @property
    def coincidence(self) -> float:
        return chance_of_a_tie(np.maximum(0, self.ties), self.rows - self.count, self.rows) + 2 * self.error

    @classmethod
    def read(cls, table: Table, name: str, kind: ColumnType) -> Column:
        return without_personal_numbers(read_column(table, name, kind), table.columns[name])

    @classmethod
    def build(
        cls, columns: Sequence[Column], parts: Sequence[Rows], picks: Sequence[Counts]
    ) -> list[list["NumericSummary"]]:
        by_part = [cls._of_part(columns, rows, pick) for rows, pick in zip(parts, picks, strict=True)]
        return [[summaries[place] for summaries in by_part] for place in range(len(columns))]

    @classmethod
    def _of_part(cls, columns: Sequence[Column], rows: Rows, pick: Counts) -> list["NumericSummary"]:
        numbers = [column.values.to_numpy() for column in columns]
        summaries = summarise_numbers(np.array(numbers if rows is None else [one.take(rows) for one in numbers]), pick)
        for column, summary in zip(columns, summaries, strict=True):
            summary.unparsable, summary.unparsable_example = unparsable_cells(column, rows)
            summary.nulls -= summary.unparsable
        return summaries

    @classmethod
    def merge(cls, parts: Sequence[Self], picks: Sequence[Counts] = ()) -> Self:
        values = np.concatenate([part.values for part in parts])
        # The stable sort merges sorted runs, which is the quicker way only for a few of them.
        order = values.argsort(kind="stable" if len(parts) <= 4 else None)
        values = values[order]
        is_last = np.append(values[1:] != values[:-1], True)[: len(values)]

        def add_up(bounds: list[Counts]) -> Counts:
            steps = np.concatenate([bound[1:] - bound[:-1] for bound in bounds])
            return np.append(0, steps[order].cumsum()[is_last])

        low = high = add_up([part.low for part in parts])
        gamma_sums = None
        if not all(part.complete for part in parts):
            high = add_up([part.high for part in parts])
            gamma_sums = sum(part.gamma_sums[0] for part in parts), sum(part.gamma_sums[1] for part in parts)
        return cls(
            values[is_last],
            low,
            high,
            *_merged_moments([part for part in parts if part.count]),
            nulls=sum(part.nulls for part in parts),
            infinities=sum(part.infinities for part in parts),
            unparsable=sum(part.unparsable for part in parts),
            unparsable_example=min(
                (part.unparsable_example for part in parts if part.unparsable_example), default=None
            ),
            sample=np.concatenate([[], *(part.sample[pick] for part, pick in zip(parts, picks, strict=False))]),
            stored_gamma_sums=gamma_sums,
        )

    def shrink(self, points: int, pick: Rows = None) -> Self:
        """Keep about `points` evenly ranked values: both ends, and every value that holds a share of 1/`points`."""
        sample = self.sample if pick is None else self.sample[pick]
        if len(self.values) <= points + 2:
            return replace(self, sample=sample)
        step = self.count / points
        if self.complete:
            kept = self._positions(np.linspace(0, 1, points + 1))
            kept = kept[np.append(True, kept[1:] != kept[:-1])]
        else:
            kept = np.arange(len(self.values))
            while len(kept) > points + 2:
                kept, step = self._thin(kept, step), step * 1.2
        return replace(
            self,
            values=self.values[kept],
            low=np.append(0, self.low[kept + 1]),
            high=np.append(self.high[kept], self.count),
            sample=sample,
            stored_gamma_sums=self.gamma_sums,
        )

    def _thin(self, kept: Counts, widest: float) -> Counts:
        """Drop points while no rank gets more uncertain than `widest`. The least sure go first, never two in a row."""
        ties = self.ties
        while True:
            droppable = self.high[kept[2:]] - self.low[kept[:-2] + 1] <= widest
            sureness = np.where(droppable, 2.0 * ties[kept[1:-1]] + np.arange(len(droppable)) % 2, np.inf)
            beside = np.concatenate([[np.inf], sureness, [np.inf]])
            dropped = (sureness < beside[:-2]) & (sureness < beside[2:])
            if not dropped.any():
                return kept
            kept = kept[np.concatenate([[True], ~dropped, [True]])]

    def as_text(self) -> dict[str, int] | None:
        if not self.complete or self.unparsable or self.infinities:
            return None
        return dict(zip(as_labels(pl.Series(self.values)).to_list(), self.ties.tolist(), strict=True))

    @classmethod
    def convert(cls, other: ColumnSummary, sampled: int) -> Self | None:
        if (cells := other.as_text()) is None:
            return None
        typed = type_column(pl.Series(list(cells), dtype=pl.String), "numeric")
        numbers, counts = typed.values.to_numpy(), np.fromiter(cells.values(), np.int64)
        words = 0 if typed.unparsable is None else int(counts[typed.unparsable.is_not_null().to_numpy()].sum())
        finite = np.isfinite(numbers)
        values, position = np.unique(numbers[finite], return_inverse=True)
        weights = np.bincount(position, counts[finite], len(values)).astype(np.int64)
        ranks = np.append(0, weights.cumsum())
        with np.errstate(all="ignore"):
            mean = float(np.average(values, weights=weights)) if len(values) else 0.0
            moments = mean, float((weights * (values - mean) ** 2).sum())
        others = other.nulls + int(counts[np.isnan(numbers)].sum()) - words, int(counts[np.isinf(numbers)].sum()), words
        example = unparsable_cells(typed, None)[1]
        return cls(values, ranks, ranks, *moments, *others, example, np.full(sampled, np.nan))

    def sampled_values(self) -> Floats | None:
        return None if self.count and np.isnan(self.sample).all() else self.sample

    def unsampled(self, sampled: int) -> Self:
        return replace(self, sample=np.full(sampled, np.nan))

    def encode(self, arrays: list[np.ndarray]) -> dict[str, Any]:
        arrays += [self.values, self.sample]
        arrays += [bound[1:] - bound[:-1] for bound in ([self.low] if self.complete else [self.low, self.high])]
        moments, counts = (self.mean, self.squared_deviations), (self.nulls, self.infinities, self.unparsable)
        return dict(zip(_FIELDS, (moments, *counts, self.unparsable_example, self.stored_gamma_sums), strict=True))

    @classmethod
    def decode(cls, fields: dict[str, Any], arrays: Iterator[np.ndarray], sampled: int) -> Self:
        def ranks() -> np.ndarray:
            steps = next(arrays)
            require(steps.dtype == np.int64 and len(steps) == len(values), "ranks do not match their values")
            require(steps.min(initial=0) >= 0 and steps.sum(dtype=float) <= MOST_ROWS, "ranks are out of range")
            return np.append(0, steps.cumsum())

        moments, nulls, infinities, unparsable, example, gamma_sums = fields_of(fields, *_FIELDS)
        values, sample = next(arrays), next(arrays)
        require(values.dtype == sample.dtype == np.float64, "values are not floats")
        require(np.isfinite(values).all() and (values[1:] > values[:-1]).all(), "values are out of order")
        require(len(sample) == sampled and not np.isinf(sample).any(), "a sample has the wrong size, or an infinity")
        low = high = ranks()
        if gamma_sums is not None:
            high, (zeros, log_sum) = ranks(), gamma_sums
            gamma_sums = as_count(zeros), float(log_sum)
            require(low[-1] == high[-1] >= max(zeros, 1) and (low <= high).all(), "ranks contradict each other")
        require((high[1:] > low[:-1]).all(), "a value has no rows")
        mean, squared_deviations = map(float, moments)
        require(squared_deviations >= 0 or math.isnan(squared_deviations), "a variance is negative")
        require(example is None or isinstance(example, str), "an example is not text")
        counts = as_count(nulls), as_count(infinities), as_count(unparsable)
        return cls(
            values, low, high, mean, squared_deviations, *counts, example and example_of(example), sample, gamma_sums
        )


def _merged_moments(parts: Sequence[NumericSummary]) -> tuple[float, float]:
    """Chan, Golub and LeVeque (1983)."""
    if not parts:
        return 0.0, 0.0
    counts = np.array([part.count for part in parts], dtype=float)
    with np.errstate(all="ignore"):
        offsets = np.array([part.mean for part in parts]) - parts[0].mean
        mean = (counts * offsets).sum() / counts.sum()
        between = (counts * (offsets - mean) ** 2).sum()
        return float(parts[0].mean + mean), float(sum(part.squared_deviations for part in parts) + between)


def summarise_numbers(cells: Floats, pick: Counts | None = None) -> list[NumericSummary]:
    """A summary of each row of `cells`, which is used up. `pick` gives the places of the sample.

    Columns are worked on together, since each call of numpy has a fixed cost.
    """
    samples = cells[:, :0] if pick is None else cells.take(pick, axis=1)
    samples[np.isinf(samples)] = np.nan
    cells.sort()
    width = cells.shape[1]
    is_first = np.empty((len(cells), width + 1), dtype=bool)
    is_first[:, 0] = is_first[:, -1] = True
    np.not_equal(cells[:, 1:], cells[:, :-1], out=is_first[:, 1:-1])
    spans = [row.searchsorted(_NOT_FINITE).tolist() for row in cells]
    summaries = []
    for row, flags, sample, span, moments in zip(cells, is_first, samples, spans, _moments(cells, spans), strict=True):
        first, infinite, missing = span
        values, flags = row[first:infinite], flags[first : infinite + 1]
        infinities = missing - len(values)
        if np.count_nonzero(flags) == len(flags):
            ranks = _ranks_without_ties(len(values))
        else:
            ranks = flags.nonzero()[0]
            values = values.take(ranks[:-1])
        summaries.append(NumericSummary(values, ranks, ranks, *moments, width - missing, infinities, sample=sample))
    return summaries


@lru_cache(maxsize=4)
def _ranks_without_ties(count: int) -> Counts:
    """Shared between columns, which halves the memory of a table of continuous values."""
    ranks = np.arange(count + 1)
    ranks.flags.writeable = False
    return ranks


def _moments(ordered: Floats, spans: list[list[int]]) -> list[tuple[float, float]]:
    """The mean and the squared deviations of each row's finite values. The other cells are overwritten."""
    centres, counts, width = [], [], ordered.shape[1]
    for index, (first, infinite, _) in enumerate(spans):
        count = infinite - first
        centres.append(_centre(ordered, index, first, count) if count else 0.0)
        counts.append(count or 1)
        if count < width:
            ordered[index, :first] = ordered[index, infinite:] = centres[-1]
    with np.errstate(all="ignore"):
        offsets = ordered - np.array(centres)[:, None] if any(centres) else ordered
        totals, squares = offsets.sum(axis=1), np.einsum("ij,ij->i", offsets, offsets)
        means = totals / counts
        return list(zip((means + centres).tolist(), np.abs(squares - totals * means).tolist(), strict=True))


def _centre(ordered: Floats, row: int, first: int, count: int) -> float:
    """Measured from its median, a constant has a variance of exactly 0, and a large offset costs no precision.

    Values that are near 0 for their spread need no such care, unless their sums could overflow.
    """
    median: float = ordered.item(row, first + count // 2)
    spread = ordered.item(row, first + 3 * count // 4) - ordered.item(row, first + count // 4)
    return median if abs(median) > min(10 * spread, 1e100) else 0.0
