"""The cells of a histogram, and each side's counts in them."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from driftgauge.profiles import NumericSummary
from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.report import Histogram
from driftgauge.wording import number, numbers

DEFAULT_BINS = 20
_LOWEST = -sys.float_info.max
_ROWS_PER_BIN = 10
# The open ends hold this share of the reference: so little that disjoint samples score near 1, yet enough that one
# outlier cannot move their edges.
_END_SHARE = 0.005


@dataclass(slots=True)
class Cells(ABC):
    """The counts are whole numbers, unless they come from a shrunk summary."""

    reference: NDArray[Any]
    current: NDArray[Any]
    # How many cells only the current side can fill. Each varies about as much as two ordinary ones.
    open_ends: ClassVar[int] = 0

    @abstractmethod
    def details(self, binning: str) -> dict[str, Any]: ...

    @abstractmethod
    def in_words(self, cell: int) -> str: ...

    @abstractmethod
    def histogram(self) -> Histogram: ...


@dataclass(slots=True)
class NumericCells(Cells):
    """Right-closed cells between `edges`, with an open one at each end."""

    edges: list[float]
    open_ends = 2

    def details(self, binning: str) -> dict[str, Any]:
        return {"binning": binning}

    def in_words(self, cell: int) -> str:
        edges = self.edges
        if cell in (0, len(edges)):
            return f"values above {number(edges[-1])}" if cell else f"values below {number(edges[0])}"
        if edges[cell - 1] == just_below(np.array(edges[cell])):
            return f"the value {number(edges[cell])}"
        return "values from {} to {}".format(*numbers(edges[cell - 1], edges[cell]))

    def histogram(self) -> Histogram:
        return Histogram(edges=self.edges, reference=_whole(self.reference), current=_whole(self.current))


def _whole(counts: NDArray[Any]) -> Any:
    """Counts from a shrunk summary can end in a half. Rounding their running total keeps the sum right."""
    if counts.dtype.kind != "f":
        return counts.tolist()
    totals = counts.cumsum().astype(np.int64)
    totals[1:] -= totals[:-1].copy()
    return totals.tolist()


class Histograms:
    """The cells of several columns, end to end, so that one call of numpy serves them all."""

    def __init__(self, cells: Sequence[Cells]) -> None:
        self.reference = np.concatenate([one.reference for one in cells], dtype=float)
        self.current = np.concatenate([one.current for one in cells], dtype=float)
        self.sizes = np.array([len(one.reference) for one in cells])
        self._starts = self.sizes.cumsum() - self.sizes
        self.occupied = self.reference + self.current > 0
        self.freedoms = np.maximum(1, self.sums(self.occupied * 1) - 1 + [one.open_ends for one in cells])

    def sums(self, terms: NDArray[Any]) -> NDArray[Any]:
        """For each column, the sum of its cells' terms."""
        return np.add.reduceat(terms, self._starts)

    def totals(self, counts: Floats) -> Floats:
        """For each cell, the sum of its column's counts."""
        return self.sums(counts).repeat(self.sizes)


def numeric_cells(
    columns: Iterable[tuple[NumericSummary, NumericSummary]], bins: int | tuple[float, ...] | None, binning: str
) -> Iterator[NumericCells]:
    """Of each reference and current column. A reference that recurs is cut once."""
    cuts: dict[tuple[NumericSummary, object], tuple[list[float], Floats, NDArray[Any]]] = {}
    for reference, current in columns:
        own = bins or min(DEFAULT_BINS, max(2, min(reference.count, current.count) // _ROWS_PER_BIN))
        if (reference, own) not in cuts:
            edges = list(own) if isinstance(own, tuple) else _edges(reference, own, binning)
            bounds = np.array([-math.inf, *edges, math.inf])
            cuts[reference, own] = edges, bounds, _between(reference, bounds)
        edges, bounds, before = cuts[reference, own]
        yield NumericCells(before, _between(current, bounds), edges)


def _edges(reference: NumericSummary, bins: int, binning: str) -> list[float]:
    marks = reference.quantiles(_edge_shares(bins))
    if binning == "uniform":
        along = np.linspace(0, 1, bins + 1)
        marks = np.clip(marks[0] * (1 - along) + marks[-1] * along, marks[0], marks[-1])
    edges = marks.tolist()
    edges[0] = math.nextafter(edges[0], _LOWEST)
    for value in reference.heavy_values(1 / bins).tolist():
        edges += math.nextafter(value, _LOWEST), value
    return sorted(dict.fromkeys(edges))


def _between(column: NumericSummary, bounds: Floats) -> NDArray[Any]:
    ranks = column.at_most(bounds)
    return ranks[1:] - ranks[:-1]  # type: ignore[no-any-return]


def just_below(values: Floats) -> Floats:
    return np.nextafter(values, _LOWEST)


@lru_cache(maxsize=64)
def _edge_shares(bins: int) -> Floats:
    end = min(_END_SHARE, 0.5 / bins)
    return np.concatenate([[end + 1e-9], np.arange(1, bins) / bins, [1 - end]])
