"""Everything that is measured of single columns, before anything is judged."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from driftgauge.estimators import ESTIMATORS, CannotServe, Estimate, Pair, Pairs, Tuning, binned
from driftgauge.options import Options
from driftgauge.profiles import ColumnSummary
from driftgauge.signals.by_kind import MEASURES, Measures
from driftgauge.signals.fill_signals import null_signals
from driftgauge.signals.noise import cells_tests
from driftgauge.signals.signal import Signal

# Columns are measured this many at a time: enough to spread the fixed cost of each call of numpy, and few enough for
# their arrays to stay in the processor's cache.
_TOGETHER = 64


class _Batch:
    """Pairs of one kind, tuned alike. Learning asks for little but scores, so the rest is measured on demand."""

    def __init__(self, pairs: Pairs, measures: Measures) -> None:
        self._pairs, self._measures = pairs, measures

    @cached_property
    def p_values(self) -> list[float]:
        return cells_tests(self._pairs.histograms)

    @cached_property
    def signals(self) -> list[Callable[[], list[Signal]]]:
        return list(self._measures.signals(self._pairs.items))

    @cached_property
    def sameness(self) -> list[dict[str, float]]:
        return self._measures.sameness(self._pairs)


@dataclass(slots=True)
class Scored:
    pair: Pair
    method: str
    estimate: Estimate
    batch: _Batch
    place: int

    @property
    def p_value(self) -> float:
        """That of the histogram."""
        return self.batch.p_values[self.place]

    def signals(self) -> list[Signal]:
        return self.batch.signals[self.place]()

    @property
    def reading(self) -> str:
        """Scores can be compared from window to window only while they are computed alike."""
        return f"{self.method} {self.pair.tuning.in_words}"


@dataclass(slots=True)
class Measurement:
    """`scored` is None when a side has no values."""

    reference: ColumnSummary
    current: ColumnSummary
    options: Options
    scored: Scored | None = None

    def fill(self) -> list[Signal]:
        """The signals about cells with no usable value. There are none when a side has no rows."""
        reference, current = self.reference, self.current
        if not (reference.rows and current.rows):
            return []
        measures = MEASURES.get(type(current)) if type(reference) is type(current) else None
        return null_signals(reference, current) + (measures.bad_cells(reference, current) if measures else [])

    def bad_cells_in_words(self) -> str:
        """Empty unless the current side has any."""
        measures = MEASURES.get(type(self.current))
        return measures.bad_cells_in_words(self.current) if measures else ""

    def readings(self) -> dict[str, float]:
        """Of the signals about its values, and of how far its rows come in groups."""
        if not (scored := self._judged):
            return {}
        return {signal.name: signal.size for signal in scored.signals()} | scored.batch.sameness[scored.place]

    def score_readings(self) -> dict[str, float]:
        """The score, if it has one, on the scale of a shift, so that every method's history has the same shape."""
        if not ((scored := self._judged) and math.isfinite(scored.estimate.score)):
            return {}
        return {scored.reading: float(scored.estimate.score ** (1 / ESTIMATORS[scored.method].power))}

    @property
    def _judged(self) -> Scored | None:
        return self.scored if min(self.reference.count, self.current.count) >= self.options.min_rows else None


def score(columns: Iterable[Measurement]) -> None:
    """Give its `scored` to each that has values on both sides. Those with one reference should follow each other."""
    alike: dict[tuple[type[ColumnSummary], int], list[Measurement]] = defaultdict(list)
    for one in columns:
        if type(one.reference) is type(one.current) and one.reference.scorable and one.current.scorable:
            alike[type(one.current), id(one.options)].append(one)
    tuned: dict[tuple[type[ColumnSummary], str, Tuning], list[Measurement]] = defaultdict(list)
    for (kind, _), some in alike.items():
        tuned[kind, some[0].options.method, some[0].options.tuning] += some
    for (kind, method, tuning), some in tuned.items():
        if (measures := MEASURES.get(kind)) and measures.pairs:
            for first in range(0, len(some), _TOGETHER):
                together = some[first : first + _TOGETHER]
                pairs = Pairs(measures.pairs([(one.reference, one.current) for one in together], tuning))
                for one, scored in zip(together, _scored(pairs, measures, method), strict=True):
                    one.scored = scored


def _scored(pairs: Pairs, measures: Measures, method: str) -> Iterator[Scored]:
    estimates, batch = ESTIMATORS[method].estimate(pairs), _Batch(pairs, measures)
    fallbacks = binned.js(pairs) if any(isinstance(estimate, CannotServe) for estimate in estimates) else []
    for place, (pair, estimate) in enumerate(zip(pairs.items, estimates, strict=True)):
        if isinstance(estimate, CannotServe):
            fallbacks[place].notes.append(f"Scored with js, since {method} cannot serve this column: {estimate}.")
            yield Scored(pair, "js", fallbacks[place], batch, place)
        else:
            yield Scored(pair, method, estimate, batch, place)
