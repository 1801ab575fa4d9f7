"""Estimators that fit a family to each side and take the KL divergence between the fits."""

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma, gammainc, gammaln, ndtr, poch, zeta

from driftgauge.estimators import vectors
from driftgauge.estimators.pair import CannotServe, Estimate, Pair
from driftgauge.profiles import NumericSummary
from driftgauge.profiles.kinds.column_summary import Floats

_FITTED_POINTS = 4096
# Towards 0 the generalised gamma becomes log-normal, and towards infinity uniform. Neither limit is reached.
_POWER_RANGE = (0.05, 30.0)
_POWERS_TRIED = 8
_POOR_FIT = 0.05


class GeneralisedGamma(NamedTuple):
    """The density (p / aᵈ)·x^(d-1)·exp(-(x/a)ᵖ) / Γ(d/p). The scale is kept as ln a, since a can underflow."""

    log_a: float
    d: float
    p: float = 1.0

    def kl(self, other: "GeneralisedGamma") -> float:
        """KL(self‖other) in nats (Bauckhage, 2014)."""
        (log_a1, d1, p1), (log_a2, d2, p2) = self, other
        moment = np.exp(p2 * (log_a1 - log_a2)) * poch(d1 / p1, p2 / p1)
        constants = math.log(p1 / p2) + d2 * (log_a2 - log_a1) + gammaln(d2 / p2) - gammaln(d1 / p1)
        return float(constants + (d1 - d2) * digamma(d1 / p1) / p1 + (moment - d1 / p1))

    def cdf(self, x: Floats) -> Floats:
        return np.asarray(gammainc(self.d / self.p, np.exp(self.p * (np.log(x) - self.log_a))))


class _Trial(NamedTuple):
    """The best fit with one power: its log-likelihood a row, but for a constant, and how that rises with ln(power)."""

    fit: GeneralisedGamma
    log_likelihood: float
    slope: float


def kl_normal(pair: Pair) -> Estimate:
    """ln(sq/sp) + (sp² + (mp - mq)²) / (2·sq²) - 1/2, from the sample means m and standard deviations s."""
    if not all(0 < column.variance < math.inf for column in pair.numbers):
        raise CannotServe("one side has no usable variance")
    p, q = pair.tuning.directed(*pair.numbers)
    gap = p.mean - q.mean
    nats = (math.log(q.variance) - math.log(p.variance) + (p.variance + gap * gap) / q.variance - 1) / 2

    def describe(column: NumericSummary) -> dict[str, Any]:
        std = math.sqrt(column.variance)
        return {"mean": column.mean, "std": std, "misfit": _misfit(column, 0, lambda x: ndtr((x - column.mean) / std))}

    return _estimate(pair, "normal", nats, [describe(column) for column in pair.numbers], freedom=2)


def kl_gamma(pair: Pair) -> Estimate:
    """Gamma fits by maximum likelihood, with the location held at 0."""
    return _kl_of_positive_fits(
        pair, "gamma", _fit_gamma, lambda fit: {"shape": fit.d, "scale": float(np.exp(fit.log_a))}, freedom=3
    )


def kl_gengamma(pair: Pair) -> Estimate:
    """Generalised gamma fits by maximum likelihood, with the location held at 0."""
    return _kl_of_positive_fits(
        pair,
        "generalised gamma",
        _fit_generalised_gamma,
        lambda fit: {"a": float(np.exp(fit.log_a)), "d": fit.d, "p": fit.p},
        freedom=4,
    )


def gamma_shape(log_mean_excess: float) -> float:
    """The maximum-likelihood shape k, which solves ln k - ψ(k) = ln(mean) - mean(ln x) (Minka, 2002)."""
    s = log_mean_excess
    # Any closer to a constant, and rounding decides the answer.
    if not 1e-9 < s < math.inf:
        raise CannotServe("one side's positive values barely vary")
    shape = (3 - s + math.sqrt((s - 3) ** 2 + 24 * s)) / (12 * s)
    for _ in range(3 if s > 1e-4 else 0):
        miss, slope = math.log(shape) - float(digamma(shape)) - s, 1 / shape - float(zeta(2.0, shape))
        shape = 1 / (1 / shape + miss / (shape * shape * slope))
    return float(shape)


