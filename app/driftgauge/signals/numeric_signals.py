"""Signals about the values of a numeric column."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftgauge.estimators.cells import just_below, numeric_cells
from driftgauge.estimators.pair import NumericPair, Tuning
from driftgauge.profiles import NumericSummary
from driftgauge.profiles.hashed_labels import FEWEST_QUOTED
from driftgauge.profiles.kinds.column_summary import Counts, Floats
from driftgauge.report import FindingKind
from driftgauge.signals.landmarks import MIDDLE, Landmarks, usual_step
from driftgauge.signals.noise import score_test, share_test
from driftgauge.signals.piles import may_be_piled, stuck_value
from driftgauge.signals.precision import Sides, aligned
from driftgauge.signals.rare_shares import InWords, rare_share_signals
from driftgauge.signals.signal import Shares, Signal, unmoved
from driftgauge.wording import number, numbers, percent

# Each floor is about the change that scores 0.1 with js.
_SHIFT_FLOOR = 0.07
_SPREAD_FLOOR = math.log(1.25)
_FAR_FLOOR = 0.01
_SIGN_FLOOR = 0.002
_OFF_GRID_FLOOR = 0.5
# Flags and class codes take no more values than this.
_FEW_VALUES = 5
# The mean rank starts at one half, so it can move no further than this.
_LARGEST_SHIFT = 0.5
_BULK = np.array([0.05, 0.95])
# Past this ratio a spread has simply collapsed or exploded.
_WIDEST_RATIO = 1e6
# Rows that come in groups do not make a spread this many times wider or narrower.
_SPREAD_BEYOND_GROUPS = math.log(30)
WILD_RANGES = 10.0


def numeric_pairs(columns: Sequence[Sides], tuning: Tuning) -> list[NumericPair]:
    columns = aligned(columns)
    found = zip(columns, numeric_cells(columns, tuning.bins, tuning.binning), strict=True)
    return [NumericPair(reference, current, cells, tuning) for (reference, current), cells in found]


def numeric_signals(pairs: Sequence[NumericPair]) -> Iterator[Callable[[], list[Signal]]]:
    """For each column, what makes its signals. The arrays here have a row for each column."""
    columns = [pair.numbers for pair in pairs]
    prepared = {reference: Landmarks(reference) for reference in dict.fromkeys(pair.reference for pair in pairs)}
    landmarks = [prepared[reference] for reference, _ in columns]
    before, after = np.array([one.grid for one in landmarks]), np.array([side.grid for _, side in columns])
    ends = np.full((len(columns), 2), [-np.inf, np.inf])
    edges = np.hstack([before, after, just_below(before), just_below(after), ends])
    edges.sort()
    found = [side.at_most(row) for sides, row in zip(columns, edges, strict=True) for side in sides]
    ranks = np.concatenate(found, dtype=float).reshape(len(columns), 2, -1)
    counts = ranks[:, :, 1:] - ranks[:, :, :-1]
    below = (ranks[:, 0, 1:] + ranks[:, 0, :-1]) / 2
    lifts = np.einsum("ij,ij->i", below, counts[:, 1]) / ranks[:, 0, -1] / ranks[:, 1, -1] - 0.5
    # A value that might be stuck is on the grid, and so has a cell to itself.
    was, now = (counts / ranks[:, :, -1:]).transpose(1, 0, 2)
    piled = may_be_piled(was, now)
    figures, rare = zip(lifts.tolist(), _spread_ratios(before, after).tolist(), strict=True), _rare_values(columns)
    for at, (lift, ratio) in enumerate(figures):
        yield _Change(*columns[at], landmarks[at], counts[at], lift, ratio, piled[at], rare.get(at)).signals


@dataclass
class _Change:
    """One column, with each side's counts in the cells that the quantiles of both mark off."""

    reference: NumericSummary
    current: NumericSummary
    marks: Landmarks
    counts: Floats
    lift: float
    ratio: float
    piled: bool
    rare_value: Callable[[], Signal] | None

    def signals(self) -> list[Signal]:
        reference, current, marks = self.reference, self.current, self.marks
        shift, spread, error = abs(self.lift), abs(math.log(self.ratio)), marks.error + current.error
        far = self._far().gain if marks.low > current.values.item(0) or marks.high < current.values.item(-1) else 0.0
        signals = [
            Signal(
                "shift",
                shift,
                _SHIFT_FLOOR,
                self._shift_test,
                lambda: self._unit or self._shift_in_words(),
                error,
                most=_LARGEST_SHIFT,
                sameness="same_cell",
                about=lambda: self.lift > 0,
            ),
            Signal(
                "spread",
                spread,
                _SPREAD_FLOOR,
                self._spread_test,
                lambda: self._unit or self._spread_in_words(),
                6 * error,
                sameness="same_cell" if spread < _SPREAD_BEYOND_GROUPS else None,
                about=lambda: self.ratio > 1,
            ),
            Signal("out_of_range", far, _FAR_FLOOR, self._far_test, self._far_in_words, sameness="same_cell"),
            self._wild() if far else unmoved("wild"),
            stuck_value(reference, current, marks.grid) if self.piled else unmoved("stuck"),
            *_wrong_sign(marks, current),
        ]
        if self.rare_value:
            signals.append(self.rare_value())
        if (shift > _SHIFT_FLOOR or spread > _SPREAD_FLOOR) and (off := _off_grid(marks, current)):
            share = percent(off.after_count / current.count)
            moved = f"{share} of values lie between those that the column has always taken: recalibrated?"
            signals.append(
                Signal("off_grid", off.gain, _OFF_GRID_FLOOR, off.test, lambda: self._unit or ("off_grid", moved))
            )
        return signals

    def _far(self) -> Shares:
        marks, count = self.marks, self.current.count
        inside = int(self.current.most_between(marks.low, marks.high))
        return Shares(marks.far_rows, self.reference.count, count - inside, count)

    def _far_test(self) -> float:
        return self._far().test()

    def _wild(self) -> Signal:
        """Values many times the reference's whole range away, such as -9999. A row or two of them are evidence enough.

        Even with a tail as heavy as Cauchy's, a value k ranges out is k times rarer than one just past the end.
        """
        reference, current = self.reference, self.current
        lowest, highest = reference.values.item(0), reference.values.item(-1)
        span = highest - lowest or max(1.0, abs(highest))
        furthest = max(lowest - current.values.item(0), current.values.item(-1) - highest) / span
        if not furthest > WILD_RANGES:
            return unmoved("wild")

        def beyond(ranges: float) -> int:
            return current.count - int(current.most_between(lowest - ranges * span, highest + ranges * span))

        def test() -> float:
            reaches = WILD_RANGES, min(furthest / 2, _WIDEST_RATIO)
            return 2 * min(share_test(0, reference.count * one, beyond(one), current.count) for one in reaches)

        return Signal("wild", beyond(WILD_RANGES) / current.count, _FAR_FLOOR, test, self._far_in_words)

    @cached_property
    def _pooled_ranks(self) -> Floats:
        pooled = self.counts[0] + self.counts[1]
        return (pooled.cumsum() - pooled / 2) / (self.reference.count + self.current.count)  # type: ignore[no-any-return]

    def _shift_test(self) -> float:
        return score_test(self._pooled_ranks, self.counts)

    def _spread_test(self) -> float:
        p_value = score_test((self._pooled_ranks - 0.5) ** 2, self.counts)
        return p_value if abs(self.lift) < 0.25 else min(p_value, self._shift_test())

    @cached_property
    def _unit(self) -> tuple[FindingKind, str] | None:
        words = _change_of_unit(self.marks.grid.tolist(), self.current.grid.tolist())
        return ("unit", words) if words else None

    def _shift_in_words(self) -> tuple[FindingKind, str]:
        name, before, after = "median", self.reference.median, self.current.median
        if (after - before) * self.lift <= 0:
            name, before, after = "mean", self.reference.mean, self.current.mean
        figures, direction = numbers(before, after), "higher" if self.lift > 0 else "lower"
        return ("shift", f"Values are {direction}: the {name} went from {figures[0]} to {figures[1]}")

    def _spread_in_words(self) -> tuple[FindingKind, str]:
        ends = numbers(*self.reference.quantiles(_BULK).tolist(), *self.current.quantiles(_BULK).tolist())
        before, after = " to ".join(ends[:2]), " to ".join(ends[2:])
        times, way = number(float(f"{max(self.ratio, 1 / self.ratio):.2g}")), "wider" if self.ratio > 1 else "narrower"
        return ("spread", f"The spread is {times} times {way}: 90% of values span {after}, not {before}")

    def _far_in_words(self) -> tuple[FindingKind, str]:
        if self._unit:
            return self._unit
        far = self._far()
        above = self.current.below(self.marks.low) < far.after_count / 2
        end = -1 if above else 0
        furthest, tails = self.current.values.item(end), self.marks.tails
        # A row of nines stands for a missing value.
        exact = self.current.ties.item(end) >= FEWEST_QUOTED or set(f"{abs(furthest):.17g}") == {"9"}
        low, high, extreme = numbers(*tails, furthest if exact else _roughly(furthest, tails[end]))
        return (
            "out_of_range",
            f"{percent(far.after)} of values are far outside the usual range of {low} to {high}, "
            f"{'up' if above else 'down'} to {'' if exact else 'about '}{extreme}",
        )


