"""Row counts by time, and the windows in them that are alike by the calendar."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import count, islice
from statistics import median
from typing import NamedTuple
from zoneinfo import ZoneInfo

from driftgauge.monitoring.monitor_options import MonitorOptions, Seasonal
from driftgauge.timing import INSTANT, parse_length


class Cycle(NamedTuple):
    """Windows a whole number of `period`s apart are alike. `most` of them are looked at."""

    period: str
    most: int
    weekends_apart: bool = False


def cycles_of(options: MonitorOptions) -> Sequence[Cycle]:
    """The one whose windows are most alike comes first. In the last, any window is like any other."""
    return _cycles(options.window, options.baseline.period if isinstance(options.baseline, Seasonal) else None)


@lru_cache(maxsize=64)
def _cycles(window: str, season: str | None) -> Sequence[Cycle]:
    cycles = [Cycle(season, 8)] if season else []
    cycles += [Cycle("1w", 8), Cycle("1d", 14, weekends_apart=True), Cycle("1d", 14), Cycle("1h", 14)]
    span = parse_length(window).span
    longer = [one for one in cycles if parse_length(one.period).span + one.weekends_apart * INSTANT > span]
    return (*dict.fromkeys(longer), Cycle(window, 28))


@dataclass
class Bounds:
    """The starts of the windows that bound a monitor's own calendar, as of the window at `read_up_to`."""

    read_up_to: datetime | None = None
    first: datetime | None = None
    # With enough rows to score.
    first_full: datetime | None = None
    last: datetime | None = None
    # Of a usual size, and how many have come since.
    last_usual: datetime | None = None
    unusual: int = 0

    def add(self, start: datetime, *, full: bool, usual: bool) -> None:
        self.first, self.last = self.first or start, start
        self.first_full = self.first_full or (start if full else None)
        self.last_usual, self.unusual = (start, 0) if usual else (self.last_usual, self.unusual + 1)


@dataclass(frozen=True)
class Calendar:
    """`rows` gives the count of a window from `first` to `last` by its start: 0 if it is missing, None if unknown."""

    rows: Callable[[datetime], float | None]
    first: datetime
    last: datetime
    options: MonitorOptions

    def alike(self, start: datetime, cycle: Cycle) -> dict[datetime, float]:
        """The nearest windows that are like the one at `start`: those before it, and then those after."""
        others: Iterator[datetime] = islice(self._walk(start, cycle.period), cycle.most)
        if cycle.weekends_apart:
            weekend = self._is_weekend(start)
            others = (other for other in others if self._is_weekend(other) == weekend)
        return {other: rows for other in others if (rows := self.rows(other)) is not None}

    def usual(self, start: datetime) -> float | None:
        """The median of the windows that are most like this one. None if they are mostly missing."""
        for cycle in cycles_of(self.options):
            if counts := list(self.alike(start, cycle).values()):
                return usual_of(counts)
        return None

    def last_windows(self, most: int) -> dict[datetime, float]:
        found = self.alike(self.last, Cycle(self.options.window or "", most - 1))
        return found if (rows := self.rows(self.last)) is None else {self.last: rows, **found}

    def newest(self, most: int, cycle: Cycle) -> Iterator[tuple[float, float]]:
        """The last windows where rows are usual: the count of each, and its usual count in `cycle`."""
        for start, rows in self.last_windows(most).items():
            if usual := usual_of(list(self.alike(start, cycle).values())):
                yield rows, usual

    def _is_weekend(self, start: datetime) -> bool:
        return start.astimezone(ZoneInfo(self.options.timezone)).weekday() >= 5

    def _walk(self, start: datetime, period: str) -> Iterator[datetime]:
        first, last, span = self.first, self.last, parse_length(period).span
        for way, near in ((1, last), (-1, first)):
            backs = count(way * max(1, way * (start - near) // span), way)
            for other in self.options.phases_back(start, period, backs):
                if other < first if way > 0 else other > last:
                    break
                if first <= other <= last and other != start:
                    yield other


def usual_of(counts: list[float]) -> float | None:
    present = list(filter(None, counts))
    return median(present) if 2 * len(present) > len(counts) else None
