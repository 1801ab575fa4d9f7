"""Tests of a figure through a run of windows, oldest first: whether it has crept away, and whether it just jumped.

A table has a row for each figure and a column for each window. Only the points that are `kept` count, and each row
has at least `FEWEST_POINTS` of those.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from driftgauge.profiles.kinds.column_summary import Counts, Floats
from driftgauge.verdicts.history import usual_limit

Flags = NDArray[np.bool_]
# A trend or a jump is judged by how at least this many windows vary.
FEWEST_POINTS = 21
# A change has to last this many windows to be a trend, and the recent windows are this many.
RECENT = 7
_LATEST = 5
_OUTLIERS = 2
# The points that a ramp and a step must have after their foot.
_FEWEST_LATER = np.array([RECENT, 1])[:, None, None]
# Trying every start is as likely to find a chance trend as this many separate tests are. It was found by simulation.
_STARTS_TRIED = 20


class Trend(NamedTuple):
    """From the window `start` on, the figure went from `before` to `after`: little by little if it is a `ramp`."""

    start: int
    before: float
    after: float
    ramp: bool
    noise: float
    # Worked out on demand, since most trends are too small to matter.
    p_value: Callable[[], float]


def without_cycle(table: Floats, kept: Flags, phases: Counts) -> Floats:
    """With the usual excess of each phase, such as a weekday's, taken out of each row that this makes steadier."""
    weights = kept.astype(float)
    ranks = weights.cumsum(axis=1)
    counts, members = ranks[:, -1:], np.eye(phases.max() + 1)[phases]
    sizes = weights @ members
    cyclic = ~((sizes == 1) | (sizes == 2) | (sizes == counts)).any(axis=1)
    if not cyclic.any():
        return table
    times, deviations = (ranks - (counts + 1) / 2) * weights, _centred(np.where(kept, table, 0.0), weights, counts)
    rest = _tamed(deviations - times * (_dot(times, deviations) / _dot(times, times))[:, None], kept, counts)
    # Each point is left out of its own phase, or chance would pass for a cycle.
    cycle = ((rest @ members).take(phases, 1) - rest) / np.maximum(1, sizes - 1).take(phases, 1) * weights
    before, after = _centred(rest, weights, counts), _centred(rest - cycle, weights, counts)
    steadier = cyclic & (_dot(after, after) < 0.7 * _dot(before, before))
    return np.where(steadier[:, None], table - cycle, table)


class _Fit(NamedTuple):
    """The best shape of one kind. It is 0 up to the window `foot`, and `mean` on average."""

    foot: int
    explained: float
    slope: float
    mean: float


def trends_in(
    table: Floats, kept: Flags, anchored: int, noises: Sequence[float], steps: Sequence[bool]
) -> Iterator[Trend | None]:
    """For each row the ramp, or with `steps` also the step, that starts after the `anchored` windows and fits best.

    This is a generalised likelihood-ratio test over a bounded past (Lai, 1995), with Student's t, and with as many
    fewer points as the correlation of neighbours makes them worth. `noises` are the least that the figures vary by.
    """
    weights = kept.astype(float)
    ranks = weights.cumsum(axis=1)
    counts = ranks[:, -1:]
    tamed = _tamed(table, kept, counts)
    means = tamed.sum(axis=1, keepdims=True) / counts
    # Centred twice, since running sums would pile up the rounding of a large mean.
    deviations = _centred((tamed - means) * weights, weights, counts)
    feet = kept & (ranks >= ranks[:, anchored - 1, None]) if anchored else kept
    fits = _best_fits(deviations, feet, counts - ranks, counts)
    for row, (squares, (ramp, step)) in enumerate(zip(_dot(deviations, deviations).tolist(), fits, strict=True)):
        times = kept[row].nonzero()[0]
        variance = max(noises[row] ** 2, (squares - max(ramp.explained, step.explained)) / (len(times) - 3))
        is_ramp = ramp.explained > step.explained + 2 * variance
        best = ramp if ramp.explained > step.explained else step
        start = int(ranks.item(row, best.foot))
        if ramp.explained < 0 or not (is_ramp or steps[row]) or start > len(times) - RECENT:
            yield None
            continue
        size = best.slope * (times.item(-1) - best.foot if best is ramp else 1)
        # The change must still be there, in the last few windows and in the very last.
        before, way = means.item(row) - best.slope * best.mean, math.copysign(1, size)
        moves = [way * (value - before) for value in table[row].take(times[-_LATEST:]).tolist()]
        moved = max(0.0, min(abs(size), median(moves), moves[-1] + 2 * math.sqrt(variance)))
        p_value = partial(_p_value, deviations[row], times, best, variance, ramp=best is ramp)
        yield Trend(times.item(start), before, before + way * moved, is_ramp, math.sqrt(variance), p_value)


