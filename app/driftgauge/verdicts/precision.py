"""Storage precision is not drift: 0.1 stored as a float32 is still 0.1."""

from dataclasses import replace

import numpy as np

from driftgauge.profiles import NumericSummary

_FLOAT32_STEP = 2.0**-23
_NOTICEABLE_SHARE = 0.002
# A value can come as a float64, as a float32 and as a float32's text. More spellings than that are a real spread.
_MOST_SPELLINGS = 3


def aligned(reference: NumericSummary, current: NumericSummary) -> tuple[NumericSummary, NumericSummary]:
    """Both sides, with values that differ from a repeated one only by rounding made equal to it.

    Only repeated values matter, since a whole block of rows then falls on one side of an edge or the other.
    """
    repeated = [side.heavy_values(_NOTICEABLE_SHARE) for side in (reference, current) if len(side.values) < side.count]
    anchors = np.unique(np.concatenate(repeated)) if repeated else np.empty(0)
    if not len(anchors):
        return reference, current
    span = max(side.values[-1] / 2 - side.values[0] / 2 for side in (reference, current))
    reach = np.abs(anchors) * _FLOAT32_STEP
    bounds = [
        (side.values.searchsorted(anchors - reach), side.values.searchsorted(anchors + reach, "right"))
        for side in (reference, current)
    ]
    found = [stop - start for start, stop in bounds]
    exact = [side.at_most(anchors) > side.below(anchors) for side in (reference, current)]
    misspelt = (found[0] > exact[0]) | (found[1] > exact[1])
    # Where a float32's step is no longer small beside the data, as with epoch times, the difference is real.
    chosen = misspelt & (np.maximum(*found) <= _MOST_SPELLINGS) & (reach < max(0.01, span / 500))
    # Two spellings of one value are both anchors. The first serves for both.
    anchors, reach = anchors[chosen], reach[chosen]
    first = np.diff(anchors, prepend=-np.inf) > 2 * reach
    if not first.any():
        return reference, current
    return _snapped(reference, anchors[first], reach[first]), _snapped(current, anchors[first], reach[first])


def _snapped(column: NumericSummary, anchors: np.ndarray, reach: np.ndarray) -> NumericSummary:
    nearest = np.maximum(0, (anchors - reach).searchsorted(column.values, "right") - 1)
    values = np.where(np.abs(column.values - anchors[nearest]) <= reach[nearest], anchors[nearest], column.values)
    kept = np.flatnonzero(np.append(True, np.append(values[1:] != values[:-1], True)))
    low = column.low[kept]
    snapped = replace(column, values=values[kept[:-1]], low=low, high=low if column.complete else column.high[kept])
    return replace(snapped, mean=float(values[0]), squared_deviations=0.0) if len(snapped.values) == 1 else snapped
