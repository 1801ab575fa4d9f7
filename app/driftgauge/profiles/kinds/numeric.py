"""The summary of a numeric column."""

import math
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]

_FEW_VALUES = 2**15


@dataclass(eq=False)
class NumericSummary:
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
    def variance(self) -> float:
        return self.squared_deviations / (self.count - 1) if self.count > 1 else 0.0

    @property
    def median(self) -> float:
        if not self.complete:
            return float(self.quantiles(0.5))
        middle = (self.count - 1) // 2
        return self.values.item(middle if len(self.values) == self.count else bisect(self.low.data, middle) - 1)

    @property
    def ranks(self) -> NDArray[Any]:
        """The best estimate of how many values lie below each of `values`, and then the count."""
        return self.low if self.complete else self._middle_ranks

    @cached_property
    def _middle_ranks(self) -> Floats:
        return (self.low + self.high) / 2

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
        if len(self.values) <= _FEW_VALUES:
            return self.values[self.ties >= fewest]
        # Each of them must cover a point of this grid, so there is no need to look at the rest.
        index = self._positions(np.arange(share / 2, 1 - share / 4, share / 2))
        index = index[np.append(True, index[1:] != index[:-1])]
        heavy: Counts = index[self.low[index + 1] - self.high[index] >= fewest]
        return self.values[heavy]

    @classmethod
    def merge(cls, parts: Sequence["NumericSummary"], sample: Floats) -> "NumericSummary":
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
            sample=sample,
            stored_gamma_sums=gamma_sums,
        )

    def shrink(self, points: int) -> "NumericSummary":
        """Keep about `points` evenly ranked values: both ends, and every value that holds a share of 1/`points`."""
        if len(self.values) <= points + 2:
            return self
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


def _merged_moments(parts: list[NumericSummary]) -> tuple[float, float]:
    """Chan, Golub and LeVeque (1983)."""
    if not parts:
        return 0.0, 0.0
    counts = np.array([part.count for part in parts], dtype=float)
    with np.errstate(all="ignore"):
        offsets = np.array([part.mean for part in parts]) - parts[0].mean
        mean = (counts * offsets).sum() / counts.sum()
        between = (counts * (offsets - mean) ** 2).sum()
        return float(parts[0].mean + mean), float(sum(part.squared_deviations for part in parts) + between)
