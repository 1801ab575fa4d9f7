"""Signals about cells that hold no usable value."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from driftgauge.profiles import ColumnSummary, DateSummary, NumericSummary, Summary
from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.profiles.personal import is_plain_word
from driftgauge.report import FindingKind
from driftgauge.signals.signal import Shares, Signal, unmoved
from driftgauge.wording import percent, quoted

# Nulls come and go in healthy data. This is a rise from none to 2%, from 2% to 8%, or from 50% to 64%.
_NULLS_FLOOR = 0.28
# Infinities and words do not belong among numbers at all.
_BAD_CELLS_FLOOR = 0.01
# What held in all but this share of the reference has always held, and breaking it matters from a smaller share.
NEVER = 0.0002
_NEVER_FLOOR = 0.005
# With more of other cells, a column is not taken for dates.
_MOST_NOT_DATES = 0.1


def null_signals(reference: ColumnSummary, current: ColumnSummary) -> list[Signal]:
    if not (reference.nulls or current.nulls):
        return [unmoved("nulls"), unmoved("first_nulls")]
    nulls = Shares(reference.nulls, reference.rows, current.nulls, current.rows)
    most = Shares(reference.nulls, reference.rows, 1, 1).effect if nulls.gain else math.inf

    def words() -> tuple[FindingKind, str]:
        return "nulls", f"Nulls {nulls}"

    signals = [Signal("nulls", nulls.effect, _NULLS_FLOOR, nulls.test, words, most=most)]
    if nulls.before <= NEVER:
        signals.append(Signal("first_nulls", nulls.gain, _NEVER_FLOOR, nulls.test, words))
    return signals


def bad_cell_signals(reference: NumericSummary, current: NumericSummary) -> list[Signal]:
    if not (current.infinities or current.unparsable):
        return [unmoved("infinities"), unmoved("type")]
    huge = Shares(reference.infinities, reference.rows, current.infinities, current.rows)
    words = Shares(reference.unparsable, reference.rows, current.unparsable, current.rows)
    return [
        Signal("infinities", huge.gain, _floor(huge), huge.test, lambda: ("infinities", f"Infinite values {huge}")),
        bad_share_signal("type", words, lambda: unparsable_in_words(current)),
    ]


def lone_null_signals(reference: Summary, current: Summary) -> dict[str, Signal]:
    """For numeric columns that are usually null together, the rows in which just one of them is.

    A storm that cancels flights empties several columns at once, and teaches each a wide limit. A broken feed
    empties one.
    """
    columns, others = reference.of_kind(NumericSummary), current.of_kind(NumericSummary)
    names = [name for name, column in columns.items() if 0 < column.nulls < column.count and name in others]
    names = [name for name in names if not any(name in borrowed for borrowed, _ in reference.borrowed)]
    if len(names) < 2 or not current.sampled:
        return {}
    nulls = [Shares(columns[name].nulls, reference.rows, others[name].nulls, current.rows) for name in names]
    if not any(one.gain for one in nulls):
        return dict.fromkeys(names, unmoved("lone_nulls"))
    before, after = (_lone_nulls([side[name].sample for name in names]) for side in (columns, others))

    def signal(own: Shares, lone: Shares) -> Signal:
        size = min(lone.effect, own.effect) if lone.gain and own.gain else 0.0
        return Signal("lone_nulls", size, _NULLS_FLOOR, own.test, lambda: ("nulls", f"Nulls {own}"))

    return {
        name: signal(nulls[index], Shares(before[index], reference.sampled, after[index], current.sampled))
        for index, name in enumerate(names)
    }


def _lone_nulls(samples: list[Floats]) -> list[int]:
    missing = np.array([np.isnan(sample) for sample in samples])
    lone = missing.sum(axis=0, dtype=np.int32) == 1
    return missing.compress(lone, axis=1).sum(axis=1).tolist()  # type: ignore[no-any-return]


def date_signals(reference: DateSummary, current: DateSummary) -> list[Signal]:
    if current.unparsable is None:
        return []
    usual = _MOST_NOT_DATES * reference.count if reference.unparsable is None else reference.unparsable
    words = Shares(usual, reference.rows, current.unparsable, current.rows)
    return [bad_share_signal("type", words, lambda: not_dates_in_words(current))]


def bad_share_signal(kind: FindingKind, bad: Shares, message: Callable[[], str]) -> Signal:
    return Signal(kind, bad.gain, _floor(bad), bad.test, lambda: (kind, message()), most=1 - bad.before)


def unusable_signal(kind: FindingKind, bad: Shares, message: Callable[[], str]) -> Signal:
    """For cells that would break whatever reads them. If the reference has none, one is no matter of chance."""
    signal = bad_share_signal(kind, bad, message)
    return signal if bad.before_count else replace(signal, floor=0.0, test=lambda: 0.0)


def _floor(bad: Shares) -> float:
    return _NEVER_FLOOR if bad.before <= NEVER else _BAD_CELLS_FLOOR


def unparsable_in_words(column: NumericSummary | DateSummary, noun: str = "number") -> str:
    if not column.unparsable:
        return ""
    count, share, example = column.unparsable, percent(column.unparsable / column.rows), column.unparsable_example or ""
    cells = (
        f"1 cell ({share}) is not a {noun}:" if count == 1 else f"{count:,} cells ({share}) are not {noun}s, such as"
    )
    return f"{cells} {'' if is_plain_word(example) else 'text shaped like '}{quoted(example)}"


def not_dates_in_words(column: DateSummary) -> str:
    return unparsable_in_words(column, "date")
