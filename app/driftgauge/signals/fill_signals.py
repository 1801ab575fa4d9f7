"""Signals about cells that hold no usable value."""

import math

import numpy as np

from driftgauge.profiles import ColumnSummary, NumericSummary, Summary
from driftgauge.signals.signal import Shares, Signal, unmoved
from driftgauge.wording import percent, quoted

# Nulls come and go in healthy data. This is a rise from none to 2%, from 2% to 8%, or from 50% to 64%.
_NULLS_FLOOR = 0.28
# Infinities and words do not belong among numbers at all.
_BAD_CELLS_FLOOR = 0.01


def rows_of(column: ColumnSummary) -> int:
    bad = column.infinities + column.unparsable if isinstance(column, NumericSummary) else 0
    return column.count + column.nulls + bad


def fill_signals(reference: ColumnSummary, current: ColumnSummary) -> list[Signal]:
    before, after = rows_of(reference), rows_of(current)
    if not (before and after):
        return []
    signals = [_nulls(Shares(reference.nulls, before, current.nulls, after))]
    if isinstance(reference, NumericSummary) and isinstance(current, NumericSummary):
        signals += [unmoved("infinities"), unmoved("type")]
        if current.infinities:
            signals[1] = _infinities(Shares(reference.infinities, before, current.infinities, after))
        if current.unparsable:
            signals[2] = _words(Shares(reference.unparsable, before, current.unparsable, after), current)
    return signals


def _nulls(nulls: Shares) -> Signal:
    if not (nulls.before_count or nulls.after_count):
        return unmoved("nulls")
    most = Shares(nulls.before_count, nulls.before_total, 1, 1).effect if nulls.gain else math.inf
    return Signal("nulls", nulls.effect, _NULLS_FLOOR, nulls.test, lambda: ("nulls", f"Nulls {nulls}"), most=most)


def _infinities(infinite: Shares) -> Signal:
    return Signal(
        "infinities",
        infinite.gain,
        _BAD_CELLS_FLOOR,
        infinite.test,
        lambda: ("infinities", f"Infinite values {infinite}"),
    )


def _words(words: Shares, current: NumericSummary) -> Signal:
    return Signal(
        "type",
        words.gain,
        _BAD_CELLS_FLOOR,
        words.test,
        lambda: ("type", unparsable_in_words(current)),
        most=1 - words.before,
    )


def lone_null_signals(reference: Summary, current: Summary) -> dict[str, Signal]:
    """For numeric columns that are usually null together, the rows in which just one of them is.

    A storm that cancels flights empties several columns at once, and teaches each a wide limit. A broken feed
    empties one.
    """
    names = [
        name
        for name, column in reference.columns.items()
        if isinstance(column, NumericSummary) and 0 < column.nulls < column.count
        if isinstance(current.columns.get(name), NumericSummary)
    ]
    if len(names) < 2 or not current.sampled:
        return {}
    missing = [np.isnan(side.sample_of(names)) for side in (reference, current)]
    before, after = (side[side.sum(axis=1) == 1].sum(axis=0).tolist() for side in missing)

    def signal(name: str, lone: Shares) -> Signal:
        nulls = Shares(reference.columns[name].nulls, reference.rows, current.columns[name].nulls, current.rows)
        size = min(lone.effect, nulls.effect) if lone.gain and nulls.gain else 0.0
        return Signal("lone_nulls", size, _NULLS_FLOOR, nulls.test, lambda: ("nulls", f"Nulls {nulls}"))

    return {
        name: signal(name, Shares(before[index], reference.sampled, after[index], current.sampled))
        for index, name in enumerate(names)
    }


def unparsable_in_words(column: NumericSummary) -> str:
    count, share = column.unparsable, percent(column.unparsable / rows_of(column))
    cells = (
        f"1 cell ({share}) is not a number:" if count == 1 else f"{count:,} cells ({share}) are not numbers, such as"
    )
    return f"{cells} {quoted(column.unparsable_example or '')}"
