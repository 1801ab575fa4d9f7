"""Drift that no single column shows: a change in how numeric columns move together.

Each side's columns are replaced by normal scores of their own ranks, which removes every change to a single column.
What is left of the Gaussian fit is its correlations.
"""

from collections.abc import Iterable, Iterator, Set
from functools import cached_property
from itertools import compress

import numpy as np

from driftgauge.errors import quoted
from driftgauge.profiles import Summary
from driftgauge.profiles.numeric import Floats
from driftgauge.profiles.threads import map_in_threads
from driftgauge.verdicts.history import WHOLE_TABLE, History, Key
from driftgauge.verdicts.noise import deviations
from driftgauge.verdicts.normal_scores import normal_scores
from driftgauge.verdicts.report import Finding

# Columns are paired within blocks of this many, so that time grows with the columns and not with their square.
BLOCK = 100
# On Fisher's scale: a correlation going from 0 to 0.34, from 0.7 to 0.48, or from 0.95 to 0.9.
_FLOOR = 0.35
# Past this a correlation is as good as perfect, and Fisher's scale would magnify nothing but rounding.
_PERFECT = 0.97
_FEWEST_ROWS = 30


class _Scores:
    """One side's columns as normal scores, and each pair's correlation over the rows that both have."""

    def __init__(self, side: Summary, names: list[str]) -> None:
        self._z, self._present = normal_scores(side.sample_of(names).T)
        self.rows = np.full((1, 1), float(side.sampled)) if self._present is None else self._totals(self._present)
        products = _products(self._z, self._z) / self.rows
        if self._present is None:
            means, self._mean_squares = np.zeros((1, 1)), products.diagonal()[:, None]
        else:
            means, self._mean_squares = (self._totals(cells) / self.rows for cells in (self._z, self._z * self._z))
        variances = self._mean_squares - means * means
        variances[~(variances > 1e-4)] = np.nan
        self.r: Floats = np.clip((products - means * means.T) / np.sqrt(variances * variances.T), -1, 1)

    def variance(self) -> Floats:
        """Of `r` on Fisher's scale, for one row. From the fourth moments, since rare flags make it far from normal."""
        squares, mean_squares, r = self._z * self._z, self._mean_squares, self.r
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
        return _products(cells.astype(np.float32), self._present.astype(np.float32))


class Dependence:
    """For each pair of `names`: the size of the change in their correlation, and its standard error."""

    def __init__(self, names: list[str], reference: Summary, current: Summary) -> None:
        self.names = names
        values = len(names) * min(reference.sampled, current.sampled)
        self._before, self._after = map_in_threads(
            lambda side: _Scores(side, names), [reference, current], values_each=values // 3
        )
        was, now = (np.arctanh(np.clip(side.r, -_PERFECT, _PERFECT)) for side in (self._before, self._after))
        enough = np.minimum(self._before.rows, self._after.rows) >= _FEWEST_ROWS
        self._usable = np.isfinite(now - was) & enough & ~np.eye(len(names), dtype=bool)
        self.size: Floats = np.where(self._usable, np.abs(now - was), 0)

    @cached_property
    def noise(self) -> Floats:
        variance = np.maximum(self._before.variance(), self._after.variance())
        return np.where(self._usable, np.sqrt(variance * (1 / self._before.rows + 1 / self._after.rows)), np.inf)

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

    def findings(self, alpha: float, history: History, explained: Set[str]) -> dict[str, Finding]:
        """A finding for each column at fault. Pairs with a column that has drifted by itself are `explained`."""
        if self.size.max() <= _FLOOR:
            return {}
        limits = np.maximum(_FLOOR, deviations(alpha / len(self.names)) * self.noise)
        for first, second in np.argwhere(self.size > limits):
            key = self.key(first, second)
            # A flag that is seldom raised, such as a holiday, has no usual correlation.
            usual = np.inf if history.is_rare(key) else history.limit(key, 2 * _FLOOR)
            limits[first, second] = max(limits[first, second], usual)
        open_columns = np.array([name not in explained for name in self.names])
        is_open = np.outer(open_columns, open_columns)
        changed = (self.size > limits) & is_open
        blame = np.where(is_open, np.maximum(0, (self.size / self.noise) ** 2 - 1), 0).sum(axis=1)
        findings = {}
        while changed.any():
            worst = int(np.where(changed.any(axis=1), blame, -1).argmax())
            partner = int(np.where(changed[worst], self.size[worst], -1).argmax())
            # When nothing else tells the two apart, either may be at fault.
            undecided = blame[worst] - blame[partner] < deviations(alpha) ** 2 + 2 * len(self.names)
            for culprit, other in [(worst, partner), (partner, worst)][: 1 + undecided]:
                findings[self.names[culprit]] = self._finding(culprit, other, limits[culprit, other])
            for culprit in [worst, partner][: 1 + undecided]:
                changed[culprit], changed[:, culprit] = False, False
        return findings

    def _finding(self, column: int, other: int, limit: float) -> Finding:
        before, after = (round(float(side.r[column, other]), 2) + 0.0 for side in (self._before, self._after))
        message = f"Its rank correlation with {quoted(self.names[other])} went from {before:.2f} to {after:.2f}"
        return Finding(kind="dependence", message=message, value=self.size[column, other], limit=limit)


def measure_dependence(reference: Summary, current: Summary, names: list[str]) -> Iterator[Dependence]:
    if min(reference.sampled, current.sampled) < _FEWEST_ROWS:
        return
    for start in range(0, len(names) - 1, BLOCK):
        # A last column that would be alone joins the block before it.
        yield Dependence(names[start : start + BLOCK + (len(names) - start == BLOCK + 1)], reference, current)


def _with(partner: str) -> str:
    return f"with {partner}"


def _products(left: np.ndarray, right: np.ndarray) -> Floats:
    """left @ right.T, in pieces too small for the BLAS to start threads, which would spin while they wait."""
    piece = max(16, 200_000 // len(left) ** 2)
    pieces = (left[:, at : at + piece] @ right[:, at : at + piece].T for at in range(0, left.shape[1], piece))
    return np.asarray(sum(pieces), dtype=float)
