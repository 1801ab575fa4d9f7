"""How far a window's rows come in groups, such as the rooms of one booking or the readings of one afternoon.

Each figure is an intraclass correlation: how much likelier two rows of one window are to agree than any two rows,
from 0 for independent rows to 1. With it, n rows count as n / (1 + n * figure) (Kish, 1965).
"""

from itertools import chain
from typing import Any, Literal

import numpy as np

from driftgauge.estimators.pair import Pairs
from driftgauge.profiles import NumericSummary
from driftgauge.profiles.kinds.column_summary import Floats

# The rows of a group fall in the same cell of the histogram, or even have the very same value.
Sameness = Literal["same_cell", "same_value"]


def label_sameness(pairs: Pairs) -> list[dict[str, float]]:
    cells = pairs.histograms
    before, after = cells.reference, cells.current
    sums = (cells.sums(terms) for terms in (before * (before - 1), after * (after - 1), before * after))
    return [{"same_cell": size} for size in _correlations(pairs, *sums)]


def numeric_sameness(pairs: Pairs) -> list[dict[str, float]]:
    sides = [pair.numbers for pair in pairs.items]
    ties = {one: np.maximum(0.0, one.ties) for one in dict.fromkeys(chain(*sides))}
    within = {one: own.dot(own - 1) for one, own in ties.items()}

    def across(reference: NumericSummary, current: NumericSummary) -> Any:
        nearest = reference.values.searchsorted(current.values)
        same = reference.values.take(nearest, mode="clip") == current.values
        return (ties[reference].take(nearest, mode="clip") * same).dot(ties[current])

    sums = np.array([(within[before], within[after], across(before, after)) for before, after in sides]).T
    found = zip(label_sameness(pairs), _correlations(pairs, *sums), strict=True)
    return [readings | {"same_value": size} for readings, size in found]


def _correlations(pairs: Pairs, before: Floats, after: Floats, across: Floats) -> list[float]:
    """From the number of ordered pairs of rows that agree: within each side, and across the two.

    It is 0 on average for independent rows, and so is often a little negative.
    """
    counts = np.array([(pair.reference.count, pair.current.count) for pair in pairs.items], float).T
    usual, within = np.array([before, after]) / np.maximum(1, counts * (counts - 1))
    excess = usual + within - 2 * across / counts[0] / counts[1]
    return np.divide(excess, 1 - usual, out=np.zeros_like(excess), where=usual < 1).clip(max=1).tolist()  # type: ignore[no-any-return]
