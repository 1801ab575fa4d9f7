"""Everything that is measured of single columns, before anything is judged."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from driftgauge.estimators import ESTIMATORS, CannotServe, Estimate, Pair, Pairs, Tuning, binned
from driftgauge.options import Options
from driftgauge.profiles import ColumnSummary
from driftgauge.signals.by_kind import MEASURES, Measures
from driftgauge.signals.fill_signals import null_signals
from driftgauge.signals.noise import cells_tests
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
    fill: list[Signal] = field(default_factory=list)
    scored: Scored | None = None
    # In words, if the current side has any.
    bad_cells: str = ""

    def readings(self) -> dict[str, float]:
        readings = {signal.name: signal.size for signal in self.fill}
        scored = self.scored
        if scored and min(self.reference.count, self.current.count) >= self.options.min_rows:
            readings |= {signal.name: signal.size for signal in scored.signals}
            readings |= MEASURES[type(self.current)].sameness(scored.pair)
            if (size := self.score_reading) is not None:
                readings[scored.reading] = size
        return readings

    @property
    def score_reading(self) -> float | None:
        """The score on the scale of a shift, so that every method's history has the same shape."""
        scored, enough = self.scored, min(self.reference.count, self.current.count) >= self.options.min_rows
        if not (scored and enough and math.isfinite(scored.estimate.score)):
            return None
        return float(scored.estimate.score ** (1 / ESTIMATORS[scored.method].power))


def measure(columns: Mapping[str, tuple[ColumnSummary, ColumnSummary]], options: Options) -> dict[str, Measurement]:
    """Columns are measured together, since each call of numpy has a fixed cost."""
    own = {name: options.for_column(name) for name in columns}
    usual = options.method, options.tuning
    alike: dict[tuple[Measures, str, Tuning], list[Measurement]] = {}
    measured = {}
    for name, (reference, current) in columns.items():
        method, tuning = usual if own[name] is options else (own[name].method, own[name].tuning)
        measures = MEASURES.get(type(current))
        measured[name] = one = Measurement(reference, current, own[name])
        one.bad_cells = measures.bad_cells_in_words(current) if measures else ""
        if reference.rows and current.rows:
            one.fill += null_signals(reference, current)
        if one.fill and measures and type(reference) is type(current):
            one.fill += measures.bad_cells(reference, current)
            if measures.pairs and reference.scorable and current.scorable:
                alike.setdefault((measures, method, tuning), []).append(one)
    for (measures, method, tuning), some in alike.items():
        assert measures.pairs
        pairs = Pairs(measures.pairs([(one.reference, one.current) for one in some], tuning))
        for one, scored in zip(some, _scored(pairs, measures, method), strict=True):
            one.scored = scored
    return measured


def _scored(pairs: Pairs, measures: Measures, method: str) -> Iterator[Scored]:
    estimates = ESTIMATORS[method].estimate(pairs)
    fallbacks = binned.js(pairs) if any(isinstance(estimate, CannotServe) for estimate in estimates) else []
    found = zip(pairs.items, cells_tests(pairs.histograms), measures.signals(pairs.items), strict=True)
    for index, (pair, p_value, signals) in enumerate(found):
        if isinstance(estimate := estimates[index], CannotServe):
            fallbacks[index].notes.append(f"Scored with js, since {method} cannot serve this column: {estimate}.")
            yield Scored(pair, "js", fallbacks[index], p_value, signals)
        else:
            yield Scored(pair, method, estimate, p_value, signals)
