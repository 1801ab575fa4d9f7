"""The cells of a histogram of labels."""

from dataclasses import dataclass
from itertools import compress
from zlib import crc32

import numpy as np

from driftgauge.estimators.cells import DEFAULT_BINS, Cells
from driftgauge.profiles import LabelSummary
from driftgauge.profiles.kinds.numeric import Counts

_MOST_LABEL_CELLS = 250
# A label expected fewer times than this in the smaller sample adds more noise than it tells.
_FEWEST_EXPECTED = 5
# New labels are a flood when they are this many times as common as expected.
FLOOD = 15


class Tally:
    """Every label of either side, with its count on each. The first `known` are the reference's."""

    def __init__(self, reference: LabelSummary, current: LabelSummary) -> None:
        # Matched by sorting their 64-bit hashes, which is six times as fast as a dictionary for a million labels.
        known, both = len(reference.names), reference.names + current.names
        hashes = np.fromiter(map(hash, both), np.int64, len(both))
        # Python hashes the bytes of a string, which "US" shares with "单". Their lengths tell such labels apart.
        hashes ^= np.fromiter(map(len, both), np.int64, len(both))
        order = hashes.argsort()
        hashes = hashes.take(order)
        twins = (hashes[1:] == hashes[:-1]).nonzero()[0]
        one, other = order.take(twins), order.take(twins + 1)
        again = np.maximum(one, other)
        counts = np.zeros((2, len(both)), np.int64)
        counts[0, :known], counts[1, known:] = reference.counts, current.counts
        counts[1, np.minimum(one, other)] = counts[1].take(again)
        is_first = np.ones(len(both), dtype=bool)
        is_first[again] = False
        self.known, self.names = known, list(compress(both, is_first.tolist()))
        self.before, self.after = counts.compress(is_first, axis=1)
        self.unseen_rows = int(self.after[known:].sum()) if len(self.names) > known else 0


@dataclass(slots=True)
class LabelCells(Cells):
    """One cell for each of `labels`, and then the pools of rare labels. `places` gives each of `tally` its cell."""

    labels: list[str]
    tally: Tally
    places: Counts

    def members(self, cell: int) -> list[str]:
        return list(compress(self.tally.names, self.places == cell))


def label_cells(reference: LabelSummary, current: LabelSummary) -> LabelCells:
    """Rarity is judged on both sides together. By one side alone, its chance gaps would read as change.

    Rare labels are dealt into several pools by a hash. A change among them then still shows, while a trickle of new
    ones spreads evenly and does not.
    """
    tally = Tally(reference, current)
    names, totals = tally.names, tally.before + tally.after
    rows = reference.count + current.count
    enough = rows * _FEWEST_EXPECTED / min(reference.count, current.count) if len(names) > DEFAULT_BINS else 0.0
    # Shrinking may have dropped a rarer label from one side only.
    sure = rows * 10 * max(reference.error, current.error)
    found = (totals >= max(enough, sure)).nonzero()[0]
    ranked = sorted(
        zip((-totals.take(found)).tolist(), map(names.__getitem__, found.tolist()), found.tolist(), strict=True)
    )
    ranked = ranked[:_MOST_LABEL_CELLS]
    labels, common = [label for _, label, _ in ranked], np.array([at for _, _, at in ranked], dtype=np.int64)
    cells = len(labels)
    if rare_rows := rows + sum(negated for negated, _, _ in ranked):
        pools = int(min(DEFAULT_BINS, max(1, rare_rows // max(1, 4 * enough))))
        unseen_rows = tally.unseen_rows and tally.unseen_rows + sum(n for n, _, at in ranked if at >= tally.known)
        # Far more new labels than the reference leads one to expect are no trickle, and get a pool of their own.
        flooded = unseen_rows / current.count > FLOOD * (reference.novelty + 1) / reference.count
        places = np.fromiter(map(crc32, map(str.encode, names)), np.int64, len(names)) % pools + (cells + flooded)
        if sure:
            places[totals < sure] = cells + flooded + pools
        if flooded:
            places[tally.known :] = cells
        cells += flooded + pools
    else:
        places = np.empty(len(names), np.int64)
    places[common] = np.arange(len(labels))

    def counts(side: LabelSummary, tallied: Counts) -> Counts:
        placed = np.bincount(places, tallied, cells)[:cells].astype(np.int64)
        if sure:
            placed[-1] += side.count - placed.sum()  # The last pool also takes whatever is unsure or forgotten.
        return placed

    return LabelCells(counts(reference, tally.before), counts(current, tally.after), labels, tally, places)
