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


def null_signal(reference: ColumnSummary, current: ColumnSummary) -> Signal:
    if not (reference.nulls or current.nulls):
        return unmoved("nulls")
    nulls = Shares(reference.nulls, reference.rows, current.nulls, current.rows)
    most = Shares(reference.nulls, reference.rows, 1, 1).effect if nulls.gain else math.inf
    return Signal("nulls", nulls.effect, _NULLS_FLOOR, nulls.test, lambda: ("nulls", f"Nulls {nulls}"), most=most)


def bad_cell_signals(reference: NumericSummary, current: NumericSummary) -> list[Signal]:
    infinite = Shares(reference.infinities, reference.rows, current.infinities, current.rows)
    words = Shares(reference.unparsable, reference.rows, current.unparsable, current.rows)
    floor, most = _BAD_CELLS_FLOOR, 1 - words.before
    return [
        Signal(
            "infinities", infinite.gain, floor, infinite.test, lambda: ("infinities", f"Infinite values {infinite}")
        ),
        Signal("type", words.gain, floor, words.test, lambda: ("type", unparsable_in_words(current)), most=most),
    ]


def lone_null_signals(reference: Summary, current: Summary) -> dict[str, Signal]:
    """For numeric columns that are usually null together, the rows in which just one of them is.

    A storm that cancels flights empties several columns at once, and teaches each a wide limit. A broken feed
    empties one.
    """
    columns, others = reference.of_kind(NumericSummary).items(), current.of_kind(NumericSummary)
    names = [name for name, column in columns if 0 < column.nulls < column.count and name in others]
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
    if not column.unparsable:
        return ""
    count, share = column.unparsable, percent(column.unparsable / column.rows)
    cells = (
        f"1 cell ({share}) is not a number:" if count == 1 else f"{count:,} cells ({share}) are not numbers, such as"
    )
    return f"{cells} {quoted(column.unparsable_example or '')}"
