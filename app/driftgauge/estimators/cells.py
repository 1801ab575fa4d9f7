"""The cells of a histogram, and each side's counts in them."""

import math
import sys
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from driftgauge.profiles import LabelSummary, NumericSummary
from driftgauge.profiles.numeric import Floats

DEFAULT_BINS = 20
_LOWEST = -sys.float_info.max
_ROWS_PER_BIN = 10
# The open ends hold this share of the reference: so little that disjoint samples score near 1, yet enough that one
# outlier cannot move their edges.
_END_SHARE = 0.005
_MOST_LABEL_CELLS = 250
# A label expected fewer times than this in the smaller sample adds more noise than it tells.
_FEWEST_EXPECTED = 5


@dataclass(frozen=True)
class Cells:
    """Numeric cells are right-closed and lie between `edges`, with an open cell at each end.

    Label cells follow `labels`, where None is the pool of rare labels.
    """

    reference: Floats
    current: Floats
    edges: Floats | None = None
    labels: list[str | None] | None = None

    @property
    def occupied(self) -> np.ndarray:
        return self.reference + self.current > 0

    @property
    def freedom(self) -> int:
        # A cell that only the current side can fill varies about as much as two ordinary ones.
        return max(1, int(np.count_nonzero(self.reference + self.current)) - 1 + (0 if self.edges is None else 2))


def numeric_cells(
    reference: NumericSummary, current: NumericSummary, bins: int | tuple[float, ...] | None, binning: str
) -> Cells:
    if isinstance(bins, tuple):
        edges = np.array(bins, dtype=float)
    else:
        bins = bins or min(DEFAULT_BINS, max(2, min(reference.count, current.count) // _ROWS_PER_BIN))
        edges = reference.quantiles(_edge_shares(bins))
        if binning == "uniform":
            along = np.linspace(0, 1, bins + 1)
            edges = np.clip(edges[0] * (1 - along) + edges[-1] * along, edges[0], edges[-1])
        heavy = reference.heavy_values(1 / bins).tolist()
        lowest, *others = edges.tolist()
        edges = np.array(sorted({*others, *heavy, *(math.nextafter(value, _LOWEST) for value in (lowest, *heavy))}))
    return Cells(counts_between(reference, edges), counts_between(current, edges), edges=edges)


def counts_between(column: NumericSummary, edges: Floats) -> Floats:
    ranks = np.empty(len(edges) + 2)
    ranks[0], ranks[1:-1], ranks[-1] = 0, column.at_most(edges), column.count
    return ranks[1:] - ranks[:-1]


def just_below(values: Floats) -> Floats:
    return np.nextafter(values, _LOWEST)


def label_cells(reference: LabelSummary, current: LabelSummary) -> Cells:
    """Rarity is judged on both sides together. By the reference alone, its chance gaps would read as change."""
    before, after = reference.labels, current.labels
    totals = {**after, **{label: count + after.get(label, 0) for label, count in before.items()}}
    fewest = 0.0
    if len(totals) > DEFAULT_BINS:
        share = max(_FEWEST_EXPECTED / min(reference.count, current.count), 10 * max(reference.error, current.error))
        fewest = share * (reference.count + current.count)
    common = sorted((-total, label) for label, total in totals.items() if total >= fewest)[:_MOST_LABEL_CELLS]
    counts = [[side.get(label, 0) for _, label in common] for side in (before, after)]
    names: list[str | None] = [label for _, label in common]
    pool = reference.count - sum(counts[0]), current.count - sum(counts[1])
    if any(pool):
        names, counts = [*names, None], [[*counts[0], pool[0]], [*counts[1], pool[1]]]
    return Cells(np.array(counts[0], dtype=float), np.array(counts[1], dtype=float), labels=names)


@lru_cache(maxsize=64)
def _edge_shares(bins: int) -> Floats:
    end = min(_END_SHARE, 0.5 / bins)
    return np.concatenate([[end + 1e-9], np.arange(1, bins) / bins, [1 - end]])
