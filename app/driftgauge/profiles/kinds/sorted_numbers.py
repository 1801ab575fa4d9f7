"""What is read off a column's numbers once they are in order."""

from functools import lru_cache

import numpy as np

from driftgauge.profiles.kinds.column_summary import Counts, Floats

# Where sorted cells' finite values start, and where their positive infinities and their NaNs do.
NOT_FINITE = np.array([np.finfo(float).min, np.inf, np.nan])


def distinct_with_ranks(ordered: Floats) -> tuple[Floats, Counts]:
    """The distinct values (`ordered` itself, if it has no ties), and how many lie below each, then the count."""
    is_first = np.empty(len(ordered) + 1, bool)
    is_first[0] = is_first[-1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:-1])
    if np.count_nonzero(is_first) > len(ordered):
        return ordered, _ranks_without_ties(len(ordered))
    ranks = is_first.nonzero()[0]
    return ordered.take(ranks[:-1]), ranks


@lru_cache(maxsize=4)
def _ranks_without_ties(count: int) -> Counts:
    """Shared between columns, which halves the memory of a table of continuous values."""
    ranks = np.arange(count + 1)
    ranks.flags.writeable = False
    return ranks


def moments_of(ordered: Floats) -> tuple[float, float]:
    """The mean and the squared deviations.

    Measured from its median, a constant has a variance of exactly 0, and a large offset costs no precision. Values
    that are near 0 for their spread need no such care, unless their sums could overflow.
    """
    count = len(ordered)
    if not count:
        return 0.0, 0.0
    median, spread = ordered.item(count // 2), ordered.item(3 * count // 4) - ordered.item(count // 4)
    centre = median if abs(median) > min(10 * spread, 1e100) else 0.0
    offsets = ordered - centre if centre else ordered
    # Not `dot`, whose threads would compete with those of the other columns.
    total, squares = float(np.add.reduce(offsets)), float(np.einsum("i,i", offsets, offsets))
    return total / count + centre, abs(squares - total * (total / count))
