"""Estimators measure how far two summaries differ. They return a number and know no threshold."""

from collections.abc import Callable
from dataclasses import dataclass
from math import e, log, sqrt

from driftgauge.estimators import binned, cdf, parametric
from driftgauge.estimators.pair import CannotServe, Estimate, Estimates, Pair, Pairs, Tuning, one_by_one

__all__ = ["ESTIMATORS", "CannotServe", "Estimate", "Estimator", "Pair", "Pairs", "Tuning"]


@dataclass(frozen=True)
class Estimator:
    """An estimator, and how to read its scores.

    A normal distribution moved by a small `shift` of standard deviations scores `slope * shift ** power`. That
    puts every estimator on one scale. `base` is the logarithm's default base, for those that take one.
    """

    estimate: Callable[[Pairs], Estimates]
    slope: float
    power: int
    base: float | None
    labels: bool
    options: tuple[str, ...]
    description: str
    use_when: str

    def score_of_shift(self, shift: float, base: float | None) -> float:
        units = log(self.base) / log(base) if self.base and base else 1.0
        return float(self.slope * (shift * sqrt(units)) ** self.power)


_CELLS = ("bins", "binning")
_KL = ("direction", "base")

ESTIMATORS: dict[str, Estimator] = {
    "js": Estimator(
        binned.js, 0.42, 1, 2, True, (*_CELLS, "base"),
        "Jensen-Shannon distance between histograms, from 0 to 1.",
        "The default. It is bounded, symmetric, and serves numbers and labels alike.",
    ),
    "kl": Estimator(
        binned.kl, 0.5, 2, e, True, (*_CELLS, *_KL, "smoothing"),
        "Kullback-Leibler divergence between histograms.",
        "Values that were rare in the reference matter most.",
    ),
    "psi": Estimator(
        binned.psi, 1.0, 2, e, True, (*_CELLS, "base", "smoothing"),
        "Population stability index: KL in both directions, added.",
        "Your policy is written in PSI, as is usual in credit risk.",
    ),
    "hellinger": Estimator(
        binned.hellinger, 0.354, 1, None, True, _CELLS,
        "Hellinger distance between histograms, from 0 to 1.",
        "You want a bounded distance with no logarithm.",
    ),
    "tv": Estimator(
        binned.tv, 0.4, 1, None, True, _CELLS,
        "Total variation distance: the share of rows that would have to change cell.",
        "The score has to be explained to someone who does not know statistics.",
    ),
    "ks": Estimator(
        one_by_one(cdf.ks), 0.4, 1, None, False, (),
        "Kolmogorov-Smirnov statistic: the widest gap between the two CDFs.",
        "The middle of the distribution matters more than its tails, and you want no bins.",
    ),
    "wasserstein": Estimator(
        one_by_one(cdf.wasserstein), 1.0, 1, None, False, (),
        "The mean distance that values moved, in reference standard deviations.",
        "How far values moved matters, not just that they did.",
    ),
    "kl_normal": Estimator(
        one_by_one(parametric.kl_normal), 0.5, 2, e, False, _KL,
        "KL divergence between fitted normal distributions.",
        "The column is bell-shaped, or only its mean and variance matter.",
    ),
    "kl_gamma": Estimator(
        one_by_one(parametric.kl_gamma), 0.5, 2, e, False, (*_KL, "smoothing"),
        "KL divergence between fitted gamma distributions, with zeros counted apart.",
        "The column is positive and skewed, like amounts and latencies.",
    ),
    "kl_gengamma": Estimator(
        one_by_one(parametric.kl_gengamma), 0.5, 2, e, False, (*_KL, "smoothing"),
        "KL divergence between fitted generalised gamma distributions, with zeros counted apart.",
        "The column is positive but a gamma fits badly. This covers Weibull and nearly log-normal shapes.",
    ),
    "kl_cdf": Estimator(
        one_by_one(cdf.kl_cdf), 0.5, 2, e, False, _KL,
        "KL divergence from the slopes of the two empirical CDFs (Pérez-Cruz, 2008).",
        "You want KL with no bins and no model, and have thousands of rows.",
    ),
}  # fmt: skip
