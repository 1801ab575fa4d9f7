"""The cells of a histogram, and each side's counts in them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from driftgauge.profiles import LabelSummary, NumericSummary
from driftgauge.profiles.numeric import Floats

DEFAULT_BINS = 20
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
        return max(1, int(self.occupied.sum()) - 1 + (0 if self.edges is None else 2))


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
        edges[0] = just_below(edges[0])
        heavy = reference.heavy_values(1 / bins)
        edges = np.unique(np.concatenate([edges, just_below(heavy), heavy]))
    return Cells(counts_between(reference, edges), counts_between(current, edges), edges=edges)


def counts_between(column: NumericSummary, edges: Floats) -> Floats:
    ranks = np.concatenate([[0.0], column.at_most(edges), [column.count]])
    return np.diff(ranks)


def just_below(values: Floats) -> Floats:
    return np.nextafter(values, np.finfo(float).min)


def label_cells(reference: LabelSummary, current: LabelSummary) -> Cells:
    """Rarity is judged on both sides together. By the reference alone, its chance gaps would read as change."""
    labels = sorted(reference.labels.keys() | current.labels.keys())
    counts = np.array([[side.labels.get(label, 0) for label in labels] for side in (reference, current)], dtype=float)
    totals = counts.sum(axis=0)
    order = np.argsort(-totals, kind="stable")[:_MOST_LABEL_CELLS]
    if len(labels) > DEFAULT_BINS:
        shares = totals[order] / (reference.count + current.count)
        common = shares * min(reference.count, current.count) >= _FEWEST_EXPECTED
        order = order[common & (shares >= 10 * max(reference.error, current.error))]
    names: list[str | None] = [labels[index] for index in order]
    kept = counts[:, order]
    pool = np.array([reference.count, current.count]) - kept.sum(axis=1)
    if pool.any():
        names, kept = [*names, None], np.column_stack([kept, pool])
    return Cells(kept[0], kept[1], labels=names)


@lru_cache(maxsize=64)
def _edge_shares(bins: int) -> Floats:
    end = min(_END_SHARE, 0.5 / bins)
    return np.concatenate([[end + 1e-9], np.arange(1, bins) / bins, [1 - end]])
