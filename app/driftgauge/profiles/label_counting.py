"""Counting the labels of several columns in several parts of a table.

Cells are counted by their 64-bit hashes, which takes less than half the time of counting text. Only the distinct ones
are then read, tidied and concealed, once for all the columns and parts.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from driftgauge.profiles.kinds.column_summary import Counts, Rows
from driftgauge.profiles.kinds.sorted_numbers import first_of_each
from driftgauge.profiles.vocabulary import Vocabulary
from driftgauge.tables import tidy_labels
from driftgauge.tables.values.spelling import as_text

# In a sample, a label's code is `FIRST_CODE` more than its place in the vocabulary.
NULL_CODE, POOLED_CODE, FIRST_CODE = range(3)
_MOST_BUCKETS = 2**20
_FIRST_SEARCHED = 2**14


class Counted(NamedTuple):
    """Of one column in one part. `codes` are those of the sampled rows."""

    vocabulary: Vocabulary
    counts: Counts
    filled: int
    nulls: int
    codes: Counts


class _Runs(NamedTuple):
    """The distinct values of each column in order, with that column's number and how often it has the value."""

    values: np.ndarray
    columns: Counts
    counts: Counts


def count_labels(
    columns: Sequence[pl.Series], parts: Sequence[Rows], picks: Sequence[Counts]
) -> Iterator[list[Counted]]:
    """For each part, what each column has in it. The columns have one dtype."""
    cells = _Cells(columns)
    for rows, pick in zip(parts, picks, strict=True):
        if rows is None:
            yield list(cells.counted(cells.whole_runs(), cells.coded(cells.hashes.take(pick, axis=1)), len(columns[0])))
        else:
            codes = cells.coded(cells.hashes.take(rows, axis=1))
            yield list(cells.counted(_runs(codes), codes.take(pick, axis=1), len(rows)))


def _runs(values: np.ndarray) -> _Runs:
    """`values` has a row for each column."""
    ordered = np.sort(values)
    starts = first_of_each(ordered)[:, :-1].ravel().nonzero()[0]
    counts = np.concatenate([starts, [values.size]])[1:] - starts
    return _Runs(ordered.take(starts), starts // max(1, values.shape[1]), counts)


class _Cells:
    """The cells of some columns, with one vocabulary for them all. Arrays of cells have a row for each column."""

    def __init__(self, columns: Sequence[pl.Series]) -> None:
        values = pl.concat(columns)
        self.hashes = values.hash().to_numpy().view(np.int64).reshape(len(columns), -1)
        self._hash_runs = _runs(self.hashes)
        self._distinct = _runs(self._hash_runs.values[None]).values
        self._buckets = np.zeros(min(_MOST_BUCKETS, 16 << len(self._distinct).bit_length()), np.int64)
        self._buckets[self._distinct & (len(self._buckets) - 1)] = np.arange(len(self._distinct))
        labels = tidy_labels([cell or "" for cell in as_text(values[self._holders()]).to_list()])
        self._vocabulary, places, personal = Vocabulary.of(list(filter(None, labels)))
        self._codes = np.full(len(labels), NULL_CODE, np.int32)
        self._codes[np.fromiter(labels, bool, len(labels))] = FIRST_CODE + places
        # In a sample, the personal labels are pooled.
        self._sampled = np.arange(FIRST_CODE + len(self._vocabulary))
        self._sampled[FIRST_CODE + places[personal]] = POOLED_CODE

    def _holders(self) -> Counts:
        """A cell with each distinct hash. The search ends once all are found, which is mostly in the first rows."""
        head = self.hashes[:, :_FIRST_SEARCHED]
        while len(found := pl.Series(head.ravel()).arg_unique().to_numpy()) < len(self._distinct):
            head = self.hashes[:, : 64 * head.shape[1]]
        columns, rows = np.divmod(found[head.take(found).argsort()], max(1, head.shape[1]), dtype=np.int64)
        return columns * self.hashes.shape[1] + rows  # type: ignore[no-any-return]

    def coded(self, hashes: Counts) -> np.ndarray:
        """The last bits of a hash mostly tell its place, ten times as fast as a binary search."""
        places = self._buckets.take(hashes & (len(self._buckets) - 1))
        missed = self._distinct.take(places) != hashes
        places[missed] = self._distinct.searchsorted(hashes[missed])
        return self._codes.take(places)

    def whole_runs(self) -> _Runs:
        """The runs of all the cells' codes, without coding each. Cells that differ can have one label."""
        hashes, columns, counts = self._hash_runs
        width = len(self._sampled)
        distinct, places = np.unique(columns * width + self.coded(hashes), return_inverse=True)
        return _Runs(distinct % width, distinct // width, np.bincount(places, counts).astype(np.int64))

    def counted(self, runs: _Runs, sampled: np.ndarray, rows: int) -> Iterator[Counted]:
        """Each column with a vocabulary of only the labels that it has, from the runs and the sample of its codes."""
        own_codes, new = np.empty(len(self._sampled), np.int64), np.arange(FIRST_CODE + len(runs.values))
        own_codes[:FIRST_CODE], places = new[:FIRST_CODE], runs.values.astype(np.int64) - FIRST_CODE
        edges = runs.columns.searchsorted(np.arange(len(sampled) + 1)).tolist()
        for (start, end), sample in zip(pairwise(edges), self._sampled.take(sampled), strict=True):
            nulls = runs.counts.item(start) if rows and runs.values.item(start) == NULL_CODE else 0
            labelled = slice(start + bool(nulls), end)
            own, counts = places[labelled], runs.counts[labelled]
            own_codes[FIRST_CODE:][own] = new[FIRST_CODE : FIRST_CODE + len(own)]
            yield Counted(self._vocabulary.take(own), counts, rows - nulls, nulls, own_codes.take(sample))
