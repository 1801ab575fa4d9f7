"""Rows that pile up on one value, as when a column is stuck or clipped."""

import numpy as np

from driftgauge.profiles import NumericSummary
from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.report import FindingKind
from driftgauge.signals.signal import Shares, Signal, unmoved
from driftgauge.wording import number, percent

_STUCK_FLOOR = 0.05
_STUCK_CANDIDATES = 30


def may_be_piled(before: Floats, after: Floats) -> np.ndarray:
    """For each row of shares of cells, whether one is worth a closer look. A common value has a cell to itself."""
    return ((after > 0.99 / _STUCK_CANDIDATES) & _leapt(before, after)).any(axis=1)  # type: ignore[no-any-return]


def _leapt(before: Floats, after: Floats) -> np.ndarray:
    """An already common value that gets commoner is a shift of shares, and not stuck."""
    return after >= np.minimum(2 * before, 1)


def stuck_value(reference: NumericSummary, current: NumericSummary, grid: Floats) -> Signal:
    """The value whose share grew the most, beyond what the growth of the values around it explains."""
    values = current.heavy_values(1 / _STUCK_CANDIDATES)
    before = reference.most_between(values, values) / reference.count
    after = current.fewest_between(values, values) / current.count
    leapt = _leapt(before, after)
    if not np.count_nonzero(leapt):
        return unmoved("stuck")
    below, up_to = reference.below(values) / reference.count, reference.at_most(values) / reference.count
    for tail in (below > 0.99, up_to < 0.01):
        # Several values that fill a tail together are where the column has moved to.
        leapt &= ~tail | (np.count_nonzero(leapt & tail) < 3)
    low = np.minimum(reference.quantiles(below - 0.05), values)
    high = np.maximum(reference.quantiles(up_to + 0.05), values)
    around = [(side.at_most(high) - side.below(low)) / side.count for side in (reference, current)]
    growth = np.maximum(1, (around[1] - after) / np.maximum(around[0] - before, 0.01))
    excess = np.where(leapt, after - before * growth, 0)
    best = int(excess.argmax())
    value = float(values[best])
    shares = Shares(before[best] * reference.count, reference.count, after[best] * current.count, current.count)

    def words() -> tuple[FindingKind, str]:
        now = f"{percent(shares.after)} of rows are now exactly {number(value, 7)}"
        for end, side, lost in ((-1, "above", 1 - up_to[best]), (0, "below", below[best])):
            # Clipping moves a tail onto the last value, so that value gains about what the tail held.
            if value == current.values[end] and shares.after < 1 and 0.4 * shares.gain <= lost <= 2.5 * shares.gain:
                return "clipping", f"Values look clipped: {now} and none is {side} it, where {percent(lost)} were"
        return "stuck", f"{now}, up from {percent(shares.before)}"

    # Where two rows are often equal anyway, as in a rating, it takes more to call a value stuck.
    coarseness = int(np.count_nonzero(grid[:, None] == grid) - len(grid)) / len(grid) ** 2
    size, floor = max(0.0, float(excess[best])), min(0.5, _STUCK_FLOOR + coarseness)
    return Signal(
        "stuck",
        size,
        floor,
        lambda: shares.test() * _STUCK_CANDIDATES,
        words,
        sameness="same_value",
        about=lambda: value,
    )
