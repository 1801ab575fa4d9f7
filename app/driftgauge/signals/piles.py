"""Rows that pile up on one value, as when a column is stuck or clipped."""

from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from driftgauge.profiles import NumericSummary, Summary
from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.report import FindingKind
from driftgauge.signals.signal import Shares, Signal, unmoved
from driftgauge.wording import number, percent

_STUCK_FLOOR = 0.05
_STUCK_CANDIDATES = 30
# The chance that two rows are equal, in a column that has ten values.
_COARSE = 0.1
# A pile is compared with this many values on each side of it.
_NEIGHBOURS = 2
# Added to two counts, so that a row or two make no ratio.
_CHANCE_ROWS = 2
# Rows of one kind are this many standard deviations from the mean of some column, and so far out this seldom by chance.
_APART, _BY_CHANCE = 0.7, 0.02


def may_be_piled(before: Floats, after: Floats) -> np.ndarray:
    """For each row of shares of cells, whether one is worth a closer look. A common value has a cell to itself."""
    return ((after > 0.99 / _STUCK_CANDIDATES) & _leapt(before, after)).any(axis=1)  # type: ignore[no-any-return]


def _leapt(before: Floats, after: Floats) -> np.ndarray:
    """An already common value that gets commoner is a shift of shares, and not stuck."""
    return after >= np.minimum(2 * before, 1)


def stuck_value(reference: NumericSummary, current: NumericSummary, grid: Floats) -> Signal:
    """The value whose share grew the most, beyond what the values next to it explain."""
    ties = current.ties
    places = (ties >= max(2, current.count / _STUCK_CANDIDATES)).nonzero()[0]
    values = current.values[places]
    before = reference.most_between(values, values)
    leapt = _leapt(before / reference.count, ties[places] / current.count)
    piles = [
        _Pile(reference, current, place, Shares(count, reference.count, ties.item(place), current.count))
        for place, count in zip(places[leapt].tolist(), before[leapt].tolist(), strict=True)
    ]
    if not piles:
        return unmoved("stuck")
    size, pile = max(((one.excess(), one) for one in piles), key=itemgetter(0))
    # Where two rows are often equal anyway, as in a rating, it takes more to call a value stuck.
    coarseness = int(np.count_nonzero(grid[:, None] == grid) - len(grid)) / len(grid) ** 2
    # Two windows may well pile up on the same one of a few values, or on a column's own bound, such as a speed of 0.
    recurs = coarseness > _COARSE or pile.value in (reference.values.item(0), reference.values.item(-1))
    return Signal(
        "stuck",
        size,
        min(0.5, _STUCK_FLOOR + coarseness),
        lambda: pile.shares.test() * _STUCK_CANDIDATES,
        pile.words,
        sameness="same_cell" if recurs else "same_value",
        about=lambda: pile.value,
    )


def are_of_one_kind(table: Summary, name: str, value: object) -> bool:
    """Whether the sampled rows that hold `value` differ from the rest in the other numeric columns.

    The guests who pay one company's rate do, and rows that a fault has hit seldom do.
    """
    sample = table.sample_of([name, *(other for other in table.of_kind(NumericSummary) if other != name)])
    inside, others = sample[:, 0] == value, np.ma.masked_invalid(sample[:, 1:])
    piled, rows = others[inside].count(axis=0), others.count(axis=0)
    # In standard deviations. A column that is constant, or has no value in the pile, is masked.
    others = others - others.min(axis=0)  # Or rounding would give a constant a spread.
    gaps = abs(others[inside].mean(axis=0) - others.mean(axis=0)) / others.std(axis=0, ddof=1)
    squares = (gaps**2 * piled * rows / (rows - piled)).compressed()
    return bool(len(squares) and gaps.max() > _APART and chdtrc(len(squares), squares.sum()) < _BY_CHANCE)


class _Pile(NamedTuple):
    """The rows that hold the value at one `place` among the current side's."""

    reference: NumericSummary
    current: NumericSummary
    place: int
    shares: Shares

    @property
    def value(self) -> float:
        return self.current.values.item(self.place)

    def excess(self) -> float:
        """The share by which it stands above its neighbours. A steady day fills those too, and a fault does not."""
        if self._cut_off():
            return self.shares.gain
        tallest = max(_neighbours(self.current, self.value), default=0) / self.current.count
        # A value that always stood out, such as a round price, may go on doing so.
        usual = sum(_neighbours(self.reference, self.value)) / (2 * _NEIGHBOURS)
        standing = max(1.0, (self.shares.before_count + _CHANCE_ROWS) / (usual + _CHANCE_ROWS))
        return max(0.0, self.shares.after - max(self.shares.before, tallest * standing))

    def _cut_off(self) -> tuple[str, float] | None:
        """If it looks clipped: the side on which nothing is left, and the share that the reference has there."""
        reference, shares = self.reference, self.shares
        if self.place == len(self.current.values) - 1:
            side, lost = "above", 1 - reference.at_most(self.value) / reference.count
        elif self.place == 0:
            side, lost = "below", reference.below(self.value) / reference.count
        else:
            return None
        # Clipping moves a tail onto the last value, so that value gains about what the tail held.
        return (side, lost) if shares.after < 1 and 0.4 * shares.gain <= lost <= 2.5 * shares.gain else None

    def words(self) -> tuple[FindingKind, str]:
        now = f"{percent(self.shares.after)} of rows are now exactly {number(self.value, 7)}"
        if cut := self._cut_off():
            return "clipping", f"Values look clipped: {now} and none is {cut[0]} it, where {percent(cut[1])} were"
        return "stuck", f"{now}, up from {percent(self.shares.before)}"


def _neighbours(column: NumericSummary, value: float) -> list[int]:
    """How many rows hold each of the nearest other values."""
    place = int(column.values.searchsorted(value))
    near = range(max(0, place - _NEIGHBOURS), min(len(column.values), place + _NEIGHBOURS + 1))
    ties = (column.low.item(at + 1) - column.high.item(at) for at in near if column.values.item(at) != value)
    return [max(0, count) for count in ties]
