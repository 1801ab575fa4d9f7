"""How much the outcomes of some rows differ between the sides, for many sets of rows at once.

Counts have an axis for the cells, then one for the two sides, then any others.
"""

from typing import NamedTuple

import numpy as np

from driftgauge.profiles.hashed_labels import FEWEST_ROWS
from driftgauge.profiles.kinds.column_summary import Counts, Floats
from driftgauge.signals.slices.coding import CELLS

# A change of less than this, as a shift in standard deviations, leaves rows much as before.
SMALL_SHIFT = 0.24
# Unchanged rows hardly lower a slice's G if they fill cells of their own, so a smaller slice is given this edge.
_THRIFT = 0.1
_ONE, _ENDLESS = np.float32(1), np.float32(np.inf)


class Change(NamedTuple):
    """`g` is the statistic of the G-test, which noise alone makes about as large as `freedom`."""

    g: Floats
    freedom: Floats
    rows: Floats

    @classmethod
    def of(cls, counts: Floats) -> "Change":
        both, rows = counts[:, 0] + counts[:, 1], counts.sum(axis=0)
        entropy = _x_log_x(counts).sum(axis=(0, 1)) - _x_log_x(both).sum(axis=0)
        g = 2 * (entropy - _x_log_x(rows).sum(axis=0) + _x_log_x(rows[0] + rows[1]))
        return cls(g, both.clip(-_ONE, _ONE).sum(axis=0) - 1, rows)

    @property
    def excess(self) -> Floats:
        return np.maximum(0, self.g - self.freedom)

    @property
    def variance(self) -> Floats:
        """Of `shift`."""
        return (1 / np.maximum(1, self.rows)).sum(axis=0)  # type: ignore[no-any-return]

    @property
    def shift(self) -> Floats:
        """The shift of a normal, in standard deviations, that would give this `excess`. It levels off near 2.5."""
        return np.sqrt(self.excess * self.variance)


class Split(NamedTuple):
    """The change inside slices and in the rest of the rows, which is the first axis of the figures of `parts`."""

    parts: Change

    @classmethod
    def of(cls, inside: Floats, totals: Floats) -> "Split":
        counts = np.empty((len(inside), 2, 2, *inside.shape[2:]), inside.dtype)
        counts[:, :, 0] = inside
        np.subtract(totals, inside, out=counts[:, :, 1])
        return cls(Change.of(counts))

    @property
    def inside(self) -> Change:
        return Change(self.parts.g[0], self.parts.freedom[0], self.parts.rows[:, 0])

    @property
    def rest(self) -> Change:
        return Change(self.parts.g[1], self.parts.freedom[1], self.parts.rows[:, 1])

    @property
    def large_enough(self) -> np.ndarray:
        return self.parts.rows.min(axis=(0, 1)) >= FEWEST_ROWS  # type: ignore[no-any-return]

    @property
    def contrast(self) -> Floats:
        """By how many standard errors the slice changed more than the rest. It shows any part of a faulty slice."""
        variance = self.parts.variance
        inside, rest = np.sqrt(self.parts.excess * variance)
        return np.where(self.large_enough, (inside - rest) / np.sqrt(variance[0] + variance[1]), 0)

    def fit(self, background: float = 0.0) -> Floats:
        """Highest for the slice that holds all of the change and no other rows. Any rows shift by `background`."""
        inside, rest = np.maximum(0, self.parts.excess - background**2 / self.parts.variance)
        own, other = self.parts.rows[1]
        return np.where(self.large_enough, inside * np.maximum(own / (own + other), 1e-9) ** -_THRIFT - rest, -np.inf)


def count_rows(outcomes: Counts, sides: Counts, places: Counts | int = 0, size: int = 1) -> Counts:
    """The counts of rows in each of `size` places. `places` may have several for each row, along its first axis."""
    # An odd number of cache lines. At a stride of 512 the counters evict each other, which takes four times as long.
    stride = (size + 7) // 16 * 16 + 8
    counts = np.bincount((places + (outcomes * 2 + sides) * stride).ravel(), minlength=CELLS * 2 * stride)
    return counts.reshape(CELLS, 2, stride)[..., :size]


def tally(outcomes: Counts, sides: Counts, places: Counts | int = 0, size: int = 1) -> Floats:
    """`count_rows` in single precision, which makes the logarithms several times faster."""
    return count_rows(outcomes, sides, places, size).astype(np.float32)


def _x_log_x(counts: Floats) -> Floats:
    # `clip` is three times as fast as `maximum`.
    logs: Floats = np.log(counts.clip(_ONE, _ENDLESS))
    logs *= counts
    return logs
