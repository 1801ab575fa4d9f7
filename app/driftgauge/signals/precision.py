"""Storage precision is not drift: 0.1 stored as a float32 is still 0.1."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import numpy as np

from driftgauge.profiles import NumericSummary

_FLOAT32_STEP = 2.0**-23
_MOST_STEPS = 0.5 / _FLOAT32_STEP
_NOTICEABLE_SHARE = 0.002
# A value can come as a float64, as a float32 and as a float32's text. More spellings than that are a real spread.
_MOST_SPELLINGS = 3
_NEGLIGIBLE = 1e-5
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
Sides = tuple[NumericSummary, NumericSummary]


def aligned(columns: Iterable[Sides]) -> list[Sides]:
    """Both sides of each column, with values that differ from a repeated one only by rounding made equal to it.

    Only repeated values matter, since a whole block of rows then falls on one side of an edge or the other.
    """
    is_round = cache(_is_round)
    return [
        sides if not any(map(_repeats, sides)) or all(map(is_round, sides)) else _aligned(*sides) for sides in columns
    ]


def _repeats(column: NumericSummary) -> bool:
    return len(column.values) < column.count


def _is_round(column: NumericSummary) -> bool:
    """Whether its values have so few digits that no two such values differ by rounding alone."""
    values = column.values
    largest = max(-values.item(0), values.item(-1), 1e-9)
    if largest > _MOST_STEPS:
        return False
    scale = 10.0 ** int(math.log10(_MOST_STEPS / largest))
    # One value usually shows that the rest need not be looked at.
    if round((middle := values.item(len(values) // 2)) * scale) / scale != middle:
        return False
    return not np.count_nonzero(np.rint(values * scale) / scale != values)


def _aligned(reference: NumericSummary, current: NumericSummary) -> Sides:
    repeated = reference.heavy_values(_NOTICEABLE_SHARE), current.heavy_values(_NOTICEABLE_SHARE)
    if not (len(repeated[0]) or len(repeated[1])):
        return reference, current
    anchors = np.concatenate(repeated)
    reach = np.abs(anchors) * _FLOAT32_STEP
    lowest, highest = anchors - reach, anchors + reach
    found, misspelt = [], np.zeros(len(anchors), dtype=bool)
    for side in (reference, current):
        first = side.values.searchsorted(lowest)
        found.append(side.values.searchsorted(highest, "right") - first)
        misspelt |= found[-1] > (side.values.take(first, mode="clip") == anchors)
    if not np.count_nonzero(misspelt):
        return reference, current
    # Where a float32's step is no longer small beside the data, as with epoch times, the difference is real.
    span = max(side.values[-1] / 2 - side.values[0] / 2 for side in (reference, current))
    few = np.maximum(*found) <= _MOST_SPELLINGS
    # Where values crowd, as probabilities do towards 1, one float32 stands for a great many float64s.
    crowded = (~few & (np.minimum(*found) <= _MOST_SPELLINGS + 1) & (reach < span * _NEGLIGIBLE)).any()
    if crowded and max(np.abs(side.values[[0, -1]]).max() for side in (reference, current)) < _LARGEST_FLOAT32:
        return _as_float32(reference), _as_float32(current)
    anchors = np.unique(anchors[misspelt & few & (reach < max(0.01, span / 500))])
    # Two spellings of one value are both anchors. The first serves for both.
    anchors = anchors[np.diff(anchors, prepend=-np.inf) > 2 * np.abs(anchors) * _FLOAT32_STEP]
    return (_snapped(reference, anchors), _snapped(current, anchors)) if len(anchors) else (reference, current)


def _as_float32(column: NumericSummary) -> NumericSummary:
    return _with_values(column, column.values.astype(np.float32).astype(float))


def _snapped(column: NumericSummary, anchors: np.ndarray) -> NumericSummary:
    reach = np.abs(anchors) * _FLOAT32_STEP
    nearest = np.maximum(0, (anchors - reach).searchsorted(column.values, "right") - 1)
    values = np.where(np.abs(column.values - anchors[nearest]) <= reach[nearest], anchors[nearest], column.values)
    return _with_values(column, values)


def _with_values(column: NumericSummary, values: np.ndarray) -> NumericSummary:
    """Neighbours that have become equal are joined."""
    kept = np.flatnonzero(np.append(True, np.append(values[1:] != values[:-1], True)))
    low = column.low[kept]
    snapped = replace(column, values=values[kept[:-1]], low=low, high=low if column.complete else column.high[kept])
    return replace(snapped, mean=float(values[0]), squared_deviations=0.0) if len(snapped.values) == 1 else snapped
