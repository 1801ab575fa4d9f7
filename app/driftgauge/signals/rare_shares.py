"""Among few labels or values, a rare one whose share changes several times over, as that of fraud may."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from driftgauge.profiles.kinds.column_summary import Counts, Floats
from driftgauge.report import FindingKind
from driftgauge.signals.signal import Shares, Signal, unmoved

# Other signals see such a change to a larger share.
_RARE = 0.1
_FLOOR = math.log(3)
# Added to both shares, so that a change among the very rarest does not matter.
_TRIFLE = 0.001

InWords = Callable[[int, Shares], tuple[FindingKind, str]]


def rare_share_signals(columns: Sequence[tuple[Counts, Counts, InWords]]) -> list[Callable[[], Signal]]:
    """What makes each signal, from each side's count of every label and the words for a change to one of them."""
    if not columns:
        return []
    befores, afters, words = zip(*columns, strict=True)
    lengths = np.array(list(map(len, befores)))
    starts, counts = lengths.cumsum() - lengths, np.array([np.concatenate(befores), np.concatenate(afters)])
    totals = np.add.reduceat(counts, starts, axis=1).astype(np.int64)
    was, now = counts / totals.repeat(lengths, axis=1)
    sizes = np.abs(np.log((now + _TRIFLE) / (was + _TRIFLE))) * (np.maximum(was, now) <= _RARE)
    # Of those that matter, the one with most evidence: a larger ratio may rest on two rows.
    at = first_largest(np.where(sizes > _FLOOR, _FLOOR + np.abs(np.sqrt(now) - np.sqrt(was)), sizes), starts, lengths)
    found = zip(sizes[at].tolist(), (at - starts).tolist(), befores, afters, *totals.tolist(), words, strict=True)
    return [partial(_signal, *one) for one in found]


def first_largest(values: Floats, starts: Counts, lengths: Counts) -> Counts:
    """The place of the largest in each of some runs that lie end to end. None is empty."""
    largest = (values >= np.maximum.reduceat(values, starts).repeat(lengths)).nonzero()[0]
    return largest[largest.searchsorted(starts)]


def _signal(
    size: float, at: int, before: Counts, after: Counts, before_total: int, after_total: int, in_words: InWords
) -> Signal:
    if not size:
        return unmoved("rare_share")
    shares = Shares(before.item(at), before_total, after.item(at), after_total)
    return Signal(
        "rare_share",
        size,
        _FLOOR,
        lambda: shares.test() * len(before),
        lambda: in_words(at, shares),
        minor=True,
        sameness="same_cell",
        about=lambda: at,
    )
