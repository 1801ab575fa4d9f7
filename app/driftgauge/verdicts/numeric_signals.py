"""Signals about the values of a numeric column."""

import math
import operator
from collections.abc import Iterator

import numpy as np

from driftgauge.estimators.cells import counts_between, just_below
from driftgauge.profiles import NumericSummary
from driftgauge.profiles.numeric import Floats
from driftgauge.verdicts.noise import score_test
from driftgauge.verdicts.report import FindingKind
from driftgauge.verdicts.signal import Shares, Signal, number, numbers, percent

# Each floor is about the change that scores 0.1 with js.
_SHIFT_FLOOR = 0.07
_SPREAD_FLOOR = math.log(1.25)
_FAR_FLOOR = 0.01
_STUCK_FLOOR = 0.05
_STUCK_CANDIDATES = 30
_OFF_GRID_FLOOR = 0.5
_GRID = (np.arange(40) + 0.5) / 40
_MIDDLE = len(_GRID) // 2
_TAILS = np.array([0.005, 0.995])
_GRID_AND_TAILS = np.append(_GRID, _TAILS)
# Past this ratio a spread has simply collapsed or exploded.
_WIDEST_RATIO = 1e6


def numeric_signals(reference: NumericSummary, current: NumericSummary) -> Iterator[Signal]:
    marks, after = reference.quantiles(_GRID_AND_TAILS), current.quantiles(_GRID)
    before, (low_tail, high_tail) = marks[:-2], marks[-2:].tolist()
    points = np.concatenate([before, after])
    edges = np.concatenate([points, just_below(points)])
    edges.sort()
    counts = counts_between(reference, edges), counts_between(current, edges)
    error = reference.error + current.error

    def pooled_ranks() -> Floats:
        pooled = counts[0] + counts[1]
        return (pooled.cumsum() - pooled / 2) / pooled.sum()  # type: ignore[no-any-return]

    def or_unit(kind: FindingKind, message: str) -> tuple[FindingKind, str]:
        unit = _change_of_unit(before, after)
        return ("unit", unit) if unit else (kind, message)

    lift = float((counts[0].cumsum() - counts[0] / 2).dot(counts[1])) / reference.count / current.count - 0.5
    yield Signal(
        "shift",
        abs(lift),
        _SHIFT_FLOOR,
        lambda: score_test(pooled_ranks(), *counts),
        lambda: or_unit("shift", _shift_in_words(lift, reference, current)),
        error,
    )

    ratio = _spread_ratio(before.tolist(), after.tolist())
    yield Signal(
        "spread",
        abs(math.log(ratio)),
        _SPREAD_FLOOR,
        lambda: min(
            score_test((pooled_ranks() - 0.5) ** 2, *counts),
            1.0 if abs(lift) < 0.25 else score_test(pooled_ranks(), *counts),
        ),
        lambda: or_unit("spread", _spread_in_words(ratio, reference, current)),
        6 * error,
    )

    # Twice as far from the median as the reference's tails reach.
    low, high = (tail + (tail - before.item(_MIDDLE)) for tail in (low_tail, high_tail))
    inside = int(reference.fewest_between(low, high)), int(current.most_between(low, high))
    far = Shares(reference.count - inside[0], reference.count, current.count - inside[1], current.count)
    yield Signal(
        "out_of_range",
        far.gain,
        _FAR_FLOOR,
        far.test,
        lambda: or_unit(
            "out_of_range", _far_in_words(far, bool(current.below(low) < far.after_count / 2), reference, current)
        ),
    )
    # Where two rows are often equal anyway, as in a rating, it takes more to call a value stuck.
    coarseness = int(np.count_nonzero(before[:, None] == before) - len(before)) / len(before) ** 2
    yield _stuck_value(reference, current, min(0.5, _STUCK_FLOOR + coarseness))

    off = _off_grid(reference, current) if abs(lift) > _SHIFT_FLOOR or abs(math.log(ratio)) > _SPREAD_FLOOR else None
    if off:
        moved = f"{percent(off.after)} of values lie between those that the column has always taken"
        yield Signal(
            "off_grid", off.gain, _OFF_GRID_FLOOR, off.test, lambda: or_unit("off_grid", f"{moved}: recalibrated?")
        )


def _off_grid(reference: NumericSummary, current: NumericSummary) -> Shares | None:
    """For a column that takes few values, the share of new ones among them.

    A season moves a sensor's readings along its grid of values, and a change of offset or scale moves them off it.
    """
    inner = reference.ties[1:-1] if reference.complete and 4 * len(reference.values) < reference.count else np.empty(0)
    if not (current.complete and 4 * len(inner) < inner.sum()):
        return None
    inside = (current.values > reference.values[0]) & (current.values < reference.values[-1])
    values, counts = current.values[inside], current.ties[inside]
    # A finer grid is only more decimals.
    if len(values) < 3 or _usual_step(current) < 0.6 * _usual_step(reference):
        return None
    above = reference.values.searchsorted(values)
    distances = np.minimum(reference.values[above] - values, values - reference.values[above - 1])
    new = counts[distances > 1e-6 * np.abs(values)].sum()
    return Shares(int((inner == 1).sum()), int(inner.sum()), int(new), int(counts.sum()))


