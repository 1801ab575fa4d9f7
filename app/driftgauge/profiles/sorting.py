"""From cells to numeric summaries. Columns are worked on together, since each call of numpy has a fixed cost."""

from functools import lru_cache

import numpy as np

from driftgauge.profiles.kinds.numeric import Counts, Floats, NumericSummary

# Where a sorted column's finite values start, and where its positive infinities and its NaNs do.
_NOT_FINITE = np.array([np.finfo(float).min, np.inf, np.nan])
# Too short for the BLAS to start threads of its own, or for rounding to add up.
_PIECE = 4096


def summarise_numbers(cells: Floats, pick: Counts | None = None) -> list[NumericSummary]:
    """A summary of each row of `cells`, which is used up. `pick` gives the places of the sample."""
    samples = cells[:, :0] if pick is None else cells.take(pick, axis=1)
    samples[np.isinf(samples)] = np.nan
    cells.sort()
    width = cells.shape[1]
    is_first = np.empty((len(cells), width + 1), dtype=bool)
    is_first[:, 0] = is_first[:, -1] = True
    np.not_equal(cells[:, 1:], cells[:, :-1], out=is_first[:, 1:-1])
    spans = [row.searchsorted(_NOT_FINITE).tolist() for row in cells]
    summaries = []
    for row, flags, sample, span, moments in zip(cells, is_first, samples, spans, _moments(cells, spans), strict=True):
        first, infinite, missing = span
        values, flags = row[first:infinite], flags[first : infinite + 1]
        infinities = missing - len(values)
        if np.count_nonzero(flags) == len(flags):
            ranks = _ranks_without_ties(len(values))
        else:
            ranks = flags.nonzero()[0]
            values = values.take(ranks[:-1])
        summaries.append(NumericSummary(values, ranks, ranks, *moments, width - missing, infinities, sample=sample))
    return summaries


@lru_cache(maxsize=4)
def _ranks_without_ties(count: int) -> Counts:
    """Shared between columns, which halves the memory of a table of continuous values."""
    ranks = np.arange(count + 1)
    ranks.flags.writeable = False
    return ranks


def _moments(ordered: Floats, spans: list[list[int]]) -> list[tuple[float, float]]:
    """The mean and the squared deviations of each row's finite values. The other cells are overwritten."""
    centres, counts, width = [], [], ordered.shape[1]
    for index, (first, infinite, _) in enumerate(spans):
        count = infinite - first
        centres.append(_centre(ordered, index, first, count) if count else 0.0)
        counts.append(count or 1)
        if count < width:
            ordered[index, :first] = ordered[index, infinite:] = centres[-1]
    with np.errstate(all="ignore"):
        offsets = ordered - np.array(centres)[:, None] if any(centres) else ordered
        rest = offsets[:, : width % _PIECE]
        pieces = offsets[:, width % _PIECE :].reshape(len(offsets), width // _PIECE, _PIECE)
        totals, squares = offsets.sum(axis=1), np.vecdot(pieces, pieces).sum(axis=1) + np.vecdot(rest, rest)
        means = totals / counts
        return list(zip((means + centres).tolist(), np.abs(squares - totals * means).tolist(), strict=True))


def _centre(ordered: Floats, row: int, first: int, count: int) -> float:
    """Measured from its median, a constant has a variance of exactly 0, and a large offset costs no precision.

    Values that are near 0 for their spread need no such care, unless their sums could overflow.
    """
    median: float = ordered.item(row, first + count // 2)
    spread = ordered.item(row, first + 3 * count // 4) - ordered.item(row, first + count // 4)
    return median if abs(median) > min(10 * spread, 1e100) else 0.0