def _roughly(value: float, tail: float) -> float:
    """To about two figures of its distance from `tail`. In full it could be one person's, such as a phone number."""
    figures = 2 + int(math.log10(max(1.0, abs(value) / (abs(value - tail) or math.inf))))
    return float(np.nan_to_num(float(f"{value:.{figures}g}")))


def _wrong_sign(marks: Landmarks, current: NumericSummary) -> list[Signal]:
    """In a column that has always had one sign, the values with the other."""
    if (other := marks.other_sign) is None:
        return []
    if current.values.item(0) > other.highest or current.values.item(-1) < other.lowest:
        return [unmoved("sign")]
    now = int(current.fewest_between(other.lowest, other.highest))
    wrong = Shares(other.rows, marks.column.count, now, current.count)
    usually = "hardly any" if other.rows else "none"
    message = f"{percent(wrong.after)} of values are {other.name}, where {usually} ever were"
    return [Signal("sign", wrong.gain, _SIGN_FLOOR, wrong.test, lambda: ("out_of_range", message), minor=True)]


def _rare_values(columns: Sequence[Sides]) -> dict[int, Callable[[], Signal]]:
    """By their places, of the columns that take few values."""

    def counted(reference: NumericSummary, current: NumericSummary) -> tuple[Counts, Counts, InWords]:
        values = np.array(sorted({*reference.values.tolist(), *current.values.tolist()}))

        def in_words(at: int, shares: Shares) -> tuple[FindingKind, str]:
            return "distribution", f"The distribution has changed: the share of the value {number(values[at])} {shares}"

        return reference.most_between(values, values), current.most_between(values, values), in_words

    few = [
        at for at, (before, after) in enumerate(columns) if max(len(before.values), len(after.values)) <= _FEW_VALUES
    ]
    return dict(zip(few, rare_share_signals([counted(*columns[at]) for at in few]), strict=True))