def _kl_of_positive_fits(
    pair: Pair,
    family: str,
    fit: Callable[[NumericSummary], GeneralisedGamma],
    parameters: Callable[[GeneralisedGamma], dict[str, float]],
    freedom: int,
) -> Estimate:
    """Zeros are a point mass: the KL of the zero shares, plus P's positive share times the KL of the fits."""
    columns, tuning = pair.numbers, pair.tuning
    if any(column.values[0] < 0 for column in columns):
        raise CannotServe("some values are negative")
    if any((column.values > 0).sum() < 2 for column in columns):
        raise CannotServe("one side has fewer than two distinct positive values")
    fits, zeros = [fit(column) for column in columns], [column.gamma_sums[0] for column in columns]
    smoothing = tuning.smoothing if any(zeros) else 0.0
    shares = [vectors.normalised(np.array([z, c.count - z]) + smoothing) for z, c in zip(zeros, columns, strict=True)]
    (p_fit, p_shares), (q_fit, q_shares) = tuning.directed(*zip(fits, shares, strict=True))
    positive_nats = p_fit.kl(q_fit)
    if not math.isfinite(positive_nats):
        raise CannotServe("the two fits are too far apart for a finite divergence")
    described = [
        {
            **parameters(fitted),
            "zero_share": zero_count / column.count,
            "misfit": _misfit(column, zero_count, fitted.cdf),
        }
        for column, fitted, zero_count in zip(columns, fits, zeros, strict=True)
    ]
    nats = vectors.kl(p_shares, q_shares) + float(p_shares[1]) * positive_nats
    return _estimate(pair, family, nats, described, freedom, smoothing=tuning.smoothing)


def _fit_gamma(column: NumericSummary) -> GeneralisedGamma:
    zeros, log_sum = column.gamma_sums
    positives = max(1, column.count - zeros)
    log_mean = float(np.log(column.mean * column.count / positives))
    shape = gamma_shape(log_mean - log_sum / positives)
    return GeneralisedGamma(log_mean - math.log(shape), shape)


def _fit_generalised_gamma(column: NumericSummary) -> GeneralisedGamma:
    """For a given power p, xᵖ is a plain gamma. So the search is over p alone."""
    from scipy.optimize import brentq  # Slow to import, and no other estimator needs it.

    logs = np.log(_ranked_points(column, column.gamma_sums[0], _FITTED_POINTS))
    centre = float(logs.mean())
    logs -= centre
    highest = logs.item(-1)
    lowered = logs - highest

    @cache
    def tried(log_power: float) -> _Trial:
        power = math.exp(log_power)
        powers = np.exp(power * lowered)
        total = float(powers.sum())
        log_mean = power * highest + math.log(total / len(logs))
        shape = gamma_shape(log_mean)
        log_scale = log_mean - math.log(shape)
        return _Trial(
            GeneralisedGamma(centre + log_scale / power, shape * power, power),
            log_power - shape * log_scale - shape - math.lgamma(shape),
            1 - shape * power * float(powers.dot(logs)) / total,
        )

    # Under a very small power, values that barely vary would be lost in rounding.
    lowest = max(_POWER_RANGE[0], 2e-4 / max(2e-4, math.sqrt(logs.dot(logs) / len(logs))))
    # Values in two clusters can have two peaks, so the whole range is looked at.
    steps = np.linspace(math.log(lowest), math.log(_POWER_RANGE[1]), _POWERS_TRIED).tolist()
    peaks = [
        brentq(lambda log_power: tried(log_power).slope, left, right, xtol=1e-6)
        for left, right in pairwise(steps)
        if tried(left).slope > 0 >= tried(right).slope
    ]
    return max(map(tried, [*peaks, *steps]), key=lambda trial: trial.log_likelihood).fit


def _ranked_points(column: NumericSummary, skipped: int, most: int) -> Floats:
    """The values after the `skipped` smallest, or `most` evenly ranked ones among them."""
    count = min(most, column.count - skipped)
    points = column.quantiles((skipped + (np.arange(count) + 0.5) * (column.count - skipped) / count) / column.count)
    return np.maximum(points, column.values[column.values.searchsorted(0.0, "right")]) if skipped else points


def _misfit(column: NumericSummary, skipped: int, cdf: Callable[[Floats], Floats]) -> float:
    """The widest gap between the fitted CDF and the data's."""
    points = _ranked_points(column, skipped, 200)
    return float(np.abs(cdf(points) - (np.arange(len(points)) + 0.5) / len(points)).max())


def _estimate(
    pair: Pair, family: str, nats: float, fits: list[dict[str, Any]], freedom: int, **details: Any
) -> Estimate:
    notes = []
    for side, column, fit in zip(("reference", "current"), pair.numbers, fits, strict=True):
        fitted_rows = column.count * (1 - fit.get("zero_share", 0))
        # Lilliefors: a sample from the family is rarely further than 1.2 / √n from its own fit.
        fit["fits_well"] = fit["misfit"] <= max(_POOR_FIT, 1.2 / math.sqrt(fitted_rows))
        details[side] = fit
        if not fit["fits_well"]:
            notes.append(f"A {family} fits the {side} values badly: its CDF is up to {fit['misfit']:.2f} off.")
    if math.isinf(nats):
        if details.get("smoothing") != 0:
            raise CannotServe("the two fits are too far apart for a finite divergence")
        notes.append("The score is infinite: only one side has zeros, and smoothing is 0.")
    return Estimate(pair.tuning.in_base(max(0.0, nats)), {**pair.tuning.kl_details, **details}, freedom, notes=notes)
