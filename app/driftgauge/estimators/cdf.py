"""Estimators that read the two empirical CDFs, with no bins and no model."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.special import digamma

from driftgauge.estimators.pair import CannotServe, Estimate, Pair
from driftgauge.profiles import NumericSummary
from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.profiles.kinds.numeric import summarise_numbers

# The noise of a distance between CDFs has about the same upper tail as that of a histogram with this many cells.
_CDF_FREEDOM = 7
# A tied value expected this often on both sides is a point mass. The digamma estimate is then biased by under 0.002.
_FEWEST_IN_POINT_MASS = 5
_FEWEST_SAMPLED = 50
_STRETCH = 2**15


def ks(pair: Pair) -> Estimate:
    """The Kolmogorov-Smirnov statistic: the largest |P(x) - Q(x)|."""
    widest, at = -1.0, 0.0
    for points, gaps in _cdf_gaps(*pair.numbers):
        gaps *= points[1:] != points[:-1]
        if gaps[index := gaps.argmax()] > widest:
            widest, at = float(gaps[index]), float(points[index])
    return Estimate(widest, {"at": at}, _CDF_FREEDOM)


def wasserstein(pair: Pair) -> Estimate:
    """The area between the CDFs, in reference standard deviations."""
    reference, current = pair.numbers
    distance = sum(float(np.einsum("i,i", gaps, np.diff(points))) for points, gaps in _cdf_gaps(reference, current))
    deviation = math.sqrt(reference.variance)
    if not (deviation > 0 and math.isfinite(deviation) and math.isfinite(distance / deviation)):
        raise CannotServe("the reference has no usable standard deviation")
    return Estimate(distance / deviation, {"distance": distance, "reference_std": deviation}, _CDF_FREEDOM)


def kl_cdf(pair: Pair) -> Estimate:
    """KL from the slopes of the CDFs (Pérez-Cruz, 2008). The raw estimate can be negative; the score cannot."""
    p, q = (_true_sample(column) for column in pair.tuning.directed(*pair.numbers))
    if all(1 < len(side.values) == side.count for side in (p, q)):
        nats, spaced, point_masses = _perez_cruz(p.values, q.values), 1.0, 0
    else:
        nats, spaced, point_masses = _kl_with_ties(p, q)
    if not math.isfinite(nats):
        raise CannotServe("the values are too far apart to subtract")
    raw = pair.tuning.in_base(nats)
    # Measured on unchanged data. Point masses add only the ordinary noise of counts.
    standard_error = pair.tuning.in_base(math.sqrt(spaced * (1 / p.count + 1 / q.count)))
    return Estimate(
        max(0.0, raw), {"raw": raw, **pair.tuning.kl_details}, max(1, min(point_masses, 20)), standard_error
    )


def _kl_with_ties(first: NumericSummary, second: NumericSummary) -> tuple[float, float, int]:
    """The estimate, the share of P that it took from spacings, and the number of point masses.

    Ties would make slopes infinite. So a value that repeats often is a point mass, and its log ratio comes from its
    two counts. The remaining ties are spread over their rounding interval, which leaves KL as it is.
    """
    values, *ranks = _pooled_ranks(first, second)
    if len(values) == 1:
        return 0.0, 0.0, 1
    p, q = (np.diff(side, prepend=0) for side in ranks)
    p_total, q_total = first.count, second.count
    is_mass = (p + q) * min(p_total, q_total) >= _FEWEST_IN_POINT_MASS * (p_total + q_total)
    p_masses, q_masses = p[is_mass], q[is_mass]
    p_rest, q_rest = p_total - int(p_masses.sum()), q_total - int(q_masses.sum())
    if min(p_rest, q_rest) < 2:
        p_masses, q_masses, p_rest = np.append(p_masses, p_rest), np.append(q_masses, q_rest), 0
    seen = p_masses > 0
    total = float((p_masses[seen] * (digamma(p_masses[seen]) - digamma(q_masses[seen] + 1))).sum())
    if p_rest:
        x, y = _untied(values, is_mass, p, q)
        total += p_rest * (_perez_cruz(x, y) + math.log(p_rest / q_rest))
    return total / p_total + math.log(q_total / p_total), p_rest / p_total, len(p_masses)


def _untied(values: Floats, is_mass: np.ndarray, p: np.ndarray, q: np.ndarray) -> tuple[Floats, Floats]:
    """Both samples without their point masses, on an axis from which those are cut out, and with no ties."""
    gaps = np.diff(values)
    before, after = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])
    widths = np.where(p + q > 1, np.minimum(before, after), gaps.min())[~is_mass]
    positions = before[~is_mass].cumsum()

    def spread(counts: np.ndarray) -> Floats:
        # The same draws for both sides, so that a sample still equals itself.
        draws = np.random.default_rng(0).random(int(counts.sum()))
        return np.sort(np.repeat(positions, counts) - np.repeat(widths, counts) * draws)

    return spread(p[~is_mass]), spread(q[~is_mass])


def _perez_cruz(x: Floats, y: Floats) -> float:
    """The mean of ln(P's slope / Q's slope) just below each x converges to KL + 1."""
    lowest, highest = min(x[0], y[0]), max(x[-1], y[-1])
    margin = (highest - lowest) / max(len(x), len(y))
    p_spacings = np.diff(x, prepend=lowest - margin)
    q_spacings = np.diff(y, prepend=lowest - margin, append=highest + margin)
    # Each CDF takes half a step at a point, so it climbs only half a step before the first and after the last.
    p_spacings[0] *= 2
    q_spacings[[0, -1]] *= 2
    q_spacings = q_spacings[y.searchsorted(x)]
    distinct = (p_spacings > 0) & (q_spacings > 0)
    ratios = q_spacings / p_spacings if distinct.all() else q_spacings[distinct] / p_spacings[distinct]
    return float(np.log(ratios).mean()) + math.log(len(y) / len(x)) - 1 if len(ratios) else math.nan


def _true_sample(column: NumericSummary) -> NumericSummary:
    """Evenly ranked points have even spacings, which a sample does not."""
    if column.complete:
        return column
    [sample] = summarise_numbers(np.array([column.sample]))
    if sample.count < _FEWEST_SAMPLED:
        raise CannotServe("the profile's sample holds too few of its values")
    return sample


def _cdf_gaps(reference: NumericSummary, current: NumericSummary) -> Iterator[tuple[Floats, Floats]]:
    """Both sides' values in order, and |P(x) - Q(x)| from each to the next, in stretches that fit the cache."""
    sides, weights = (reference, current), (float(current.count), -float(reference.count))
    cuts = np.unique(np.concatenate([side.values[::_STRETCH] for side in sides]))[::2]
    ends = [*cuts[1:].tolist(), max(side.values.item(-1) for side in sides)]
    bounds = (pairwise([*side.values.searchsorted(cuts).tolist(), len(side.values)]) for side in sides)
    for end, *spans in zip(ends, *bounds, strict=True):
        values = np.concatenate([*(side.values[a:b] for side, (a, b) in zip(sides, spans, strict=True)), [end]])
        order = values.argsort(kind="stable")  # One merge of two sorted runs.
        # Whole numbers, so that the running total is exact.
        ranks = [side.ranks[a : b + 1] * weight for side, (a, b), weight in zip(sides, spans, weights, strict=True)]
        steps = np.concatenate([own[1:] - own[:-1] for own in ranks]).take(order[:-1])
        steps[0] += ranks[0][0] + ranks[1][0]
        gaps = np.abs(steps.cumsum(out=steps), out=steps)
        gaps /= weights[0] * -weights[1]
        yield values.take(order), gaps


def _pooled_ranks(first: NumericSummary, second: NumericSummary) -> tuple[Floats, np.ndarray, np.ndarray]:
    """Every value of either side, and how many values each side has up to it."""
    pooled = np.concatenate([first.values, second.values])
    order = pooled.argsort(kind="stable")  # One merge of two sorted runs.
    pooled = pooled[order]
    last = np.flatnonzero(np.append(pooled[1:] != pooled[:-1], True))
    from_first = (order < len(first.values)).cumsum()[last]
    return pooled[last], first.ranks[from_first], second.ranks[last + 1 - from_first]