def _best_fits(deviations: Floats, feet: Flags, later: Floats, counts: Floats) -> list[tuple[_Fit, _Fit]]:
    """Each row's ramp and step, by least squares. One that has no room explains less than 0.

    `later` counts the points after each window. A ramp is the sum of the steps from its foot on, so running sums fit
    every start at once.
    """
    rises, step_products = _sums_onward(later), -deviations.cumsum(axis=1)
    sums, squares = np.array([rises, later]), np.array([_sums_onward(2 * rises - later), later])
    products, means = np.array([_sums_onward(step_products), step_products]), sums / counts
    # A step may be as recent as it likes, so that none is taken for the end of a ramp.
    allowed = feet & (later >= _FEWEST_LATER)
    slopes = products / np.where(allowed, squares - sums * means, 1.0)
    explained = np.where(allowed, slopes * products, -1.0)
    best = explained.argmax(axis=2)
    at = np.arange(0, explained.size, explained.shape[2]).reshape(best.shape) + best
    fields = best.tolist(), explained.take(at).tolist(), slopes.take(at).tolist(), means.take(at).tolist()
    ramps, steps = (map(_Fit, *own) for own in zip(*fields, strict=True))
    return list(zip(ramps, steps, strict=True))


def _p_value(deviations: Floats, times: Counts, fit: _Fit, variance: float, *, ramp: bool) -> float:
    shape = np.maximum(0, times - fit.foot) if ramp else times > fit.foot
    worth = _worth(deviations[times] - fit.slope * (shape - fit.mean))
    evidence = math.sqrt(fit.explained * worth / variance)
    return 2 * _STARTS_TRIED * float(stdtr(max(2, (len(times) - 3) * worth), -evidence))


def jump_limit(values: Floats, span: int, floor: float) -> float:
    """How far a point may lie from the median of the `span` before it, by how far these did."""
    recent = values[np.arange(len(values) - span)[:, None] + np.arange(span)]
    recent.sort()
    jumps = np.abs(values[span:] - recent[:, span // 2]).tolist()
    return max(usual_limit(jumps, floor), max(jumps))


def least_jump_limits(table: Floats, kept: Flags) -> list[float]:
    """What each row's `jump_limit` is sure to reach, with a span of three or of seven. It takes no sorting of spans.

    The median of seven points lies between the medians of their first three and of their last three.
    """
    points = np.where(kept, table, np.nan)[np.arange(len(table))[:, None], kept.argsort(axis=1, kind="stable")]
    one, two, three = points[:, :-3], points[:, 1:-2], points[:, 2:-1]
    medians = np.maximum(np.minimum(one, two), np.minimum(np.maximum(one, two), three))
    far, near = points[:, RECENT:] - medians[:, : 3 - RECENT], points[:, RECENT:] - medians[:, RECENT - 3 :]
    beyond = np.maximum(np.minimum(far, near), -np.maximum(far, near))
    return np.fmax.reduce(beyond, axis=1).tolist()  # type: ignore[no-any-return]


def _tamed(table: Floats, kept: Flags, counts: Floats) -> Floats:
    """A day or two of storms make no trend. What is not kept becomes 0."""
    ordered = np.where(kept, table, np.inf)
    ordered.sort()
    highest = ordered[np.arange(len(table))[:, None], counts.astype(int) - 1 - _OUTLIERS]
    return np.where(kept, np.minimum(np.maximum(table, ordered[:, _OUTLIERS, None]), highest), 0.0)


def _centred(table: Floats, weights: Floats, counts: Floats) -> Floats:
    """Of a table that has 0 for what is not kept."""
    return (table - table.sum(axis=1, keepdims=True) / counts) * weights  # type: ignore[no-any-return]


def _dot(one: Floats, other: Floats) -> Floats:
    return (one * other).sum(axis=1)  # type: ignore[no-any-return]


def _sums_onward(table: Floats) -> Floats:
    return table[:, ::-1].cumsum(axis=1)[:, ::-1]


def _worth(residuals: Floats) -> float:
    """What each point is worth, as a share of an independent one. Fitting hides much of a short run's correlation."""
    correlation = float(residuals[1:] @ residuals[:-1]) / (float(residuals @ residuals) or 1.0)
    correlation = min(0.95, max(0.0, correlation + (6 + 10 * correlation) / len(residuals)))
    return (1 - correlation) / (1 + correlation)
