"""Whether a column has crept away, by steps too small to show in any one window."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

import numpy as np

from driftgauge.monitoring.checks.past.lanes import Lane
from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.report import ColumnReport, Finding
from driftgauge.signals.levels import BANDS, Level
from driftgauge.verdicts.column_verdict import SMALLEST_SHIFT
from driftgauge.verdicts.history import FEWEST_WINDOWS
from driftgauge.verdicts.trends import FEWEST_POINTS, RECENT, Flags, Trend, trends_in, without_cycle

# The chance that a window of a table in which nothing creeps gets a `gradual` finding, shared out among its levels.
FALSE_ALARM_RATE = 0.001
# The smallest moves that matter, in the column's standard deviations. One end of it is a smaller matter than all.
_FLOOR, _FLOOR_OF_ENDS = SMALLEST_SHIFT, 1.5 * SMALLEST_SHIFT
# A move that single windows often make does not matter either, however sure it is. This is in their deviations.
_BEYOND_NOISE = 3.5


def gradual_findings(lanes: Sequence[Lane], columns: Mapping[str, ColumnReport]) -> Iterator[tuple[Level, Finding]]:
    """The middle of a column comes before its ends."""
    alpha = FALSE_ALARM_RATE / max(1, sum(len(lane.levels) for lane in lanes))
    for lane in lanes:
        floors = lane.units * [_FLOOR_OF_ENDS if level.what in ("low", "high") else _FLOOR for level in lane.levels]
        for row, trend in _trends(lane, floors):
            size, limit = abs(trend.after - trend.before), max(floors.item(row), _BEYOND_NOISE * trend.noise)
            if size > limit and trend.p_value() <= alpha:
                level, unit, since = lane.levels[row], lane.units.item(row), lane.whole.starts[trend.start]
                message = _in_words(level, trend, columns[level.column])
                yield (
                    level,
                    Finding(kind="gradual", message=message, value=size / unit, limit=limit / unit, since=since),
                )


def _trends(lane: Lane, floors: Floats) -> list[tuple[int, Trend]]:
    moved = _moved(lane, floors)
    broken = dict(zip(moved, lane.broken(moved), strict=True))
    followed = {
        row: own
        for row in moved
        if np.count_nonzero((own := _followed(lane, lane.known[row], broken[row]))[0]) >= FEWEST_POINTS
    }
    if not followed:
        return []
    kept, steps = np.array([own for own, _ in followed.values()]), [own for _, own in followed.values()]
    # Sampling alone moves a share by this much, even where it is too small to have been kept.
    noises = [
        median(lane.counts(row)[own].tolist()) ** -0.5 if lane.levels[row].is_label else floors.item(row) / 10
        for row, own in zip(followed, kept, strict=True)
    ]
    table = without_cycle(lane.table.take(list(followed), 0), kept, lane.whole.phases)
    trends = trends_in(table, kept, lane.anchored, noises, steps)
    return [
        (row, trend._replace(start=_start(trend, figures, own, broken[row])))
        for row, trend, figures, own in zip(followed, trends, table, kept, strict=True)
        if trend
    ]


def _start(trend: Trend, figures: Floats, kept: Flags, broken: Flags) -> int:
    """A ramp that is fitted to two steps starts well before the first, in windows that show nothing of it."""
    breaks = (broken & kept)[trend.start :]
    if not (trend.ramp and (lead := int(breaks.argmax()))):
        return trend.start
    places = kept[trend.start : trend.start + lead].nonzero()[0]
    fitted = (trend.after - trend.before) * (places.mean() + 1) / len(breaks)
    seen = figures[trend.start + places].mean() - trend.before
    return trend.start if abs(seen - fitted) < abs(seen) else trend.start + lead


def _moved(lane: Lane, floors: Floats) -> list[int]:
    """The few rows that are worth testing: the latest windows are well apart from the mean of some earlier ones."""
    table, seen = np.where(lane.known, lane.table, 0.0), lane.known.cumsum(axis=1)
    latest = table[:, -FEWEST_WINDOWS:].sum(axis=1) / lane.known[:, -FEWEST_WINDOWS:].sum(axis=1)
    first = max(0, lane.anchored - 1)
    means = table.cumsum(axis=1)[:, first:] / np.where(seen[:, first:] >= FEWEST_WINDOWS, seen[:, first:], np.nan)
    # The lower quartile of the steps between windows is under half of their noise, even with a weekly cycle.
    steps = lane.steps[np.arange(len(table)), np.maximum(0, seen[:, -1] // 4 - 1)]
    least = 0.6 * np.fmax(floors, _BEYOND_NOISE * 2 * steps)
    return (np.abs(means - latest[:, None]) > least[:, None]).any(axis=1).nonzero()[0].tolist()  # type: ignore[no-any-return]


def _followed(lane: Lane, known: Flags, broken: Flags) -> tuple[Flags, bool]:
    """The windows that count, and whether a lasting step does. A past baseline absorbs a step."""
    if broken[-1]:  # All that is left to say is whether it came little by little.
        return known, False
    kept, anchored = known & ~broken, np.count_nonzero(known[: lane.anchored]) >= RECENT
    if not anchored and len(lasted := (broken[1:] & broken[:-1]).nonzero()[0]):
        kept[: lasted[-1] + 2] = False
    return kept, bool(anchored) and not lane.hourly


def _in_words(level: Level, trend: Trend, column: ColumnReport) -> str:
    rose, figures = trend.after > trend.before, level.in_words(trend.before, trend.after, column.histogram.labels)
    if level.what not in BANDS:
        return f"{'Little by little' if trend.ramp else 'In window after window'}, {figures}"
    if trend.ramp:
        return f"Values have crept {'up' if rose else 'down'}: {figures}"
    return f"Values have stayed {'higher' if rose else 'lower'}: {figures}"
