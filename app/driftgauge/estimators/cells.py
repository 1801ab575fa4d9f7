"""The cells of a histogram, and each side's counts in them."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from zlib import crc32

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
# New labels are a flood when they are this many times as common as expected.
FLOOD = 15


@dataclass(frozen=True)
class Cells:
    """Numeric cells are right-closed and lie between `edges`, with an open cell at each end.

    Label cells are one for each of `labels`, and then one for each of the `pools` of rare labels.
    """

    reference: Floats
    current: Floats
    edges: Floats | None = None
    labels: Sequence[str] = ()
    pools: Sequence[Sequence[str]] = ()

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
    """Rarity is judged on both sides together. By one side alone, its chance gaps would read as change.

    Rare labels are dealt into several pools by a hash. A change among them then still shows, while a trickle of new
    ones spreads evenly and does not.
    """
    before, after = reference.labels, current.labels
    totals = {**after, **{label: count + after.get(label, 0) for label, count in before.items()}}
    rows = reference.count + current.count
    enough = rows * _FEWEST_EXPECTED / min(reference.count, current.count) if len(totals) > DEFAULT_BINS else 0.0
    # Shrinking may have dropped a rarer label from one side only.
    sure = rows * 10 * max(reference.error, current.error)
    common = sorted((-total, label) for label, total in totals.items() if total >= max(enough, sure))
    labels = [label for _, label in common[:_MOST_LABEL_CELLS]]
    counts = [[side.get(label, 0) for label in labels] for side in (before, after)]
    pools: list[list[str]] = []
    if rare_rows := rows - sum(counts[0]) - sum(counts[1]):
        pools = [[] for _ in range(int(min(DEFAULT_BINS, max(1, rare_rows // max(1, 4 * enough)))))]
        rare = totals.keys() - set(labels)
        unseen = rare - before.keys()
        # Far more new labels than the reference leads one to expect are no trickle, and get a pool of their own.
        if sum(map(after.__getitem__, unseen)) / current.count <= FLOOD * (reference.novelty + 1) / reference.count:
            unseen = set()
        for label in rare - unseen:
            if totals[label] >= sure:
                pools[crc32(label.encode()) % len(pools)].append(label)
        pools = [list(unseen), *pools] if unseen else pools
        for side, found in zip((reference, current), counts, strict=True):
            found += [sum(map(side.labels.get, pool, repeat(0))) for pool in pools[:-1]]
            found.append(side.count - sum(found))
    return Cells(np.array(counts[0], dtype=float), np.array(counts[1], dtype=float), labels=labels, pools=pools)


@lru_cache(maxsize=64)
def _edge_shares(bins: int) -> Floats:
    end = min(_END_SHARE, 0.5 / bins)
    return np.concatenate([[end + 1e-9], np.arange(1, bins) / bins, [1 - end]])
