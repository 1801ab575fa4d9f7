"""Everything that is measured of single columns, before anything is judged."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from driftgauge.estimators import ESTIMATORS, CannotServe, Estimate, Pair, Pairs, Tuning, binned
from driftgauge.estimators.label_cells import LabelCells
from driftgauge.options import Options
from driftgauge.profiles import ColumnSummary, LabelSummary, NumericSummary
from driftgauge.signals.fill_signals import fill_signals
from driftgauge.signals.label_signals import label_signals
from driftgauge.signals.noise import cells_tests
from driftgauge.signals.numeric_signals import numeric_signals
from driftgauge.signals.precision import aligned
from driftgauge.signals.signal import Signal


@dataclass(slots=True)
class Scored:
    """`p_value` is that of the histogram."""

    pair: Pair
    method: str
    estimate: Estimate
    p_value: float
    signals: list[Signal]

    @property
    def reading(self) -> str:
        """Scores can be compared from window to window only while they are computed alike."""
        return f"{self.method} {self.pair.tuning.in_words}"


@dataclass(slots=True)
class Measurement:
    """`scored` is None when a side has no values, and `fill` is empty when a side has no rows."""

    reference: ColumnSummary
    current: ColumnSummary
    options: Options
    fill: list[Signal]
    scored: Scored | None

    def readings(self) -> dict[str, float]:
        readings = {signal.name: signal.size for signal in self.fill}
        scored = self.scored
        if scored and min(self.reference.count, self.current.count) >= self.options.min_rows:
            readings |= {signal.name: signal.size for signal in scored.signals}
            if math.isfinite(scored.estimate.score):
                # On the scale of a shift, so that every method's history has the same shape.
                readings[scored.reading] = scored.estimate.score ** (1 / ESTIMATORS[scored.method].power)
        return readings


def measure(columns: Mapping[str, tuple[ColumnSummary, ColumnSummary]], options: Options) -> dict[str, Measurement]:
    """Columns are measured together, since each call of numpy has a fixed cost."""
    own = {name: options.for_column(name) for name in columns}
    usual = options.method, options.tuning
    alike: dict[tuple[str, Tuning], dict[str, Pair]] = {}
    for name, (reference, current) in columns.items():
        method, tuning = usual if own[name] is options else (own[name].method, own[name].tuning)
        if pair := _pair(reference, current, tuning):
            alike.setdefault((method, tuning), {})[name] = pair
    scored: dict[str, Scored] = {}
    for (method, _), pairs in alike.items():
        scored.update(zip(pairs, _scored(Pairs(list(pairs.values())), method), strict=True))
    return {
        name: Measurement(*sides, own[name], fill_signals(*sides), scored.get(name)) for name, sides in columns.items()
    }


def _pair(reference: ColumnSummary, current: ColumnSummary, tuning: Tuning) -> Pair | None:
    if not (reference.count and current.count):
        return None
    if isinstance(reference, NumericSummary) and isinstance(current, NumericSummary):
        return Pair(*aligned(reference, current), tuning)
    if isinstance(reference, LabelSummary) and isinstance(current, LabelSummary):
        return Pair(reference, current, tuning)
    return None


def _scored(pairs: Pairs, method: str) -> Iterator[Scored]:
    estimates = ESTIMATORS[method].estimate(pairs)
    fallbacks = binned.js(pairs) if any(isinstance(estimate, CannotServe) for estimate in estimates) else []
    numeric = numeric_signals([pair.numbers for pair in pairs.items if not isinstance(pair.cells, LabelCells)])
    for index, (pair, p_value) in enumerate(zip(pairs.items, cells_tests(pairs.histograms), strict=True)):
        signals = label_signals(pair) if isinstance(pair.cells, LabelCells) else next(numeric)
        if isinstance(estimate := estimates[index], CannotServe):
            fallbacks[index].notes.append(f"Scored with js, since {method} cannot serve this column: {estimate}.")
            yield Scored(pair, "js", fallbacks[index], p_value, signals)
        else:
            yield Scored(pair, method, estimate, p_value, signals)
