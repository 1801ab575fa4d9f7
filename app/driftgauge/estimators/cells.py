"""The cells of a histogram, and each side's counts in them."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftgauge.profiles import NumericSummary
from driftgauge.profiles.kinds.numeric import Floats

DEFAULT_BINS = 20
_LOWEST = -sys.float_info.max
_ROWS_PER_BIN = 10
# The open ends hold this share of the reference: so little that disjoint samples score near 1, yet enough that one
# outlier cannot move their edges.
_END_SHARE = 0.005


@dataclass(slots=True)
class Cells:
    """The counts are whole numbers, unless they come from a shrunk summary."""

    reference: NDArray[Any]
    current: NDArray[Any]


@dataclass(slots=True)
class NumericCells(Cells):
    """Right-closed cells between `edges`, with an open one at each end."""

    edges: list[float]


class Histograms:
    """The cells of several columns, end to end, so that one call of numpy serves them all."""

    def __init__(self, cells: Sequence[Cells]) -> None:
        self.reference = np.concatenate([one.reference for one in cells], dtype=float)
        self.current = np.concatenate([one.current for one in cells], dtype=float)
        self.sizes = np.array([len(one.reference) for one in cells])
        self._starts = self.sizes.cumsum() - self.sizes
        self.occupied = self.reference + self.current > 0
        # A cell that only the current side can fill varies about as much as two ordinary ones.
        open_ends = np.array([2 * isinstance(one, NumericCells) for one in cells])
        self.freedoms = np.maximum(1, self.sums(self.occupied * 1) - 1 + open_ends)

    def sums(self, terms: NDArray[Any]) -> NDArray[Any]:
        """For each column, the sum of its cells' terms."""
        return np.add.reduceat(terms, self._starts)

    def totals(self, counts: Floats) -> Floats:
        """For each cell, the sum of its column's counts."""
        return self.sums(counts).repeat(self.sizes)


def numeric_cells(
    reference: NumericSummary, current: NumericSummary, bins: int | tuple[float, ...] | None, binning: str
) -> NumericCells:
    if isinstance(bins, tuple):
        edges = list(bins)
    else:
        bins = bins or min(DEFAULT_BINS, max(2, min(reference.count, current.count) // _ROWS_PER_BIN))
        marks = reference.quantiles(_edge_shares(bins))
        if binning == "uniform":
            along = np.linspace(0, 1, bins + 1)
            marks = np.clip(marks[0] * (1 - along) + marks[-1] * along, marks[0], marks[-1])
        edges = marks.tolist()
        edges[0] = math.nextafter(edges[0], _LOWEST)
        for value in reference.heavy_values(1 / bins).tolist():
            edges += math.nextafter(value, _LOWEST), value
        edges = sorted(dict.fromkeys(edges))
    bounds = np.array([-math.inf, *edges, math.inf])
    before, after = reference.at_most(bounds), current.at_most(bounds)
    return NumericCells(before[1:] - before[:-1], after[1:] - after[:-1], edges)


def just_below(values: Floats) -> Floats:
    return np.nextafter(values, _LOWEST)


@lru_cache(maxsize=64)
def _edge_shares(bins: int) -> Floats:
    end = min(_END_SHARE, 0.5 / bins)
    return np.concatenate([[end + 1e-9], np.arange(1, bins) / bins, [1 - end]])
