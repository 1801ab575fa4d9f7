"""Values replaced by the standard normal quantiles of their mid-ranks. The arrays have a row for each column."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from driftgauge.profiles.kinds.column_summary import Counts, Floats
from driftgauge.profiles.model.model_summary import MODEL_SAMPLED_ROWS

_PLACE_BITS = 2 ** (MODEL_SAMPLED_ROWS - 1).bit_length() - 1


def normal_scores(columns: Floats) -> tuple[np.ndarray, np.ndarray | None]:
    """Centred scores, 0 where a value is missing; and, if any is, where none is. `columns` is used up."""
    (height, width), present = columns.shape, ~np.isnan(columns)
    complete, table = present.all(), _quantiles(columns.shape[1])
    counts = np.full(height, width) if complete else np.maximum(1, present.sum(axis=1))
    # Twice a mid-rank, stretched as if nothing were missing, is a score's place in the table.
    stretches = width / counts
    if complete:
        ordered = table[None, 1::2].repeat(height, axis=0)
    else:
        np.putmask(columns, ~present, np.finfo(float).max)
        ordered = table.take((np.arange(1, 2 * width, 2) * stretches[:, None]).astype(np.intp), mode="clip")
    order, repeats = _order_and_repeats(columns)
    firsts, lasts = (repeats[1:] != repeats[:-1]).nonzero()[0].reshape(-1, 2).T
    owners = firsts // width
    doubled = (firsts + lasts + 1 - 2 * width * owners) * stretches.take(owners)
    tied = table.take(doubled.astype(np.intp), mode="clip")
    ordered.ravel()[repeats[1:] | repeats[:-1]] = tied.repeat(lasts - firsts + 1)
    scores = np.empty_like(ordered)
    scores.ravel()[order.ravel()] = ordered.ravel()
    if not complete:
        scores *= present
    scores -= (scores.sum(axis=1) / counts).astype(np.float32)[:, None]
    return (scores, None) if complete else (scores * present, present)


def _order_and_repeats(columns: Floats) -> tuple[Counts, np.ndarray]:
    """For the sorted cells of all columns, end to end: where each came from, and whether it equals the one before.

    A cell's place takes over the last bits of its value, since `sort` is five times as fast as `argsort`. Values that
    agree to eleven digits therefore count as equal.
    """
    width, bits = columns.shape[1], columns.view(np.int64)
    bits &= ~_PLACE_BITS
    bits |= np.arange(width)
    columns.sort()
    places = bits.astype(np.int16) & _PLACE_BITS
    bits &= ~_PLACE_BITS
    repeats = np.zeros(columns.size + 1, dtype=bool)
    np.equal(columns.ravel()[1:], columns.ravel()[:-1], out=repeats[1:-1])
    repeats[::width] = False
    return np.add(places, np.arange(0, columns.size, width)[:, None], out=bits), repeats


@lru_cache(maxsize=8)
def _quantiles(count: int) -> np.ndarray:
    lower = ndtri(np.arange(1, count) / (2 * count))
    return np.concatenate([[0], lower, [0], -lower[::-1]], dtype=np.float32)
