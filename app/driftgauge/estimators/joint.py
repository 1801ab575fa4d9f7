"""The KL divergence between Gaussians fitted to several columns at once."""

import math
from collections.abc import Sequence

import numpy as np

from driftgauge.estimators.pair import CannotServe, Estimate, Tuning
from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.wording import quoted

# A direction is flat when its variance is below this share of the usual one. Float32 rounding leaves about 1e-14.
_FLAT = 1e-10

DESCRIPTION = "KL divergence between multivariate Gaussians fitted to the numeric columns' complete rows."
USE_WHEN = "You want one score for several columns and how they move together. Set it as `joint`."


def complete_rows(rows: Floats) -> Floats:
    return rows[np.isfinite(rows).all(axis=1)]


def kl_gaussian(reference: Floats, current: Floats, names: Sequence[str], tuning: Tuning) -> Estimate:
    """(ln(det Σq / det Σp) - k + tr(Σq⁻¹Σp) + (μq - μp)ᵀΣq⁻¹(μq - μp)) / 2, over rows with no missing value.

    A direction that is flat on both sides is dropped. One that is flat on one side gives an infinite score.
    """
    sides = [complete_rows(reference), complete_rows(current)]
    for side, rows in zip(("reference", "current"), sides, strict=True):
        if not len(rows):
            raise CannotServe(f"no row of the {side} table is complete in all the joint columns")
        if len(rows) <= len(names):
            raise CannotServe(f"the {side} table has {len(rows)} complete rows, too few for {len(names)} columns")
    means, covariances = _standardised_moments(sides)
    spreads, axes = np.linalg.eigh(covariances[0] + covariances[1])
    varies = spreads > _FLAT
    # On these axes the two covariances add up to the identity, so one rotation makes both diagonal.
    whitening = axes[:, varies] / np.sqrt(spreads[varies])
    reference_variances, rotation = np.linalg.eigh(whitening.T @ covariances[0] @ whitening)
    directions = whitening @ rotation
    current_variances = np.einsum("ij,ik,kj->j", directions, covariances[1], directions, optimize=True)
    gap = means[1] - means[0]
    dimensions = int(varies.sum())
    details = {**tuning.kl_details, "dimensions": dimensions, "complete_rows": [len(rows) for rows in sides]}
    freedom = max(1, dimensions * (dimensions + 3) // 2)

    one_sided = directions[:, np.minimum(reference_variances, current_variances) < _FLAT]
    moved = axes[:, ~varies] @ (axes[:, ~varies].T @ gap)
    broken = np.column_stack([one_sided, moved]) if np.abs(moved).max() > 10 * math.sqrt(_FLAT) else one_sided
    if broken.size:
        weights = (np.abs(broken) / np.abs(broken).max(axis=0)).max(axis=1)
        culprits = [name for name, weight in zip(names, weights, strict=True) if weight > 0.01]
        note = (
            f"The score is infinite: {', '.join(map(quoted, culprits[:10]))} "
            f"{'is constant' if len(culprits) == 1 else 'are constant or tied together'} on one side, "
            "and not in the same way on the other."
        )
        return Estimate(math.inf, {**details, "degenerate_columns": culprits}, freedom, notes=[note])
    p, q = tuning.directed(reference_variances, current_variances)
    nats = float((np.log(q / p) - 1 + (p + (directions.T @ gap) ** 2) / q).sum() / 2)
    return Estimate(tuning.in_base(max(0.0, nats)), details, freedom)


def _standardised_moments(sides: list[Floats]) -> tuple[list[Floats], list[Floats]]:
    """Means and covariances in units that suit both sides. KL is the same in any units."""
    centred = [rows / 2 - sides[0][0] / 2 for rows in sides]
    reach = np.maximum(*(np.abs(rows).max(axis=0) for rows in centred))
    centred = [rows / np.where(reach > 0, reach, 1) for rows in centred]
    deviation = np.maximum(*((rows - rows[0]).std(axis=0) for rows in centred))
    scaled = [rows / np.where(deviation > 0, deviation, 1) for rows in centred]
    return [rows.mean(axis=0) for rows in scaled], [
        np.atleast_2d(np.cov(rows - rows[0], rowvar=False)) for rows in scaled
    ]
