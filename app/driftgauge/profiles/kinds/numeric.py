"""The summary of a numeric column."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from operator import attrgetter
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
    of_rows,
    unparsable_cells,
)
from driftgauge.profiles.kinds.groups import Groups
from driftgauge.profiles.kinds.sorted_numbers import (
    NOT_FINITE,
    distinct_with_ranks,
    first_of_each,
    merged_moments,
    merged_ranks,
    moments_of,
    totals_of,
)
from driftgauge.profiles.personal import example_of, without_personal_numbers
from driftgauge.profiles.stored_fields import MOST_ROWS, as_count, fields_of, require
from driftgauge.tables import Column, ColumnType, Table, as_labels, read_column, type_column

# The shares at which quantiles are compared, between the sides and from window to window.
GRID = (np.arange(40) + 0.5) / 40
_FIELDS = ("moments", "nulls", "infinities", "unparsable", "example", "gamma_sums")
# Columns are sorted and summed together, which saves calls of numpy, while they fit the processor's cache.
_CACHED_CELLS = 2**16
_MERGED = attrgetter(
    *("values", "low", "high", "complete", "mean", "squared_deviations", "sample", "unparsable_example"),
    *("count", "nulls", "infinities", "unparsable"),
)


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

    @cached_property
    def median(self) -> float:
        """As `quantiles` gives it. The rank wanted is a whole number, so that no other need be converted."""
        place = (
            self.low.searchsorted((self.count + 1) // 2) if self.complete else self.ranks.searchsorted(self.count / 2)
        )
        return self.values.item(max(int(place) - 1, 0))

    @cached_property
    def grid(self) -> Floats:
        """Its quantiles on `GRID`."""
        return self.quantiles(GRID)

    @cached_property
    def ranks(self) -> NDArray[Any]:
        """The best estimate of how many values lie below each of `values`, and then the count."""
        return self.low if self.complete else (self.low + self.high) / 2

    @property
    def ties(self) -> Counts:
        """How many rows are known to hold exactly each of `values`."""
        return self.low[1:] - self.high[:-1]

    @cached_property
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
        return self.ranks.take(self.values.searchsorted(points, "right"))  # type: ignore[no-any-return]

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
        figures: dict[str, Any] = {
            "count": self.count,
            "nulls": self.nulls,
            "infinities": self.infinities,
            "unparsable": self.unparsable,
        }
        if self.count:
            for name, value in ("mean", self.mean), ("std", math.sqrt(self.variance)):
                if math.isfinite(value):
                    figures[name] = value
            figures["median"], figures["min"], figures["max"] = self.median, self.values.item(0), self.values.item(-1)
        return figures

    @cached_property
    def coincidence(self) -> float:
        ties = self.low[:0] if len(self.values) == self.count else np.maximum(0, self.ties)
        return chance_of_a_tie(ties, self.rows - self.count, self.rows) + 2 * self.error

    @classmethod
    def read(cls, table: Table, name: str, kind: ColumnType) -> Column:
        return without_personal_numbers(read_column(table, name, kind), table.columns[name])

    @classmethod
    def build(
        cls, columns: Sequence[Column], parts: Sequence[Rows], picks: Sequence[Counts]
    ) -> Iterator[list["NumericSummary"]]:
        numbers = [column.values.to_numpy() for column in columns]
        by_part = [summarise_numbers(numbers, rows, pick) for rows, pick in zip(parts, picks, strict=True)]
        for place, column in enumerate(columns):
            summaries = [found[place] for found in by_part]
            if column.unparsable is not None:
                for summary, (count, example) in zip(summaries, unparsable_cells(column, parts), strict=True):
                    summary.nulls, summary.unparsable, summary.unparsable_example = (
                        summary.nulls - count,
                        count,
                        example,
                    )
            yield summaries

    @classmethod
    def merge(cls, parts: Sequence[Self], picks: Sequence[Counts] = ()) -> Self:
        return next(cls.merge_groups(parts, Groups([len(part.sample) for part in parts], [range(len(parts))], [picks])))

    @classmethod
    def merge_groups(cls, parts: Sequence[Self], groups: Groups) -> Iterator[Self]:
        values, lows, highs, complete, means, squares, samples, examples, *counts = zip(
            *map(_MERGED, parts), strict=True
        )
        members, picked = groups.members, list(map(np.concatenate(samples).take, groups.rows))
        ranked = merged_ranks(values, [lows] if all(complete) else [lows, highs], members)
        moments = merged_moments(members * counts[0], np.array(means), np.array(squares))
        others = (members @ np.array(counts[1:]).T).tolist()
        for (distinct, bounds), spread, (nulls, infinities, unparsable), member, sample in zip(
            ranked, moments, others, members.tolist(), picked, strict=True
        ):
            example = min(filter(None, compress(examples, member)), default=None)
            low, high, gamma_sums = bounds[0], bounds[0], None
            if not all(compress(complete, member)):
                zeros, log_sums = zip(*(part.gamma_sums for part in compress(parts, member)), strict=True)
                high, gamma_sums = bounds[1].copy(), (sum(zeros), sum(log_sums))
            yield cls(distinct, low, high, *spread, nulls, infinities, unparsable, example, sample, gamma_sums)

    def shrink(self, points: int, pick: Rows = None) -> Self:
        """Keep about `points` evenly ranked values: both ends, and every value that holds a share of 1/`points`."""
        sample = self.sample if pick is None else self.sample[pick]
        if len(self.values) <= points + 2:
            return self if pick is None else replace(self, sample=sample)
        step = self.count / points
        if self.complete:
            kept = self._positions(np.arange(points + 1) / points)
            kept = kept[np.concatenate([[True], kept[1:] != kept[:-1]])]
        else:
            kept = np.arange(len(self.values))
            while len(kept) > points + 2:
                kept, step = self._thin(kept, step), step * 1.2
        return replace(
            self,
            values=self.values[kept],
            low=np.concatenate([[0], self.low[1:].take(kept)]),
            high=np.concatenate([self.high.take(kept), [self.count]]),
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
        ranks = totals_of(weights)
        with np.errstate(all="ignore"):
            mean = float(np.average(values, weights=weights)) if len(values) else 0.0
            moments = mean, float((weights * (values - mean) ** 2).sum())
        others = other.nulls + int(counts[np.isnan(numbers)].sum()) - words, int(counts[np.isinf(numbers)].sum()), words
        [(_, example)] = unparsable_cells(typed, [None])
        return cls(values, ranks, ranks, *moments, *others, example, np.full(sampled, np.nan))

    def sampled_values(self) -> Floats | None:
        unknown = all(map(math.isnan, self.sample[:1].tolist())) and np.isnan(self.sample).all()
        return None if self.count and unknown else self.sample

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
            require(_always(steps >= 0) and np.add.reduce(steps, dtype=float) <= MOST_ROWS, "ranks are out of range")
            return totals_of(steps)

        moments, nulls, infinities, unparsable, example, gamma_sums = fields_of(fields, *_FIELDS)
        values, sample = next(arrays), next(arrays)
        require(values.dtype == sample.dtype == np.float64, "values are not floats")
        require(_always(np.isfinite(values)) and _always(values[1:] > values[:-1]), "values are out of order")
        require(
            len(sample) == sampled and not np.count_nonzero(np.isinf(sample)),
            "a sample has the wrong size, or an infinity",
        )
        low = high = ranks()
        if gamma_sums is not None:
            high, (zeros, log_sum) = ranks(), gamma_sums
            gamma_sums = as_count(zeros), float(log_sum)
            require(low[-1] == high[-1] >= max(zeros, 1) and _always(low <= high), "ranks contradict each other")
        require(_always(high[1:] > low[:-1]), "a value has no rows")
        mean, squared_deviations = map(float, moments)
        require(squared_deviations >= 0 or math.isnan(squared_deviations), "a variance is negative")
        require(example is None or isinstance(example, str), "an example is not text")
        counts = as_count(nulls), as_count(infinities), as_count(unparsable)
        return cls(
            values, low, high, mean, squared_deviations, *counts, example and example_of(example), sample, gamma_sums
        )


def _always(flags: NDArray[np.bool_]) -> bool:
    """On a short array, `all` takes four times as long."""
    return bool(np.count_nonzero(flags) == len(flags))


@np.errstate(all="ignore")
def summarise_numbers(
    columns: Sequence[Floats] | Floats, rows: Rows = None, pick: Counts | None = None
) -> list[NumericSummary]:
    """A summary of these rows of each column. `pick` gives the places of the sample."""
    size = len(columns[0] if rows is None else rows)
    # Fresh memory costs as much as sorting does, unless it is asked for in one piece.
    room, used, together = np.empty((len(columns), size)), 0, max(1, _CACHED_CELLS // max(1, size))
    summaries = []
    for start in range(0, len(columns), together):
        group = [of_rows(column, rows) for column in columns[start : start + together]]
        cells = room[used : used + len(group)]
        np.concatenate(group, out=cells.reshape(-1))
        summaries += (found := _summarise_rows(cells, pick))
        if any(summary.values.base is room for summary in found):
            used += len(group)
    # A few columns must not keep the room of many alive.
    lodgers = [summary for summary in summaries if summary.values.base is room]
    for summary in lodgers if 2 * len(lodgers) < len(room) else ():
        summary.values = summary.values.copy()
    return summaries


def _summarise_rows(cells: Floats, pick: Counts | None) -> list[NumericSummary]:
    """Each row of `cells` is a column, and is sorted in place. One with no ties and few gaps keeps its values there."""
    samples = np.empty((len(cells), 0)) if pick is None else cells.take(pick, axis=1)
    samples[np.isinf(samples)] = np.nan
    cells.sort()
    spans, size = [row.searchsorted(NOT_FINITE).tolist() for row in cells], cells.shape[1]
    is_first, summaries = first_of_each(cells), []
    for row, flags, sample, (first, infinite, missing), moments in zip(
        cells, is_first, samples, spans, moments_of(cells, spans), strict=True
    ):
        values, ranks = distinct_with_ranks(row[first:infinite], flags[first : infinite + 1])
        if 2 * len(values) <= size and values.base is not None:
            values = values.copy()
        infinities = missing - infinite + first
        summaries.append(NumericSummary(values, ranks, ranks, *moments, size - missing, infinities, 0, None, sample))
    return summaries
