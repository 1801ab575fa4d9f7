"""A sample's frequencies beside those of a named model."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import scipy  # Its parts load when they are first used. Every client would wait half a second for `stats`.
from pydantic import BaseModel, ConfigDict, Field

from driftgauge.errors import InputError
from driftgauge.profiles.kinds.column_summary import Floats

_MOST_CELLS = 20
# A discrete model's entropy is a sum over its outcomes, so their number needs a bound.
_MOST_OUTCOMES = 1_000_000
Positive = Annotated[float, Field(gt=1e-100, lt=1e100)]


class Frequencies(NamedTuple):
    """The shares of the sample and of the model over the same cells, which hold all of the model's mass."""

    sample: Floats
    model: Floats
    parameters: dict[str, float]


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Uniform(_Model):
    """Equal mass on each distinct value of the sample."""

    family: Literal["uniform"]

    def frequencies(self, sample: Floats) -> Frequencies:
        counts = np.unique(sample, return_counts=True)[1]
        return Frequencies(counts / len(sample), np.full(len(counts), 1 / len(counts)), {"outcomes": len(counts)})


class Binomial(_Model):
    """`n` is the sample's largest value if it is left out."""

    family: Literal["binomial"]
    n: int | None = Field(None, ge=1, le=_MOST_OUTCOMES)
    p: float | None = Field(None, ge=0, le=1)

    def frequencies(self, sample: Floats) -> Frequencies:
        _require_counts(sample, self.family, self.n or _MOST_OUTCOMES)
        n = self.n or max(1, int(sample.max()))
        p = float(sample.mean()) / n if self.p is None else self.p
        # scipy's pmf overflows for a subnormal p; its logarithm does not.
        return _discrete(sample, np.exp(scipy.stats.binom.logpmf(np.arange(n + 1), n, p)), {"n": n, "p": p})


class Poisson(_Model):
    family: Literal["poisson"]
    rate: float | None = Field(None, ge=0, le=_MOST_OUTCOMES)

    def frequencies(self, sample: Floats) -> Frequencies:
        _require_counts(sample, self.family, _MOST_OUTCOMES)
        rate = float(sample.mean()) if self.rate is None else self.rate
        # Past this outcome the model's mass is below the precision of a float.
        last = int(max(sample.max(), rate + 10 * math.sqrt(rate) + 30))
        return _discrete(sample, scipy.stats.poisson.pmf(np.arange(last + 1), rate), {"rate": rate})


class Normal(_Model):
    family: Literal["normal"]
    mean: float | None = None
    std: Positive | None = None

    def frequencies(self, sample: Floats) -> Frequencies:
        mean = float(sample.mean()) if self.mean is None else self.mean
        freedom = max(1, len(sample) - (self.mean is None))
        std = self.std or math.sqrt(((sample - mean) ** 2).sum() / freedom)
        return _continuous(sample, scipy.stats.norm(mean, std), {"mean": mean, "std": std})


class Gamma(_Model):
    family: Literal["gamma"]
    shape: Positive | None = None
    scale: Positive | None = None

    def frequencies(self, sample: Floats) -> Frequencies:
        _require((sample > 0).all(), "A gamma model needs values above 0.")
        mean, log_mean, variance = sample.mean(), np.log(sample).mean(), sample.var()
        shape, scale = _fit(
            lambda k, scale: (k - 1) * log_mean - mean / scale - k * np.log(scale) - math.lgamma(k),
            given=(self.shape, self.scale),
            guess=(mean * mean / variance, variance / mean),
        )
        return _continuous(sample, scipy.stats.gamma(shape, scale=scale), {"shape": shape, "scale": scale})


class Beta(_Model):
    family: Literal["beta"]
    a: Positive | None = None
    b: Positive | None = None

    def frequencies(self, sample: Floats) -> Frequencies:
        _require(((sample > 0) & (sample < 1)).all(), "A beta model needs values strictly between 0 and 1.")
        mean, logs = sample.mean(), (np.log(sample).mean(), np.log1p(-sample).mean())
        total = mean * (1 - mean) / sample.var() - 1
        a, b = _fit(
            lambda a, b: (a - 1) * logs[0] + (b - 1) * logs[1] + math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b),
            given=(self.a, self.b),
            guess=(mean * total, (1 - mean) * total),
        )
        return _continuous(sample, scipy.stats.beta(a, b), {"a": a, "b": b})


Model = Annotated[Uniform | Binomial | Poisson | Normal | Gamma | Beta, Field(discriminator="family")]


def _discrete(sample: Floats, masses: Floats, parameters: dict[str, float]) -> Frequencies:
    return Frequencies(np.bincount(sample.astype(np.int64), minlength=len(masses)) / len(sample), masses, parameters)


def _continuous(sample: Floats, model: Any, parameters: dict[str, float]) -> Frequencies:
    """The cells come from the sample alone, so that the scores of different models can be ranked."""
    distinct = np.unique(sample)
    _require(len(distinct) > 1, "A continuous model needs at least two distinct values.")
    cells = min(_MOST_CELLS, max(2, len(sample) // 5))
    below = np.unique(distinct.searchsorted(np.quantile(sample, np.arange(1, cells) / cells, method="inverted_cdf")))
    below = np.unique(np.minimum(below, len(distinct) - 2))
    # Halfway between neighbours, so that rounded values fall in the middle of their cells.
    edges = np.concatenate([[-np.inf], distinct[below] / 2 + distinct[below + 1] / 2, [np.inf]])
    # Differences of the CDF lose the upper tail to rounding, and those of its complement the lower.
    masses = np.where(model.cdf(edges[:-1]) < 0.5, np.diff(model.cdf(edges)), -np.diff(model.sf(edges)))
    _require(np.isfinite(masses).all(), "The model cannot be fitted to values of this size. Rescale them.")
    counts = np.bincount(edges[1:-1].searchsorted(sample), minlength=len(masses))
    return Frequencies(counts / len(sample), np.maximum(masses, 0), parameters)


def _fit(
    log_likelihood: Callable[[float, float], float], given: tuple[float | None, ...], guess: tuple[float, ...]
) -> list[float]:
    """The two positive parameters: those given, and the maximum-likelihood values of the others."""

    def filled(logs: Floats) -> list[float]:
        free = iter(np.exp(np.clip(logs, -230, 230)))
        return [float(value or next(free)) for value in given]

    def loss(logs: Floats) -> float:
        return -log_likelihood(*filled(logs))

    start = np.log([first for first, value in zip(guess, given, strict=True) if value is None])
    _require(np.isfinite(start).all(), "The sample does not vary enough to fit the model. Give its parameters.")
    if not len(start):
        return filled(start)
    options: Any = {"xatol": 1e-9, "fatol": 1e-13, "maxiter": 2000}
    return filled(scipy.optimize.minimize(loss, start, method="Nelder-Mead", options=options).x)


def _require_counts(sample: Floats, family: str, largest: int) -> None:
    whole = (sample == np.floor(sample)) & (sample >= 0) & (sample <= largest)
    _require(whole.all(), f"This {family} model needs whole numbers from 0 to {largest:,}.")


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise InputError(f"{message} Correct the sample, or choose another model.", field="sample")
