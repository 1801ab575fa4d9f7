"""The ranks and moments of sorted numbers, and of several sets of them merged."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from driftgauge.profiles.kinds.column_summary import Counts, Floats, of_rows

# Where sorted cells' finite values start, and where their positive infinities and their NaNs do.
NOT_FINITE = np.array([np.finfo(float).min, np.inf, np.nan])


def first_of_each(ordered: np.ndarray) -> np.ndarray:
    """Along the last axis, whether each cell differs from the one before it; and then one more True."""
    is_first = np.empty((*ordered.shape[:-1], ordered.shape[-1] + 1), bool)
    is_first[..., 0] = is_first[..., -1] = True
    np.not_equal(ordered[..., 1:], ordered[..., :-1], out=is_first[..., 1:-1])
    return is_first


def distinct_with_ranks(ordered: Floats, is_first: np.ndarray) -> tuple[Floats, Counts]:
    """The distinct values (`ordered` itself, if it has no ties), and how many lie below each, then the count."""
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


def moments_of(ordered: Floats, spans: list[list[int]]) -> Iterator[tuple[float, float]]:
    """The mean and the squared deviations of each row's finite values. The other cells are overwritten."""
    centres, counts, size = [], [], ordered.shape[1]
    for index, (first, infinite, _) in enumerate(spans):
        count = infinite - first
        centres.append(_centre(ordered, index, first, count) if count else 0.0)
        counts.append(count or 1)
        if count < size:
            ordered[index, :first] = ordered[index, infinite:] = centres[-1]
    offsets = ordered - np.array(centres)[:, None] if any(centres) else ordered
    totals, squares = offsets.sum(axis=1), np.einsum("ij,ij->i", offsets, offsets)
    means = totals / counts
    return zip((means + centres).tolist(), np.abs(squares - totals * means).tolist(), strict=True)


def _centre(ordered: Floats, row: int, first: int, count: int) -> float:
    """Measured from its median, a constant has a variance of exactly 0, and a large offset costs no precision.

    Values that are near 0 for their spread need no such care, unless their sums could overflow.
    """
    median: float = ordered.item(row, first + count // 2)
    spread = ordered.item(row, first + 3 * count // 4) - ordered.item(row, first + count // 4)
    return median if abs(median) > min(10 * spread, 1e100) else 0.0


def merged_ranks(
    values: Sequence[Floats], bounds: Sequence[Sequence[Counts]], members: np.ndarray
) -> Iterator[tuple[Floats, list[Counts]]]:
    """For each row of `members`, the distinct `values` of its parts, and the sum of each kind of their `bounds`.

    The values are put in order once, however many groups there are.
    """
    joined = np.concatenate(values)
    # The stable sort merges sorted runs, which is the quicker way only for a few of them.
    order = joined.argsort(kind="stable" if len(values) <= 4 else None)
    joined, steps = joined.take(order), [_steps(kind, order) for kind in bounds]
    owners = None if members.all() else _narrow(np.arange(len(values))).repeat(list(map(len, values))).take(order)
    del order
    for member in members:
        kept = None if owners is None else member.take(owners).nonzero()[0]
        ordered = of_rows(joined, kept)
        distinct, starts = distinct_with_ranks(ordered, first_of_each(ordered))
        yield distinct, [starts if own is None else totals_of(of_rows(own, kept)).take(starts) for own in steps]


def _steps(ranks: Sequence[Counts], order: Counts) -> Counts | None:
    """How many rows each value stands for, or None if it is always one."""
    steps = np.concatenate([own[1:] for own in ranks]) - np.concatenate([own[:-1] for own in ranks])
    return _narrow(steps).take(order) if np.count_nonzero(steps != 1) else None


def _narrow(counts: Counts) -> Counts:
    """Every column holds these until its last group is merged."""
    return counts.astype(np.min_scalar_type(counts.max()))


def totals_of(steps: Counts) -> Counts:
    """The running totals, from 0."""
    totals = np.zeros(len(steps) + 1, np.int64)
    np.add.accumulate(steps, dtype=np.int64, out=totals[1:])
    return totals


@np.errstate(all="ignore")
def merged_moments(counts: Counts, means: Floats, squares: Floats) -> Iterator[tuple[float, float]]:
    """For each row of `counts`, which has 0 for the parts that it leaves out (Chan, Golub and LeVeque, 1983)."""
    filled, totals = counts > 0, counts.sum(axis=1)
    origins = np.where(totals, means[filled.argmax(axis=1)], 0)
    offsets = np.where(filled, means - origins[:, None], 0)
    shifts = (counts * offsets).sum(axis=1) / np.maximum(1, totals)
    deviations = np.where(filled, squares + counts * (offsets - shifts[:, None]) ** 2, 0)
    return zip((origins + shifts).tolist(), deviations.sum(axis=1).tolist(), strict=True)
