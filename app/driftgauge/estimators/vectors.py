"""Entropy and divergences of weight vectors, in nats."""

import math

import numpy as np
from scipy.special import entr, kl_div, rel_entr

from driftgauge.profiles.kinds.column_summary import Floats


def normalised(weights: Floats) -> Floats:
    scaled = weights / weights.max()  # The sum of very large weights would overflow.
    return scaled / scaled.sum()  # type: ignore[no-any-return]


def entropy(p: Floats) -> float:
    """-Σ p·ln p."""
    return float(entr(p).sum())


def kl(p: Floats, q: Floats) -> float:
    """Σ p·ln(p/q), which is infinite if P has mass where Q has none."""
    return max(0.0, float(rel_entr(p, q).sum()))


def kl_generalized(p: Floats, q: Floats) -> float:
    """Σ p·ln(p/q) - p + q, for weights that need not add up to 1."""
    with np.errstate(over="ignore"):
        return max(0.0, float(kl_div(p, q).sum()))


def js_divergence(p: Floats, q: Floats) -> float:
    """(KL(P‖M) + KL(Q‖M)) / 2 with M = (P + Q) / 2 (Lin, 1991)."""
    return min(max(0.0, float(js_terms(p, q).sum())), math.log(2))


def js_terms(p: Floats, q: Floats) -> Floats:
    both = p + q  # Not halved, which could round the smallest shares to zero.
    return (rel_entr(2 * p, both) + rel_entr(2 * q, both)) / 4