def _usual_step(column: NumericSummary) -> float:
    return float(np.median(np.diff(column.values)))


def _spread_ratio(before: list[float], after: list[float]) -> float:
    """Of the mean distance between matching quantiles, leaving out the outer 2.5% at each end."""
    # When nearly all values are one value, whether the rest reach the quantiles is chance. A flag has no spread.
    if before[4] == before[-5] or after[4] == after[-5] or len(set(before)) < 3:
        return 1.0
    was, now = (sum(map(operator.sub, side[_MIDDLE:-1], side[1:_MIDDLE])) for side in (before, after))
    return min(max(now / was, 1 / _WIDEST_RATIO), _WIDEST_RATIO) if was < math.inf else 1.0


def _stuck_value(reference: NumericSummary, current: NumericSummary, floor: float) -> Signal:
    """The value whose share grew the most, beyond what the growth of the values around it explains."""
    values = current.heavy_values(1 / _STUCK_CANDIDATES)
    nothing = Signal("stuck", 0.0, floor, lambda: 1.0, lambda: ("stuck", ""))
    if not len(values):
        return nothing
    before = reference.most_between(values, values) / reference.count
    after = current.fewest_between(values, values) / current.count
    # An already common value that gets commoner is a shift of shares, and not stuck.
    leapt = (after >= 2 * before) | (after == 1)
    if not np.count_nonzero(leapt):
        return nothing
    below, up_to = reference.below(values) / reference.count, reference.at_most(values) / reference.count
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

    size = max(0.0, float(excess[best]))
    return Signal("stuck", size, floor, lambda: shares.test() * _STUCK_CANDIDATES, words)


def _change_of_unit(before: Floats, after: Floats) -> str | None:
    """Words for it, if one factor of at least 2 carries the reference's quantiles onto the current ones."""
    sizes = np.abs(before[2:-2]).sum(), np.abs(after[2:-2]).sum()
    factor = float(sizes[1] / sizes[0]) if all(sizes) else 1.0
    if not (2 <= factor < math.inf or 0 < factor <= 0.5):
        return None
    # The larger the factor, the less else it can be, and the rougher the match may be.
    tolerance = min(0.5, 0.1 * abs(math.log(factor)))
    # A unit scales the spread too. An offset does not, and nor does a value that is stuck.
    width, new_width = before[-3] - before[2], (after[-3] - after[2]) / factor
    round_factor = abs(math.log10(factor) - round(math.log10(factor))) < 1e-6
    if not (width / 2 <= new_width <= width * 2 and (width or round_factor)):
        return None
    centred = abs(before[_MIDDLE]) < 0.25 * width
    if np.abs(after[2:-2] / factor - before[2:-2]).sum() > tolerance * sizes[0] or (centred and 0.2 < factor < 5):
        return None
    times = max(factor, 1 / factor)
    decade = 10.0 ** round(math.log10(times)) if times < 1e300 else times
    rounded = decade if abs(math.log(times / decade)) < tolerance / 2 else float(f"{times:.2g}")
    return f"Values are about {number(rounded)} times {'larger' if factor > 1 else 'smaller'}: a change of unit?"


def _shift_in_words(lift: float, reference: NumericSummary, current: NumericSummary) -> str:
    name, before, after = "median", float(reference.quantiles(0.5)), float(current.quantiles(0.5))
    if (after - before) * lift <= 0:
        name, before, after = "mean", reference.mean, current.mean
    figures = numbers(before, after)
    return f"Values are {'higher' if lift > 0 else 'lower'}: the {name} went from {figures[0]} to {figures[1]}"


def _spread_in_words(ratio: float, reference: NumericSummary, current: NumericSummary) -> str:
    ends = numbers(*reference.quantiles([0.05, 0.95]), *current.quantiles([0.05, 0.95]))
    before, after = " to ".join(ends[:2]), " to ".join(ends[2:])
    times = number(float(f"{max(ratio, 1 / ratio):.2g}"))
    return (
        f"The spread is {times} times {'wider' if ratio > 1 else 'narrower'}: 90% of values span {after}, not {before}"
    )


def _far_in_words(far: Shares, above: bool, reference: NumericSummary, current: NumericSummary) -> str:
    low, high, furthest = numbers(*reference.quantiles(_TAILS), current.values[-1 if above else 0])
    extreme = f"{'up' if above else 'down'} to {furthest}"
    return f"{percent(far.after)} of values are far outside the usual range of {low} to {high}, {extreme}"
