"""Counting the labels of several columns in several parts of a table.

Cells are counted by their 64-bit hashes, which takes less than half the time of counting text. Only the distinct ones
are then read, tidied and concealed, once for all the columns and parts.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from driftgauge.profiles.kinds.column_summary import Counts, Rows
from driftgauge.profiles.vocabulary import Vocabulary, run_starts
from driftgauge.tables import tidy_labels
from driftgauge.tables.values.spelling import as_text

# In a sample, a label's code is `FIRST_CODE` more than its place in the vocabulary.
NULL_CODE, POOLED_CODE, FIRST_CODE = range(3)
_MOST_BUCKETS = 2**20


class Counted(NamedTuple):
    """Of one column in one part. `codes` are those of the sampled rows."""

    vocabulary: Vocabulary
    counts: Counts
    filled: int
    nulls: int
    codes: Counts


class _Runs(NamedTuple):
    """Each distinct hash of each column, with that column's number and how often it has the hash."""

    hashes: Counts
    columns: Counts
    counts: Counts


def count_labels(
    columns: Sequence[pl.Series], parts: Sequence[Rows], picks: Sequence[Counts]
) -> Iterator[list[Counted]]:
    """For each part, what each column has in it. The columns have one dtype, and every row is in some part."""
    values = pl.concat(columns)
    hashed = values.hash()
    hashes = hashed.to_numpy().view(np.int64).reshape(len(columns), -1)
    runs = [_runs(hashes if rows is None else hashes.take(rows, axis=1)) for rows in parts]
    cells = _Cells(values, hashed, _runs(np.concatenate([one.hashes for one in runs])[None]).hashes)
    # Each column has a slot for each code, so that the columns of a part are counted as one.
    starts = np.arange(len(columns) + 1) * (FIRST_CODE + len(cells.vocabulary))
    own_codes = np.empty(starts[-1], np.int64)
    own_codes[starts[:-1] + NULL_CODE], own_codes[starts[:-1] + POOLED_CODE] = NULL_CODE, POOLED_CODE
    for rows, pick, one in zip(parts, picks, runs, strict=True):
        codes = cells.codes[cells.find(one.hashes)]
        filled = codes.nonzero()[0]
        slots, places = np.unique((starts[one.columns] + codes)[filled], return_inverse=True)
        counts = np.bincount(places, one.counts[filled]).astype(np.int64)
        edges, owners = slots.searchsorted(starts), slots // starts[1]
        own_codes[slots] = np.arange(FIRST_CODE, FIRST_CODE + len(slots)) - edges[owners]
        sampled = cells.sampled_codes[cells.find(hashes.take(pick if rows is None else rows[pick], axis=1))]
        samples, labels = own_codes[sampled + starts[:-1, None]], slots - starts[owners] - FIRST_CODE
        totals = np.bincount(owners, counts, len(columns)).astype(np.int64).tolist()
        size, own = len(columns[0] if rows is None else rows), map(slice, edges.tolist(), edges[1:].tolist())
        yield [
            Counted(cells.vocabulary.take(labels[span]), counts[span], total, size - total, sample)
            for span, total, sample in zip(own, totals, samples, strict=True)
        ]


def _runs(hashes: Counts) -> _Runs:
    """`hashes` has a row for each column."""
    ordered = np.sort(hashes)
    starts = run_starts(ordered).ravel().nonzero()[0]
    counts = np.concatenate([starts, [hashes.size]])[1:] - starts
    return _Runs(ordered.take(starts), starts // max(1, hashes.shape[1]), counts)


class _Cells:
    """The distinct cells, in the order of their hashes, and the code of each. In a sample, a personal one is pooled."""

    def __init__(self, values: pl.Series, hashed: pl.Series, distinct: Counts) -> None:
        self._distinct = distinct
        self._buckets = np.zeros(min(_MOST_BUCKETS, 16 << len(distinct).bit_length()), np.int64)
        self._buckets[distinct & (len(self._buckets) - 1)] = np.arange(len(distinct))
        # The search for a row with each hash ends once all are found, which is mostly early.
        rows = 2**14
        while len(holders := hashed.head(rows).arg_unique()) < len(distinct):
            rows *= 64
        found = holders.to_numpy()
        cells = as_text(values[found[hashed.to_numpy().view(np.int64)[found].argsort()]])
        labels = tidy_labels([cell or "" for cell in cells.to_list()])
        filled = np.fromiter(labels, bool, len(labels)).nonzero()[0]
        self.vocabulary, places, personal = Vocabulary.of(list(filter(None, labels)))
        self.codes = np.full(len(distinct), NULL_CODE)
        self.codes[filled] = FIRST_CODE + places
        self.sampled_codes = self.codes.copy()
        self.sampled_codes[filled[personal]] = POOLED_CODE

    def find(self, hashes: Counts) -> Counts:
        """The last bits of a hash mostly tell its place, ten times as fast as a binary search."""
        places: Counts = self._buckets[hashes & (len(self._buckets) - 1)]
        missed = self._distinct[places] != hashes
        places[missed] = self._distinct.searchsorted(hashes[missed])
        return places
