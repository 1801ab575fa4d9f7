"""Drift that no single column shows: a change in how numeric columns move together.

Each side's columns are replaced by normal scores of their own ranks, which removes every change to a single column.
What is left of the Gaussian fit is its correlations.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial, reduce
from itertools import compress
from typing import NamedTuple
from weakref import WeakKeyDictionary, ref

import numpy as np

from driftgauge.profiles import Summary
from driftgauge.profiles.kinds.column_summary import ColumnSummary, Floats
from driftgauge.profiles.threads import map_in_threads
from driftgauge.signals.normal_scores import normal_scores
from driftgauge.signals.readings import WHOLE_TABLE, Key
from driftgauge.wording import quoted

# Columns are paired within blocks of this many, so that time grows with the columns and not with their square.
BLOCK = 100
# Past this a correlation is as good as perfect, and Fisher's scale would magnify nothing but rounding.
_PERFECT = 0.97
_FEWEST_ROWS = 30


class _Scores:
    """One side's columns as normal scores, and each pair's correlation over the rows that both have."""

    def __init__(self, side: Summary, names: list[str]) -> None:
        self._z, present = normal_scores(side.sample_of(names).T)
        self._present = None if present is None else present.astype(np.float32)
        self.rows = np.full((1, 1), float(side.sampled)) if self._present is None else self._totals(self._present)
        products = _products(self._z, self._z) / self.rows
        if self._present is None:
            means, self._mean_squares = np.zeros((1, 1)), products.diagonal()[:, None]
        else:
            means, self._mean_squares = (self._totals(cells) / self.rows for cells in (self._z, self._z * self._z))
        variances = self._mean_squares - means * means
        spreads = np.sqrt(np.where(variances > 1e-4, variances, np.nan))
        self.r: Floats = (products - means * means.T) / (spreads * spreads.T)
        # On Fisher's scale, and NaN for a pair with too few rows.
        self.fisher = np.arctanh(np.where(self.rows >= _FEWEST_ROWS, self.r, np.nan).clip(-_PERFECT, _PERFECT))

    @cached_property
    def variance(self) -> Floats:
        """Of `r` on Fisher's scale, for one row. From the fourth moments, since rare flags make it far from normal."""
        squares, mean_squares, r = self._z * self._z, self._mean_squares, self.r.clip(-1, 1)
        both = _products(squares, squares) / self.rows / (mean_squares * mean_squares.T)
        lopsided = _products(squares * self._z, self._z) / self.rows / np.sqrt(mean_squares**3 * mean_squares.T)
        own = self._totals(squares * squares) / self.rows / mean_squares**2
        variance = both - r * (lopsided + lopsided.T) + r * r / 4 * (own + own.T + 2 * both)
        # Two rare flags that never met in this sample may meet in the next, so allow for at least one meeting.
        least = np.maximum(1, own * own.T / self.rows)
        return np.maximum(least, variance / (1 - np.minimum(r * r, _PERFECT**2)) ** 2)  # type: ignore[no-any-return]

    def _totals(self, cells: np.ndarray) -> Floats:
        """The sum of each column's `cells` over the rows that each other column has."""
        if self._present is None:
            return cells.sum(axis=1, keepdims=True).astype(float)  # type: ignore[no-any-return]
        return _products(cells, self._present)


class _Kept(NamedTuple):
    """A reference's scores, and what they were made of."""

    source: tuple[list[str], list[ref[ColumnSummary]]]
    scores: _Scores


# A reference is compared with many windows, each time in a new summary of the same columns. So a block's latest scores
# are kept for as long as its first column lives.
_kept: WeakKeyDictionary[ColumnSummary | Summary, _Kept] = WeakKeyDictionary()


def _reference_scores(reference: Summary, names: list[str]) -> _Scores:
    columns = [reference.columns[name] for name in names if name in reference.columns]
    first, source = columns[0] if columns else reference, (names, list(map(ref, columns)))
    kept = _kept.get(first)
    if kept is None or kept.source != source:
        kept = _kept[first] = _Kept(source, _Scores(reference, names))
    return kept.scores


class Dependence:
    """For each pair of `names`: the size of the change in their correlation, and its standard error."""

    def __init__(self, names: list[str], reference: Summary, current: Summary, wanted: np.ndarray) -> None:
        self.names = names
        values = len(names) * min(reference.sampled, current.sampled)
        sides = partial(_reference_scores, reference), partial(_Scores, current)
        self._before, self._after = map_in_threads(lambda score: score(names), sides, values_each=values // 3)
        change = np.abs(self._after.fisher - self._before.fisher)
        self._usable = np.isfinite(change) & wanted
        self.size: Floats = np.where(self._usable, change, 0)

    @property
    def least_noise(self) -> Floats:
        """What `noise` is for normal columns. It is never less."""
        return np.sqrt(1 / self._before.rows + 1 / self._after.rows)

    @cached_property
    def noise(self) -> Floats:
        variance = np.maximum(self._before.variance, self._after.variance)
        return np.where(self._usable, np.sqrt(variance) * self.least_noise, np.inf)

    def readings(self) -> Iterator[tuple[str, Iterable[tuple[str, float]]]]:
        """Each pair's, under the column whose name sorts first."""
        order = sorted(range(len(self.names)), key=self.names.__getitem__)
        partners = [_with(self.names[index]) for index in order]
        sizes, usable = self.size[np.ix_(order, order)].tolist(), np.triu(self._usable[np.ix_(order, order)]).tolist()
        for index, own, wanted in zip(order, sizes, usable, strict=True):
            yield self.names[index], compress(zip(partners, own, strict=True), wanted)

    def key(self, first: int, second: int) -> Key:
        column, partner = sorted([self.names[first], self.names[second]])
        return WHOLE_TABLE, column, _with(partner)

    def in_words(self, column: int, other: int) -> str:
        before, after = (round(float(side.r[column, other]), 2) + 0.0 for side in (self._before, self._after))
        return f"Its rank correlation with {quoted(self.names[other])} went from {before:.2f} to {after:.2f}"


def measure_dependence(reference: Summary, current: Summary, names: list[str]) -> Iterator[Dependence]:
    """A pair with a borrowed column is measured against the rows that the column came from."""
    for start in range(0, len(names) - 1, BLOCK):
        # A last column that would be alone joins the block before it.
        block = names[start : start + BLOCK + (len(names) - start == BLOCK + 1)]
        left = ~np.eye(len(block), dtype=bool)
        for own, side in (*reference.borrowed, (frozenset(block), reference)):
            is_own = np.array([name in own for name in block])
            wanted = left & (is_own | is_own[:, None])
            left &= ~wanted
            if wanted.any() and min(side.sampled, current.sampled) >= _FEWEST_ROWS:
                yield Dependence(block, side, current, wanted)


def _with(partner: str) -> str:
    return f"with {partner}"


def _products(left: np.ndarray, right: np.ndarray) -> Floats:
    """left @ right.T, in pieces too small for the BLAS to start threads, which would spin while they wait."""
    piece = max(16, 200_000 // len(left) ** 2)
    pieces = (left[:, at : at + piece] @ right[:, at : at + piece].T for at in range(0, left.shape[1], piece))
    return reduce(np.add, pieces).astype(float)  # type: ignore[no-any-return]
