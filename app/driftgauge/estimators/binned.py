"""Estimators that compare two histograms. Each scores all its columns at once."""

import math
from typing import Any

import numpy as np
from scipy.special import rel_entr

from driftgauge.estimators import vectors
from driftgauge.estimators.pair import Estimate, Pairs
from driftgauge.profiles.kinds.column_summary import Floats


def js(pairs: Pairs) -> list[Estimate]:
    """The Jensen-Shannon distance, unsmoothed. In bits, the default, it runs from 0 to 1."""
    base = pairs.tuning.base or 2
    divergences = _sums(pairs, vectors.js_terms(*_shares(pairs)), math.log(2)) / math.log(base)
    estimates = _estimates(pairs, np.sqrt(divergences), divergence=None, base=base)
    for estimate, divergence in zip(estimates, divergences.tolist(), strict=True):
        estimate.details["divergence"] = divergence
    return estimates


def kl(pairs: Pairs) -> list[Estimate]:
    """Σ p·ln(p/q), with `smoothing` added to every count."""
    tuning = pairs.tuning
    nats = _sums(pairs, rel_entr(*tuning.directed(*_shares(pairs, tuning.smoothing))))
    return _estimates(pairs, nats * tuning.in_base(1), smoothing=tuning.smoothing, **tuning.kl_details)


def psi(pairs: Pairs) -> list[Estimate]:
    """Σ (p - q)·ln(p/q), with `smoothing` added to every count."""
    tuning = pairs.tuning
    q, p = _shares(pairs, tuning.smoothing)
    nats = _sums(pairs, rel_entr(p, q) + rel_entr(q, p))
    return _estimates(pairs, nats * tuning.in_base(1), smoothing=tuning.smoothing, base=tuning.base or math.e)


def hellinger(pairs: Pairs) -> list[Estimate]:
    """√(Σ (√p - √q)² / 2)."""
    q, p = _shares(pairs)
    return _estimates(pairs, np.sqrt(_sums(pairs, (np.sqrt(p) - np.sqrt(q)) ** 2 / 2, 1)))


def tv(pairs: Pairs) -> list[Estimate]:
    """Σ |p - q| / 2."""
    q, p = _shares(pairs)
    return _estimates(pairs, _sums(pairs, np.abs(p - q) / 2, 1))


def _shares(pairs: Pairs, smoothing: float = 0.0) -> tuple[Floats, Floats]:
    cells = pairs.histograms
    # Smoothing a cell that is empty on both sides would turn unequal sample sizes into a difference.
    added = smoothing if isinstance(pairs.tuning.bins, tuple) else smoothing * cells.occupied
    reference, current = cells.reference + added, cells.current + added
    return reference / cells.totals(reference), current / cells.totals(current)


def _sums(pairs: Pairs, terms: Floats, most: float = math.inf) -> Floats:
    """Rounding must not take them out of their range."""
    return np.minimum(np.maximum(0.0, pairs.histograms.sums(terms)), most)  # type: ignore[no-any-return]


def _estimates(pairs: Pairs, scores: Floats, **shared: Any) -> list[Estimate]:
    binning = "given" if isinstance(pairs.tuning.bins, tuple) else pairs.tuning.binning
    estimates = []
    for pair, score, freedom in zip(pairs.items, scores.tolist(), pairs.histograms.freedoms.tolist(), strict=True):
        details = {**shared, "bins": len(pair.cells.reference), **pair.cells.details(binning)}
        estimates.append(Estimate(score, details, freedom))
        if score == math.inf:
            estimates[-1].notes.append("The score is infinite: a cell is empty on one side only, and smoothing is 0.")
    return estimates
