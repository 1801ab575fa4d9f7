"""The runs of windows in which a column's levels are followed: the reference's windows, and then the monitor's own."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from functools import cached_property, partial
from itertools import islice
from zoneinfo import ZoneInfo

import numpy as np

from driftgauge.monitoring.checks.past.level_tables import LevelTable
from driftgauge.monitoring.checks.past.trails import TRAILED_WINDOWS, VALUES, Trail
from driftgauge.monitoring.checks.state import Due, PastWindow, State
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.signals.levels import Level, Levels
from driftgauge.timing import DAY, parse_length
from driftgauge.verdicts.trends import FEWEST_POINTS, Flags

# Over fewer days than this, a morning's rise cannot be told from a trend.
_FEWEST_DAYS = timedelta(days=3)
_NO_TABLE = LevelTable()
# The kinds of level of a column that are to be followed, each with one standard deviation in its own terms.
Units = Mapping[str, float]


@dataclass(frozen=True)
class Lane:
    """`table` has a row for each of `levels` and a column for each window, with NaN where there is no figure.

    The first `anchored` windows are the reference's. `trails` are of the others, and end with the one that is being
    judged.
    """

    levels: list[Level]
    table: Floats
    # One standard deviation of each level's column.
    units: Floats
    # With the levels that are not followed too.
    whole: LevelTable
    anchored: int
    trails: list[Trail]
    # Whether its windows are at different times of the day.
    hourly: bool

    @property
    def adjoining(self) -> bool:
        """Whether the reference's windows lead straight up to the monitor's own."""
        if self.anchored < 2:
            return False
        before, last, first = self.whole.starts[self.anchored - 2 : self.anchored + 1]
        return timedelta(0) < first - last <= 3 * (last - before)

    @cached_property
    def known(self) -> Flags:
        return ~np.isnan(self.table)

    @cached_property
    def steps(self) -> Floats:
        """How far each level moved from one window to the next, smallest first and then NaN."""
        steps: Floats = np.abs(self.table[:, 1:] - self.table[:, :-1])
        steps.sort()
        return steps

    def counts(self, row: int) -> Floats:
        """The number of values behind each figure. All are NaN if the last window has too few."""
        place = self.whole.rows.get(Level("count", self.levels[row].column).key)
        return np.full(len(self.whole.phases), np.nan) if place is None else self.whole.figures[place]

    def broken(self, rows: Sequence[int]) -> Flags:
        """For each row, the windows in which its level's column had drifted from its baseline, or had jumped."""
        broken = np.zeros((len(rows), len(self.whole.phases)), bool)
        for own, level in zip(broken, map(self.levels.__getitem__, rows), strict=True):
            if places := self._broken.get((level.column, aspect_of_level(level))):
                own.put(places, True)
        return broken

    @cached_property
    def _broken(self) -> dict[tuple[str, str], list[int]]:
        places: dict[tuple[str, str], list[int]] = {}
        for place, trail in enumerate(self.trails, self.anchored):
            if trail.drifted or trail.jumped:
                for column, aspects in (*trail.drifted.items(), *trail.jumped.items()):
                    for aspect in aspects:
                        places.setdefault((column, aspect), []).append(place)
        return places


def aspect_of_level(level: Level) -> str:
    return "nulls" if level.what == "nulls" else VALUES


def trailed_before(due: Due, state: State) -> list[PastWindow]:
    """The latest windows that left a trail, oldest first."""
    return _comparable(islice(reversed(state.past.values()), TRAILED_WINDOWS), due)[::-1]


def earlier_days(start: datetime, options: MonitorOptions) -> list[datetime]:
    """For a window of under a day, the starts at the same time of earlier days, newest first."""
    short = options.window and parse_length(options.window).span < DAY
    return options.same_phases(start, "1d", TRAILED_WINDOWS) if short else []


def lanes_of(
    due: Due, trail: Trail, latest: list[PastWindow], units: Mapping[str, Units], state: State
) -> Iterator[Lane]:
    """The `latest` windows and, if those are shorter than a day, the same time of each day, which reaches further.

    `units` are by column.
    """
    zone, reference = ZoneInfo(due.options.timezone), due.reference.baseline().levels if due.reference else {}
    runs: list[tuple[time | None, dict[datetime, Levels], list[PastWindow]]] = [(None, reference, latest)]
    if days := earlier_days(due.start, due.options):
        clock = due.start.astimezone(zone).time()
        alike = {start: own for start, own in reference.items() if start.astimezone(zone).time() == clock}
        daily = (clock, alike, _comparable(filter(None, map(state.past.get, reversed(days))), due))
        runs = [daily, *runs] if latest and due.start - latest[0].start >= _FEWEST_DAYS else [daily]
    weekly = bool(due.options.window) and parse_length(due.options.window).span <= DAY
    for time_of_day, anchor, windows in runs:
        own = {one.start: one.trail for one in windows if one.trail and one.trail.levels} | {due.start: trail}
        if len(anchor) + len(own) < FEWEST_POINTS:
            continue
        hourly = bool(days) and time_of_day is None
        starts, trails = [*anchor, *own], list(own.values())
        whole = state.level_tables[time_of_day] = state.level_tables.get(time_of_day, _NO_TABLE).moved_to(
            starts,
            [*anchor.values(), *[one.levels for one in trails]],
            len(anchor),
            partial(_phase, zone=zone, hourly=hourly, weekly=weekly),
        )
        sizes = np.array([units.get(level.column, {}).get(level.kind, 0.0) for level in whole.levels])
        if len(rows := sizes.nonzero()[0]):
            levels = [whole.levels[row] for row in rows.tolist()]
            yield Lane(levels, whole.figures.take(rows, 0), sizes[rows], whole, len(anchor), trails, hourly)


def _phase(start: datetime, *, zone: ZoneInfo, hourly: bool, weekly: bool) -> int:
    local = start.astimezone(zone)
    return local.hour if hourly else local.weekday() if weekly else 0


def _comparable(windows: Iterable[PastWindow], due: Due) -> list[PastWindow]:
    """Those that were checked against another reference say nothing, unless only some columns were accepted since."""
    found, reference, version = [], due.reference, due.version
    akin = range(reference.volumes_since, reference.version) if reference else ()
    for window in windows:
        if window.trail and window.reference_version == version:
            found.append(window)
        elif window.trail and reference and window.reference_version in akin:
            found.append(replace(window, trail=window.trail.without(reference.baseline().accepted)))
    return found
