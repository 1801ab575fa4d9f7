"""Where numbers are cut into cells. The arrays have a row for each column, sorted, with NaN last."""

import math
from itertools import pairwise

import numpy as np

from driftgauge.profiles.hashed_labels import FEWEST_ROWS
from driftgauge.profiles.kinds.column_summary import Counts, Floats

# Narrow at the ends, where a fault sends values that the reference seldom has.
_EDGE_SHARES = np.array([0.005, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 0.995])


def cell_edges(was: Floats, now: Floats) -> list[list[float]]:
    """Quantiles of the reference, and a cell for the value that most rows have become stuck at."""
    before, after = (np.array([column.searchsorted(np.nan) for column in side]) for side in (was, now))
    quantiles = _quantiles(was, before)
    if not before.all():
        quantiles = np.where(before[:, None], quantiles, _quantiles(now, after))
    edges = quantiles.tolist()
    for column, stuck in _stuck_values(was, before, now, after).items():
        edges[column] += math.nextafter(stuck, -math.inf), stuck
    return [[0.0] if math.isnan(own[0]) else sorted(set(own)) for own in edges]


def rows_in_cells(ordered: Floats, edges: Floats) -> Counts:
    """The nulls of each column, and then its rows up to each of its `edges` and over the last."""
    ends = np.full((len(edges), edges.shape[1] + 1), np.inf)
    ends[:, :-1] = edges
    below = np.array([column.searchsorted(own, "right") for column, own in zip(ordered, ends, strict=True)])
    return np.concatenate([ordered.shape[1] - below[:, -1:], below[:, :1], below[:, 1:] - below[:, :-1]], axis=1)


def surged(before: Counts, before_rows: Counts | int, after: Counts, after_rows: Counts | int) -> np.ndarray:
    """Whether a count has grown by more than chance would grow any of many."""
    expected = before * after_rows / before_rows
    noise = np.sqrt(expected * (1 + after_rows / before_rows))
    return after - expected >= np.maximum(FEWEST_ROWS, 3 * noise)  # type: ignore[no-any-return]


def _quantiles(ordered: Floats, filled: Counts) -> Floats:
    quantiles = ordered[np.arange(len(ordered))[:, None], (_EDGE_SHARES * filled[:, None]).astype(int)]
    quantiles[:, 0] = np.nextafter(quantiles[:, 0], -np.inf)
    return quantiles  # type: ignore[no-any-return]


def _stuck_values(was: Floats, before: Counts, now: Floats, after: Counts) -> dict[int, float]:
    """For each column in which some values have surged, the one that gained most."""
    # Whatever enough rows hold is at two of these marks in a row. The first such pair stands for it.
    marks = now[:, :: FEWEST_ROWS // 2]
    held = (marks[:, :-1] == marks[:, 1:]) & (before > 0)[:, None]
    held[:, 1:] &= ~held[:, :-1]
    columns, values = held.nonzero()[0], marks[:, :-1][held]
    spans = np.stack([values, np.nextafter(values, np.inf)], axis=1)
    found = np.empty((2, *spans.shape), np.int64)
    for column, (start, end) in enumerate(pairwise([0, *held.sum(axis=1).cumsum().tolist()])):
        if start < end:
            found[0, start:end] = was[column].searchsorted(spans[start:end])
            found[1, start:end] = now[column].searchsorted(spans[start:end])
    (then, count), before, after = found[..., 1] - found[..., 0], before[columns], after[columns]
    gains, places = count - then * after / before, np.flatnonzero(surged(then, before, count, after))
    # The last for each column is kept: the largest gain, and of equal ones the lowest value.
    places = places[np.argsort(-gains[places], kind="stable")[::-1]]
    return dict(zip(columns[places].tolist(), values[places].tolist(), strict=True))
