"""What a column's histogram, or its summary, says of the shape of its values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, rel_entr

from driftgauge.estimators.cells import just_below
from driftgauge.estimators.parametric import GeneralisedGamma
from driftgauge.estimators.vectors import js_terms
from driftgauge.profiles import NumericSummary
from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.report import ColumnReport, Histogram, Side
from driftgauge.wording import number

Curve = Callable[[Any], Floats]
# What each cell adds, from the shares of KL's P and Q. A method with no cells is explained by those of js.
_TERMS: dict[str | None, Callable[[Floats, Floats], Floats]] = {
    "js": js_terms,
    "kl": lambda p, q: np.maximum(0, rel_entr(p, q)),
    "psi": lambda p, q: rel_entr(p, q) + rel_entr(q, p),
    "hellinger": lambda p, q: (np.sqrt(p) - np.sqrt(q)) ** 2,
    "tv": lambda p, q: np.abs(p - q),
}


@dataclass(frozen=True)
class Shape:
    """A numeric distribution. It is `exact` if it comes from a summary, and is estimated within cells otherwise."""

    cdf: Curve
    quantiles: Curve
    exact: bool = False
    whole_numbers: bool = False

    @classmethod
    def of_summary(cls, column: NumericSummary) -> "Shape":
        whole = bool((column.values == np.round(column.values)).all())
        return cls(lambda x: column.at_most(x) / column.count, column.quantiles, True, whole)

    @classmethod
    def of_histogram(cls, edges: Sequence[float], counts: Sequence[int], side: Side) -> "Shape":
        """The CDF is known at the edges, the ends and the median, and is interpolated between them.

        That is done on the scale of normal scores, so that a wide cell at either end thins out as tails do.
        """
        assert side.min is not None and side.median is not None and side.max is not None
        known = zip(edges, np.cumsum(counts) / sum(counts), strict=False)
        knots = [(edge, share) for edge, share in known if side.min <= edge < side.max]
        # If the median is an edge, its cell ends with a step that spans the half.
        middle = float(just_below(np.array(side.median))) if side.median in edges else side.median
        if middle not in edges:
            knots.append((middle, 0.5))
        values, shares = np.array([(just_below(np.array(side.min)), 0.0), *sorted(knots), (side.max, 1.0)]).T
        half_a_row = 0.5 / sum(counts)
        scores = ndtri(np.clip(np.maximum.accumulate(shares), half_a_row, 1 - half_a_row))

        # Values are halved, since the gap between the largest floats of either sign overflows.
        def cdf(x: Floats) -> Floats:
            between = ndtr(np.interp(x / 2, values / 2, scores))
            return np.where(x <= values[0], 0, np.where(x >= values[-1], 1, between))

        def quantiles(shares: Floats) -> Floats:
            found = np.clip(2 * np.interp(ndtri(shares), scores, values / 2), side.min, side.max)
            return np.where(np.equal(shares, 0.5), np.array(side.median), found)

        return cls(cdf, quantiles)


class Cell(NamedTuple):
    """Each side's share of its values, and the cell's `part` of the score."""

    name: str
    reference: float
    current: float
    part: float


def shapes_of(column: ColumnReport) -> tuple[Shape, Shape] | None:
    """The reference's and the current table's, if the column is numeric and was scored."""
    edges, reference, current = column.histogram.edges, column.reference, column.current
    if edges is None or reference is None or current is None:
        return None
    return (
        Shape.of_histogram(edges, column.histogram.reference, reference),
        Shape.of_histogram(edges, column.histogram.current, current),
    )


def fitted_cdf(column: ColumnReport, side: str) -> Curve | None:
    """The CDF that a parametric method fitted to one side."""
    fit = column.details.get(side)
    if not fit or None in fit.values():
        return None
    if column.method == "kl_normal":
        return lambda x: ndtr((x - fit["mean"]) / fit["std"])
    scale = fit.get("scale", fit.get("a"))
    if not scale:
        return None
    positive = GeneralisedGamma(math.log(scale), fit.get("shape", fit.get("d")), fit.get("p", 1.0))
    zeros = fit["zero_share"]
    return lambda x: np.where(x < 0, 0, zeros + (1 - zeros) * positive.cdf(np.maximum(x, np.finfo(float).tiny)))


def cells_of(column: ColumnReport) -> list[Cell]:
    """The histogram's cells, in its order."""
    counts = np.array([column.histogram.reference, column.histogram.current], dtype=float)
    if not counts.size:
        return []
    smoothing = column.details.get("smoothing", 0) if column.method in _TERMS else 0
    smoothed = counts + smoothing * counts.any(axis=0)
    q, p = smoothed / smoothed.sum(axis=1, keepdims=True)
    if column.details.get("direction") == "reference_to_current":
        p, q = q, p
    terms = _TERMS[explaining_method(column)](p, q)
    terms = np.isinf(terms) * 1.0 if np.isinf(terms).any() else terms
    shares = counts / counts.sum(axis=1, keepdims=True)
    parts = terms / (terms.sum() or 1)
    return [Cell(*cell) for cell in zip(cell_names(column.histogram), *shares.tolist(), parts.tolist(), strict=True)]


def explaining_method(column: ColumnReport) -> str | None:
    return column.method if column.method in _TERMS else "js"


def cell_names(histogram: Histogram) -> list[str]:
    edges = histogram.edges
    if edges is None:
        return ["(rare labels)" if label is None else label for label in histogram.labels or []]
    below = just_below(np.array(edges)).tolist()
    between = [
        f"exactly {_edge(high)}" if low == just else f"{_edge(low)} to {_edge(high)}"
        for low, high, just in zip(edges, edges[1:], below[1:], strict=False)
    ]
    return [f"up to {_edge(edges[0])}", *between, f"above {_edge(edges[-1])}"]


def _edge(value: float) -> str:
    """An edge just below a value is written as that value."""
    return number(0.0 if abs(value) < np.finfo(float).tiny else float(f"{value:.15g}"))
