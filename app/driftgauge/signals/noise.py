"""How far sampling alone can move things. Each test returns a p-value."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import betainc, chdtrc, chdtri, ndtri, rel_entr

from driftgauge.estimators.cells import Histograms
from driftgauge.profiles.kinds.column_summary import Floats


def cells_tests(cells: Histograms) -> list[float]:
    """For each column, the G-test that both sides fill its cells alike."""
    before, after = cells.totals(cells.reference), cells.totals(cells.current)
    pooled = (cells.reference + cells.current) / (before + after)
    statistics = 2 * cells.sums(rel_entr(cells.reference, pooled * before) + rel_entr(cells.current, pooled * after))
    return chdtrc(cells.freedoms, np.maximum(0.0, statistics)).tolist()  # type: ignore[no-any-return]


def share_test(before: float, before_total: float, after: float, after_total: float) -> float:
    """That two shares are equal, on both sides. It holds for counts as small as zero.

    This is the one-sided chance that a share known from `before` gives `after`, by the G-test; where events are
    rare, the exact binomial split of the events between the samples takes over.
    """
    events, total = before + after, before_total + after_total
    if events > total / 2:
        before, after, events = before_total - before, after_total - after, total - events
    if events <= 0:
        return 1.0
    fraction = after_total / total
    expected = [events * (1 - fraction), events * fraction]
    observed = [before, after, before_total - before, after_total - after]
    expected += [before_total - expected[0], after_total - expected[1]]
    statistic = 2 * sum(seen * math.log(seen / due) for seen, due in zip(observed, expected, strict=True) if seen > 0)
    if events > 0.1 * total:
        return math.erfc(math.sqrt(max(0.0, statistic) / 2))
    more, fewer, chance = (after, before, fraction) if after > expected[1] else (before, after, 1 - fraction)
    return min(1.0, 2 * float(betainc(more, fewer + 1, chance)))


def score_test(scores: Floats, counts: Floats) -> float:
    """That both sides have the same mean of `scores`. `counts` has each side's, in the cells that bear those scores."""
    sizes = counts.sum(axis=1).tolist()
    means, squares = ((counts.dot(power) / sizes).tolist() for power in (scores, scores * scores))
    weight = sizes[0] / (sizes[0] + sizes[1])
    pooled = weight * squares[0] + (1 - weight) * squares[1] - (weight * means[0] + (1 - weight) * means[1]) ** 2
    # A few rare values in the smaller sample are far from normal. Their own variance allows for that.
    smaller = int(sizes[1] < sizes[0])
    variance = max(pooled, squares[smaller] - means[smaller] ** 2) * (1 / sizes[0] + 1 / sizes[1])
    return math.erfc(abs(means[1] - means[0]) / math.sqrt(2 * variance)) if variance > 1e-18 else 1.0


@lru_cache(maxsize=256)
def deviations(p_value: float) -> float:
    """The number of standard deviations, either way, that has this chance."""
    return float(-ndtri(min(max(p_value, 1e-300), 1) / 2))


def noise_shift(freedom: int, alpha: float, reference_count: float, current_count: float) -> float:
    """The shift, in standard deviations, that scores as high as noise does with probability `alpha`."""
    return math.sqrt(_chi_square(freedom, alpha) * (1 / reference_count + 1 / current_count))


@lru_cache(maxsize=1024)
def _chi_square(freedom: int, alpha: float) -> float:
    return float(chdtri(freedom, alpha))
