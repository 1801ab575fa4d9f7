"""Estimators that compare two histograms."""

import math
from typing import Any

import numpy as np

from driftgauge.estimators import vectors
from driftgauge.estimators.pair import Estimate, Pair
from driftgauge.profiles import LabelSummary
from driftgauge.profiles.numeric import Floats


def js(pair: Pair) -> Estimate:
    """The Jensen-Shannon distance, unsmoothed. In bits, the default, it runs from 0 to 1."""
    base = pair.tuning.base or 2
    divergence = vectors.js_divergence(*_shares(pair)) / math.log(base)
    return _estimate(pair, math.sqrt(divergence), divergence=divergence, base=base)


def kl(pair: Pair) -> Estimate:
    """Σ p·ln(p/q), with `smoothing` added to every count."""
    tuning = pair.tuning
    nats = vectors.kl(*tuning.directed(*_shares(pair, tuning.smoothing)))
    return _estimate(pair, tuning.in_base(nats), smoothing=tuning.smoothing, **tuning.kl_details)


def psi(pair: Pair) -> Estimate:
    """Σ (p - q)·ln(p/q), with `smoothing` added to every count."""
    tuning = pair.tuning
    q, p = _shares(pair, tuning.smoothing)
    nats = vectors.kl(p, q) + vectors.kl(q, p)
    return _estimate(pair, tuning.in_base(nats), smoothing=tuning.smoothing, base=tuning.base or math.e)


def hellinger(pair: Pair) -> Estimate:
    """√(Σ (√p - √q)² / 2)."""
    q, p = _shares(pair)
    return _estimate(pair, min(1.0, math.sqrt(((np.sqrt(p) - np.sqrt(q)) ** 2).sum() / 2)))


def tv(pair: Pair) -> Estimate:
    """Σ |p - q| / 2."""
    q, p = _shares(pair)
    return _estimate(pair, min(1.0, float(np.abs(p - q).sum() / 2)))


def _shares(pair: Pair, smoothing: float = 0.0) -> tuple[Floats, Floats]:
    reference, current = pair.cells.reference, pair.cells.current
    if smoothing:
        # Smoothing a cell that is empty on both sides would turn unequal sample sizes into a difference.
        used = slice(None) if isinstance(pair.tuning.bins, tuple) else pair.cells.occupied
        reference, current = reference[used] + smoothing, current[used] + smoothing
    added = smoothing * len(reference)
    return reference / (pair.reference.count + added), current / (pair.current.count + added)


def _estimate(pair: Pair, score: float, **details: Any) -> Estimate:
    details["bins"] = len(pair.cells.reference)
    if isinstance(pair.reference, LabelSummary) and isinstance(pair.current, LabelSummary):
        unseen = pair.current.labels.keys() - pair.reference.labels.keys()
        details |= {"unseen_labels": len(unseen), "unseen_rows": sum(map(pair.current.labels.__getitem__, unseen))}
    else:
        details["binning"] = "given" if isinstance(pair.tuning.bins, tuple) else pair.tuning.binning
    notes = (
        ["The score is infinite: a cell is empty on one side only, and smoothing is 0."] if math.isinf(score) else []
    )
    return Estimate(score, details, pair.cells.freedom, notes=notes)
