"""The cells of a histogram of labels."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from driftgauge.estimators.cells import DEFAULT_BINS, Cells
from driftgauge.profiles import LabelSummary
from driftgauge.profiles.hashed_labels import FEWEST_QUOTED, HASH_PREFIX, Marks, checksums_in
from driftgauge.profiles.kinds.column_summary import Counts
from driftgauge.profiles.vocabulary import names_of
from driftgauge.report import Histogram
from driftgauge.wording import quoted

_MOST_LABEL_CELLS = 250
# A label expected fewer times than this in the smaller sample adds more noise than it tells.
_FEWEST_EXPECTED = 5
# New labels are a flood when they are this many times as common as expected.
FLOOD = 15


class Tally:
    """Every label of either side, with its count on each. The first `known` are the reference's."""

    def __init__(self, reference: LabelSummary, current: LabelSummary) -> None:
        self._sides = reference.vocabulary, current.vocabulary
        self.current_places, found = reference.vocabulary.find(current.vocabulary.keys)
        self._new = (~found).nonzero()[0]
        self.known, self.unseen_rows = len(reference.counts), 0
        self.before, self.keys = reference.counts, reference.vocabulary.keys
        if new := len(self._new):
            self.current_places[self._new] = np.arange(self.known, self.known + new)
            self.before = np.concatenate([self.before, np.zeros(new, np.int64)])
            self.keys = np.concatenate([self.keys, current.vocabulary.keys[self._new]])
            self.unseen_rows = int(np.add.reduce(current.counts[self._new]))
        self.after = np.zeros(len(self.keys), np.int64)
        self.after[self.current_places] = current.counts

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def spellings(self) -> np.ndarray:
        """As in a `Vocabulary`. A label is named if either side names it."""
        reference, current = self._sides
        spellings = np.concatenate([reference.spellings, current.spellings[self._new]])
        if reference.has_hashes:
            spellings[self.current_places[~current.hashed]] = current.spellings[~current.hashed]
        return spellings

    def quotable(self, chosen: Marks) -> list[str]:
        """Those of the `chosen` labels that can be quoted."""
        spellings, before, after = (each[chosen].tolist() for each in (self.spellings, self.before, self.after))
        return list(compress(spellings, map(can_quote, spellings, before, after)))

    def names(self, chosen: Marks) -> list[str]:
        """Each of the `chosen` labels, or its hash."""
        spellings = self.spellings[chosen]
        return names_of(self.keys[chosen], spellings, spellings == HASH_PREFIX)

    def in_words(self, at: int) -> str:
        spelling = self.spellings[at]
        return quoted(spelling) if can_quote(spelling, self.before[at], self.after[at]) else "a rare label"


@dataclass(slots=True)
class LabelCells(Cells):
    """One cell for each of `labels`, and then the pools of rare labels.

    `labels` are places in `tally`, with their `spellings`, and `places` gives each of `tally` its cell.
    """

    labels: Counts
    spellings: list[str]
    tally: Tally
    places: Counts

    def details(self, binning: str) -> dict[str, Any]:
        return {"unseen_labels": len(self.tally) - self.tally.known, "unseen_rows": self.tally.unseen_rows}

    def in_words(self, cell: int) -> str:
        if cell < len(self.labels):
            return self.tally.in_words(self.labels.item(cell))
        inside = self.places == cell
        pool = np.count_nonzero(inside)
        example = min(self.tally.quotable(inside), default=None)
        such_as = f" such as {quoted(example)}" if example else ""
        return f"{pool:,} rare labels{such_as}" if pool > 1 else "rare labels"

    def histogram(self) -> Histogram:
        """A label that cannot be quoted is shown in the pool."""
        reference, current = self.reference.tolist(), self.current.tolist()
        named = list(map(can_quote, self.spellings, reference, current))
        labels: list[str | None] = list(compress(self.spellings, named))
        if len(labels) < len(reference):
            labels.append(None)
            reference, current = (
                [*compress(side, named), sum(side) - sum(compress(side, named))] for side in (reference, current)
            )
        return Histogram(labels=labels, reference=reference, current=current)


def can_quote(spelling: str, before: int, after: int) -> bool:
    """Not a hash, nor a label that only a row or two hold on each side."""
    return (before >= FEWEST_QUOTED or after >= FEWEST_QUOTED) and spelling != HASH_PREFIX


def label_cells(reference: LabelSummary, current: LabelSummary) -> LabelCells:
    """Rarity is judged on both sides together. By one side alone, its chance gaps would read as change.

    Rare labels are dealt into several pools by a hash. A change among them then still shows, while a trickle of new
    ones spreads evenly and does not.
    """
    tally = Tally(reference, current)
    totals = tally.before + tally.after
    rows = reference.count + current.count
    enough = rows * _FEWEST_EXPECTED / min(reference.count, current.count) if len(totals) > DEFAULT_BINS else 0.0
    # Shrinking may have dropped a rarer label from one side only.
    sure = rows * 10 * max(reference.error, current.error)
    labels, spellings = _ranked((totals >= math.ceil(max(enough, sure))).nonzero()[0], totals, tally)
    cells, own = len(labels), totals[labels].tolist()
    if rare_rows := rows - sum(own):
        pools = int(min(DEFAULT_BINS, max(1, rare_rows // max(1, 4 * enough))))
        unseen_rows = tally.unseen_rows and tally.unseen_rows - sum(compress(own, (labels >= tally.known).tolist()))
        # Far more new labels than the reference leads one to expect are no trickle, and get a pool of their own.
        flooded = unseen_rows / current.count > FLOOD * (reference.novelty + 1) / reference.count
        places = np.add(checksums_in(tally.keys) % pools, cells + flooded, dtype=np.int64)
        if sure:
            places[totals < sure] = cells + flooded + pools
        if flooded:
            places[tally.known :] = cells
        cells += flooded + pools
    else:
        places = np.empty(len(totals), np.int64)
    places[labels] = np.arange(len(labels))

    def counts(side: LabelSummary, at: Counts) -> Counts:
        placed = np.bincount(at, side.counts, cells)[:cells].astype(np.int64)
        if sure:
            placed[-1] += side.count - placed.sum()  # The last pool also takes whatever is unsure or forgotten.
        return placed

    before, after = counts(reference, places[: tally.known]), counts(current, places.take(tally.current_places))
    return LabelCells(before, after, labels, spellings, tally, places)


def _ranked(found: Counts, totals: Counts, tally: Tally) -> tuple[Counts, list[str]]:
    """Those that get cells of their own, and their spellings: the commonest first, and then in alphabetical order."""
    if not len(found):
        return found, []
    spellings = tally.spellings[found]
    order = np.lexsort((tally.keys[found], spellings, -totals[found]))[:_MOST_LABEL_CELLS]
    return found[order], spellings[order].tolist()
