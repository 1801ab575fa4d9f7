"""What the signals need to know of a numeric reference column. It is worked out once for a batch of windows."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from driftgauge.profiles import NumericSummary
from driftgauge.profiles.kinds.numeric import GRID
from driftgauge.signals.fill_signals import NEVER

MIDDLE = len(GRID) // 2
_GRID_TAILS_AND_MEDIAN = np.append(GRID, [0.005, 0.995, 0.5])
# Had there been a value between two that each came this often, it would have been seen.
_WELL_TRODDEN = 5


class OtherSign(NamedTuple):
    """The range of the values with the sign that a column has hardly ever had, and its `rows` in it."""

    name: str
    lowest: float
    highest: float
    rows: int


class Steps(NamedTuple):
    """Of a column that takes few values. The `rows` are those between its ends, and a lone one has its value to itself.

    `trodden` says of the gap below each value, and of that above the last, whether both its ends came often.
    """

    usual: float
    trodden: np.ndarray
    rows: int
    lone_rows: int


class Landmarks:
    """`grid` has the quantiles on `GRID`. Values beyond `low` and `high` are far outside the usual range."""

    def __init__(self, column: NumericSummary) -> None:
        quantiles = column.quantiles(_GRID_TAILS_AND_MEDIAN)
        self.column, self.error, self.grid = column, column.error, quantiles[: len(GRID)]
        *self.tails, median = quantiles[len(GRID) :].tolist()
        # Twice as far from the middle as the tails reach.
        middle, (lower, upper) = quantiles.item(MIDDLE), self.tails
        self.low, self.high = lower + (lower - middle), upper + (upper - middle)
        self.other_sign = _other_sign(column, median)

    @cached_property
    def far_rows(self) -> int:
        return self.column.count - int(self.column.fewest_between(self.low, self.high))

    @cached_property
    def steps(self) -> Steps | None:
        column = self.column
        if not (column.complete and 4 * len(column.values) < column.count):
            return None
        ties = column.ties
        inner = ties[1:-1]
        if 4 * len(inner) >= inner.sum():
            return None
        trodden = np.concatenate([[False], np.minimum(ties[1:], ties[:-1]) >= _WELL_TRODDEN, [False]])
        return Steps(usual_step(column), trodden, int(inner.sum()), int(np.count_nonzero(inner == 1)))


def usual_step(column: NumericSummary) -> float:
    """The median gap between neighbouring values."""
    gaps = np.sort(column.values[1:] - column.values[:-1])
    return float(gaps.item(len(gaps) // 2) + gaps.item((len(gaps) - 1) // 2)) / 2


def _other_sign(column: NumericSummary, median: float) -> OtherSign | None:
    # What is past 0 by rounding alone is not.
    edge, lowest, highest = 1e-6 * abs(median) + 1e-12, column.values.item(0), column.values.item(-1)
    name, span = ("negative", (-math.inf, -edge)) if median > 0 or lowest >= 0 else ("positive", (edge, math.inf))
    rows = int(column.most_between(*span)) if lowest <= span[1] and highest >= span[0] else 0
    return None if rows > NEVER * column.count else OtherSign(name, *span, rows)
