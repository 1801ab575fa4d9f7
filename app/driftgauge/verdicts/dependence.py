"""Drift that no single column shows: a change in how numeric columns move together.

Each side's columns are replaced by normal scores of their own ranks, which removes every change to a single column.
What is left of the Gaussian fit is its correlations.
"""

from collections.abc import Iterator, Set
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from driftgauge.errors import quoted
from driftgauge.profiles import Summary
from driftgauge.profiles.numeric import Floats
from driftgauge.verdicts.history import History, Key, Readings
from driftgauge.verdicts.noise import deviations
from driftgauge.verdicts.report import Finding

# Columns are paired within blocks of this many, so that time grows with the columns and not with their square.
BLOCK = 100
# On Fisher's scale: a correlation going from 0 to 0.34, from 0.7 to 0.48, or from 0.95 to 0.9.
_FLOOR = 0.35
# Past this a correlation is as good as perfect, and Fisher's scale would magnify nothing but rounding.
_PERFECT = 0.97
_FEWEST_ROWS = 30


@dataclass(frozen=True)
class Dependence:
    """For each pair of `names`: both sides' correlations, the size of their change, and its standard error."""

    names: list[str]
    before: Floats
    after: Floats
    size: Floats
    noise: Floats

    def readings(self) -> Readings:
        pairs = np.argwhere(np.triu(np.isfinite(self.noise), 1)).tolist()
        sizes = self.size.tolist()
        return {self.key(first, second): sizes[first][second] for first, second in pairs}

    def key(self, first: int, second: int) -> Key:
        names = sorted([self.names[first], self.names[second]])
        return None, names[0], f"with {names[1]}"

    def noise_limits(self, alpha: float) -> Floats:
        return deviations(alpha / len(self.names)) * self.noise

    def findings(self, alpha: float, history: History, explained: Set[str]) -> dict[str, Finding]:
        """A finding for each column at fault. Pairs with a column that has drifted by itself are `explained`."""
        limits = np.maximum(_FLOOR, self.noise_limits(alpha))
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
        before, after = (round(float(side[column, other]), 2) + 0.0 for side in (self.before, self.after))
        message = f"Its rank correlation with {quoted(self.names[other])} went from {before:.2f} to {after:.2f}"
        return Finding(kind="dependence", message=message, value=self.size[column, other], limit=limit)


def measure_dependence(reference: Summary, current: Summary, names: list[str]) -> Iterator[Dependence]:
    if min(reference.sampled, current.sampled) < _FEWEST_ROWS:
        return
    for start in range(0, len(names) - 1, BLOCK):
        # A last column that would be alone joins the block before it.
        block = names[start : start + BLOCK + (len(names) - start == BLOCK + 1)]
        (before, before_variance, before_rows), (after, after_variance, after_rows) = (
            _correlations(side.sample_of(block).T) for side in (reference, current)
        )
        fisher = [np.arctanh(np.clip(side, -_PERFECT, _PERFECT)) for side in (before, after)]
        noise = np.sqrt(np.maximum(before_variance, after_variance) * (1 / before_rows + 1 / after_rows))
        usable = (
            np.isfinite(noise) & (np.minimum(before_rows, after_rows) >= _FEWEST_ROWS) & ~np.eye(len(block), dtype=bool)
        )
        size = np.where(usable, np.abs(fisher[1] - fisher[0]), 0)
        yield Dependence(block, before, after, size, np.where(usable, noise, np.inf))


def _correlations(columns: Floats) -> tuple[Floats, Floats, Floats]:
    """Over the rows that each pair has: correlations, their variance per row on Fisher's scale, and the row counts."""
    present = np.isfinite(columns).astype(np.float32)
    z = _normal_scores(columns)
    squares = z * z
    rows = (present @ present.T).astype(float)
    means, mean_squares = z @ present.T / rows, squares @ present.T / rows
    variances = mean_squares - means * means
    variances[~(variances > 1e-4)] = np.nan
    r = np.clip((z @ z.T / rows - means * means.T) / np.sqrt(variances * variances.T), -1, 1)
    # The variance of r for any distribution, from the fourth moments. Rare flags make it far larger than normal.
    both = squares @ squares.T / rows / (mean_squares * mean_squares.T)
    lopsided = (squares * z) @ z.T / rows / np.sqrt(mean_squares**3 * mean_squares.T)
    own = (squares * squares) @ present.T / rows / mean_squares**2
    variance = both - r * (lopsided + lopsided.T) + r * r / 4 * (own + own.T + 2 * both)
    # Two rare flags that never met in this sample may meet in the next, so their variance is at least one meeting's.
    least = np.maximum(1, own * own.T / rows)
    return r, np.maximum(least, variance / (1 - np.minimum(r * r, _PERFECT**2)) ** 2), rows


def _normal_scores(columns: Floats) -> np.ndarray:
    """Each column's mid-ranks as standard normal quantiles, centred; 0 where a value is missing."""
    scores = np.zeros(columns.shape, dtype=np.float32)
    for column, out in zip(columns, scores, strict=True):
        count = int(np.isfinite(column).sum())
        # numpy's fast sort does not take NaN.
        order = np.where(np.isnan(column), np.inf, column).argsort()[:count]
        ordered = column[order]
        bounds = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
        if len(bounds) > 2:
            values = np.repeat(ndtri((bounds[:-1] + bounds[1:]) / (2 * count)), bounds[1:] - bounds[:-1])
            out[order] = values - values.mean()
    return scores