def _off_grid(marks: Landmarks, current: NumericSummary) -> Shares | None:
    """For a column that takes few values, the share of new ones where it has taken many. A thin tail has gaps anyway.

    A season moves a sensor's readings along its grid of values, and a change of offset or scale moves them off it.
    """
    if not (current.complete and (steps := marks.steps)):
        return None
    known = marks.column.values
    above = known.searchsorted(current.values)
    inside = steps.trodden.take(above) & (current.values < known.item(-1))
    values, counts, above = current.values[inside], current.ties[inside], above[inside]
    # A finer grid is only more decimals.
    if len(values) < 3 or usual_step(current) < 0.6 * steps.usual:
        return None
    distances = np.minimum(known.take(above) - values, values - known.take(above - 1))
    return Shares(steps.lone_rows, steps.rows, int(counts.dot(distances > 1e-6 * np.abs(values))), int(counts.sum()))


def _spread_ratios(before: Floats, after: Floats) -> Floats:
    """Of the mean distance between matching quantiles, leaving out the outer 2.5% at each end."""
    was, now = ((side[:, MIDDLE:-1] - side[:, 1:MIDDLE]).sum(axis=1) for side in (before, after))
    # When nearly all values are one value, whether the rest reach the quantiles is chance. A flag has no spread.
    varies = (before[:, 4] != before[:, -5]) & (after[:, 4] != after[:, -5])
    varies &= (before[:, 1:] != before[:, :-1]).sum(axis=1) >= 2
    return np.where(varies & (was < np.inf), np.minimum(np.maximum(now / was, 1 / _WIDEST_RATIO), _WIDEST_RATIO), 1.0)


def _change_of_unit(before: list[float], after: list[float]) -> str | None:
    """Words for it, if one factor of at least 2 carries the reference's quantiles onto the current ones."""
    sizes = sum(map(abs, before[2:-2])), sum(map(abs, after[2:-2]))
    factor = sizes[1] / sizes[0] if all(sizes) else 1.0
    if not (2 <= factor < math.inf or 0 < factor <= 0.5):
        return None
    # The larger the factor, the less else it can be, and the rougher the match may be.
    tolerance = min(0.5, 0.1 * abs(math.log(factor)))
    # A unit scales the spread too. An offset does not, and nor does a value that is stuck.
    width, new_width = before[-3] - before[2], (after[-3] - after[2]) / factor
    round_factor = abs(math.log10(factor) - round(math.log10(factor))) < 1e-6
    if not (width / 2 <= new_width <= width * 2 and (width or round_factor)):
        return None
    centred = abs(before[MIDDLE]) < 0.25 * width
    mismatch = sum(abs(now / factor - was) for was, now in zip(before[2:-2], after[2:-2], strict=True))
    if mismatch > tolerance * sizes[0] or (centred and 0.2 < factor < 5):
        return None
    times = max(factor, 1 / factor)
    decade = 10.0 ** round(math.log10(times)) if times < 1e300 else times
    rounded = decade if abs(math.log(times / decade)) < tolerance / 2 else float(f"{times:.2g}")
    return f"Values are about {number(rounded)} times {'larger' if factor > 1 else 'smaller'}: a change of unit?"
