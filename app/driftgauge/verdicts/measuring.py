"""Everything that is measured of one column, before anything is judged."""

import math
from dataclasses import dataclass, field

from driftgauge.estimators import ESTIMATORS, CannotServe, Estimate, Pair
from driftgauge.options import Options
from driftgauge.profiles import ColumnSummary, FillSummary, LabelSummary, NumericSummary
from driftgauge.verdicts.fill_signals import fill_signals, rows_of
from driftgauge.verdicts.label_signals import label_signals
from driftgauge.verdicts.numeric_signals import numeric_signals
from driftgauge.verdicts.precision import aligned
from driftgauge.verdicts.signal import Signal


@dataclass(frozen=True)
class Scored:
    pair: Pair
    method: str
    estimate: Estimate
    signals: list[Signal]
    notes: list[str]

    @property
    def reading(self) -> str:
        """Scores can be compared from window to window only while they are computed alike."""
        return f"{self.method} {self.pair.tuning}"


@dataclass(frozen=True)
class Measurement:
    """`scored` is None when a side has no values, and `fill` is empty when a side has no rows."""

    fill: list[Signal] = field(default_factory=list)
    scored: Scored | None = None

    def readings(self, min_rows: int) -> dict[str, float]:
        readings = {signal.name: signal.size for signal in self.fill}
        scored = self.scored
        if scored and min(scored.pair.reference.count, scored.pair.current.count) >= min_rows:
            readings |= {signal.name: signal.size for signal in scored.signals}
            if math.isfinite(scored.estimate.score):
                # On the scale of a shift, so that every method's history has the same shape.
                readings[scored.reading] = scored.estimate.score ** (1 / ESTIMATORS[scored.method].power)
        return readings


def measure(reference: ColumnSummary, current: ColumnSummary, options: Options) -> Measurement:
    if not (rows_of(reference) and rows_of(current)):
        return Measurement()
    fill = list(fill_signals(reference, current))
    if (
        isinstance(reference, FillSummary)
        or isinstance(current, FillSummary)
        or not (reference.count and current.count)
    ):
        return Measurement(fill)
    if isinstance(reference, LabelSummary) and isinstance(current, LabelSummary):
        pair = Pair(reference, current, options.tuning)
        signals = list(label_signals(reference, current, pair.cells))
    else:
        assert isinstance(reference, NumericSummary) and isinstance(current, NumericSummary)
        pair = Pair(*aligned(reference, current), options.tuning)
        signals = list(numeric_signals(*pair.numbers))
    try:
        method, estimate, notes = options.method, ESTIMATORS[options.method].estimate(pair), []
    except CannotServe as reason:
        method, estimate = "js", ESTIMATORS["js"].estimate(pair)
        notes = [f"Scored with js, since {options.method} cannot serve this column: {reason}."]
    return Measurement(fill, Scored(pair, method, estimate, signals, notes + estimate.notes))
