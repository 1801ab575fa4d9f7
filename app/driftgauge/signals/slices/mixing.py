"""Whether a column moved only because the mix of another did."""

from collections.abc import Collection
from itertools import compress

import numpy as np

from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.report import Mix
from driftgauge.signals.signal import Shares
from driftgauge.signals.slices.changes import Change, tally
from driftgauge.signals.slices.coding import CELLS, Coded
from driftgauge.signals.slices.conditions import column_in_words
from driftgauge.signals.slices.paired_rows import PairedRows

# A smaller excess is too little to explain: noise gives it once in a thousand times.
_CLEAR = 25.0
# The most of the change, as a share of its excess, that the other column's mix may leave unexplained.
_MOST_LEFT = 0.1
# The most of the current rows that may lie in cells of which the reference knows nothing.
_MOST_UNKNOWN = 0.02
# A number with less than this many times the excess may be the same thing measured twice, and no cause.
_NO_TWIN = 1.5


def find_mix(paired: PairedRows, target: Coded, barred: Collection[str], usual_shift: float) -> Mix | None:
    """The reference is reweighted to each other column's current mix (direct standardisation), and compared again."""
    change = Change.of(target.totals)
    if change.excess < _CLEAR or not paired.cutting:
        return None
    before, after = paired.cell_rows.astype(np.float32)

    def by_column(cells: Floats) -> Floats:
        return np.add.reduceat(cells, paired.starts[:-1], axis=-1)

    # An effect changes no more than its cause, so two columns never explain each other.
    own = paired.own_excess
    margins = [np.inf if name in barred else _NO_TWIN if name in paired.numbers else 1 for name in paired.cutting]
    fits = own > change.excess * margins
    fits &= by_column(after * (before == 0)) <= _MOST_UNKNOWN * paired.rows[1]
    if not fits.any():
        return None
    counts = paired.count(target.outcomes, fits)
    weights = after / np.maximum(1, before)
    expected = by_column(counts[:, 0] * weights)
    # Uneven weights make the reference worth fewer rows (Kish, 1965).
    worth = by_column(after) / np.maximum(1e-9, by_column(before * weights**2))
    left = Change.of(np.stack([expected * worth, by_column(counts[:, 1] * (before > 0))], axis=1))
    fits &= (left.shift <= usual_shift) & (left.shift**2 <= _MOST_LEFT * change.shift**2)
    if not fits.any():
        return None
    _, name = max(compress(zip(own.tolist(), paired.cutting, strict=True), fits))
    message = (
        f"Only because the mix of {column_in_words(name)} changed: {_in_words(paired, target, paired.cutting[name])}"
    )
    return Mix(column=name, message=message)


def _in_words(paired: PairedRows, target: Coded, other: Coded) -> str:
    """Of the other column's cells, the one whose change of share did most to move the target."""
    counts = tally(target.outcomes, paired.sides, other.outcomes, CELLS)
    rows = counts.sum(axis=0)
    before, after = ((counts.sum(axis=2) + 0.5) / paired.rows).T
    # How far each cell's rows lean towards the current side, by their values of the target alone.
    leaning = np.log(after / before) @ counts.sum(axis=1) / np.maximum(1, rows.sum(axis=0))
    cell = int((leaning * (rows[1] / paired.rows[1] - rows[0] / paired.rows[0])).argmax())
    shares = Shares(rows.item(0, cell), paired.rows[0], rows.item(1, cell), paired.rows[1])
    return f"the share of {other.in_words(cell)} {shares}"
