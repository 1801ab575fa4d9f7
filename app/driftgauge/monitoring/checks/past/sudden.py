"""Whether a column broke just now, by the windows just before it. A season widens its baseline's limits, not these."""

import math
from collections.abc import Iterator, Mapping
from itertools import compress
from statistics import median
from typing import NamedTuple

import numpy as np

from driftgauge.monitoring.checks.past.lanes import Lane
from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.profiles.kinds.numeric import GRID
from driftgauge.report import ColumnReport, Finding
from driftgauge.signals.levels import BANDS, Level
from driftgauge.verdicts.column_verdict import SMALLEST_SHIFT
from driftgauge.verdicts.history import FEWEST_WINDOWS
from driftgauge.verdicts.trends import FEWEST_POINTS, RECENT, Flags, jump_limit, least_jump_limits, without_cycle

# In multiples of the learned limit: what one window must pass, and what two in a row must.
_ONCE, TWICE = 2.0, 1.0
# Where rows come in groups, large jumps are commoner than the usual ones suggest.
_IN_GROUPS = 1.25
# However still a level has been, sampling can move it by this many standard errors of the column's mean.
_STANDARD_ERRORS = 2.5
# Levels are rounded, by far less than this many standard deviations.
_ROUNDING = 0.01
# A level is foretold by its median in this many windows.
_SPANS = (FEWEST_WINDOWS, RECENT)


class Jump(NamedTuple):
    """A level in the recent windows and now. `unit` is one standard deviation of its column."""

    level: Level
    before: float
    after: float
    limit: float
    unit: float

    @property
    def times_limit(self) -> float:
        return round((self.after - self.before) / self.limit, 2)

    def finding(self, previous: Mapping[str, float], column: ColumnReport, *, grouped: bool) -> Finding | None:
        """`previous` are the jumps of the window before. A group of rows can make any jump, but only once."""
        again = 0.5 < previous.get(self.level.key, 0.0) / self.times_limit < 2
        needed = TWICE if again else math.inf if grouped else _ONCE
        if abs(self.times_limit) < needed or self._is_a_few_rows(column):
            return None
        figures = self.level.in_words(self.before, self.after, column.histogram.labels)
        size, limit = abs(self.after - self.before) / self.unit, needed * self.limit / self.unit
        return Finding(kind="sudden", message=f"Against the recent windows, {figures}", value=size, limit=limit)

    def _is_a_few_rows(self, column: ColumnReport) -> bool:
        """A band that rests on the column's usual value has never varied, yet a row or two of others move it far.

        So its jump must also move the column's mean by more than sampling does.
        """
        band, reference, current = BANDS.get(self.level.what), column.reference, column.current
        if not (band and current and current.std and reference and reference.median is not None):
            return False
        if abs(self.before - reference.median) > _ROUNDING * self.unit:
            return False
        moved = abs(self.after - self.before) * (band.stop - band.start) / len(GRID)
        return moved < _STANDARD_ERRORS * current.std / math.sqrt(current.count)


def jumps_in(lane: Lane) -> Iterator[Jump]:
    """The levels that are past their limits."""
    rows, grouped = _apart(lane), lane.trails[-1].grouped
    # A party that arrives over two days is no break.
    rows = [row for row in rows if not (lane.levels[row].column in grouped and lane.levels[row].is_label)]
    if not rows:
        return
    known, broken = lane.known.take(rows, 0), lane.broken(rows)
    usual = known & ~broken
    past, waiting = usual.copy(), lane.trails[-2].jumps if lane.trails[1:] else {}
    past[:, -1] = False
    # A jump that waits for this window to confirm it is not usual.
    past[:, -2] &= [lane.levels[row].key not in waiting for row in rows]
    enough = (past.sum(axis=1) >= FEWEST_POINTS).tolist()
    if not any(enough):
        return
    rows = list(compress(rows, enough))
    known, broken, usual, past = np.compress(enough, [known, broken, usual, past], axis=1)
    table = without_cycle(lane.table.take(rows, 0), usual, lane.whole.phases)
    recents, leasts = _recent(lane, table, known, broken), least_jump_limits(table, past)
    for at, (row, recent, least) in enumerate(zip(rows, recents, leasts, strict=True)):
        if len(recent) < FEWEST_WINDOWS:
            continue
        after, befores = table.item(at, -1), {span: median(recent[-span:]) for span in _SPANS}
        # This settles nearly all, and saves learning their limits.
        if max(abs(after - before) for before in befores.values()) < TWICE * least:
            continue
        unit, values = lane.units.item(row), table[at, past[at]]
        # A level that moves smoothly is best foretold by its last few windows, and a noisy one by more.
        limit, span = min((jump_limit(values, span, SMALLEST_SHIFT * unit), span) for span in _SPANS)
        limit = _allowing_for_noise(limit, lane, row, usual[at])
        # After a change of unit the noise is in the new unit too.
        limit = max(limit, 3 * (max(recent) - min(recent))) if broken[at, -1] else limit
        if abs(after - befores[span]) >= TWICE * limit:
            yield Jump(lane.levels[row], befores[span], after, limit, unit)


def _allowing_for_noise(limit: float, lane: Lane, row: int, usual: Flags) -> float:
    """Groups make a window noisier, and so does having fewer rows than usual."""
    limit *= _IN_GROUPS if lane.levels[row].column in lane.trails[-1].grouped else 1
    counts = np.fmin(lane.counts(row), math.inf)
    count = counts.item(-1)
    limit *= math.sqrt(max(1, median(counts[usual].tolist()) / count)) if count < math.inf else 1
    return max(limit, lane.units.item(row) * max(SMALLEST_SHIFT, _STANDARD_ERRORS / math.sqrt(count)))


def _apart(lane: Lane) -> list[int]:
    """The few rows that are worth testing: far from some recent windows, by the steps that are usual between two."""
    usual = lane.steps[np.arange(len(lane.steps)), (lane.steps >= 0).sum(axis=1) // 2 - 1]
    least = np.fmax(SMALLEST_SHIFT * lane.units, 4 * usual)
    apart = np.abs(lane.table[:, -1 - 2 * RECENT : -1] - lane.table[:, -1:]) > least[:, None]
    return (apart.sum(axis=1) >= FEWEST_WINDOWS - 1).nonzero()[0].tolist()  # type: ignore[no-any-return]


def _recent(lane: Lane, table: Floats, known: Flags, broken: Flags) -> Iterator[list[float]]:
    """Each row's latest figures from windows that stood as this one does against the baseline.

    So a recovery is no jump.
    """
    places = slice(max(0 if lane.adjoining else lane.anchored, table.shape[1] - 1 - 2 * RECENT), -1)
    lasted = broken[:, -1 - FEWEST_WINDOWS :].all(axis=1, keepdims=True)
    alike = known[:, places] & np.where(broken[:, -1:], lasted & broken[:, places], ~broken[:, places])
    return (list(own)[-RECENT:] for own in map(compress, table[:, places].tolist(), alike.tolist()))
