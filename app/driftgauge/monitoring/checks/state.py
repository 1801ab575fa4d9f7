"""What deciding is given: the windows that are due, and what is known of the monitor."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time
from functools import cached_property
from statistics import median
from typing import NamedTuple

from driftgauge.monitoring.alerts.alert_rules import AlertKey, Course
from driftgauge.monitoring.alerts.lessons import Lesson
from driftgauge.monitoring.checks.past.calendars import Bounds
from driftgauge.monitoring.checks.past.level_tables import LevelTable
from driftgauge.monitoring.checks.past.trails import Trail
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.profiles import Profile
from driftgauge.report import Report
from driftgauge.signals.levels import Levels
from driftgauge.signals.readings import Readings
from driftgauge.tables import ColumnType
from driftgauge.verdicts import History

# A profile is large, so it is read only when it is wanted.
ReadProfile = Callable[[], Profile | None]


@dataclass(frozen=True)
class Baseline:
    """`profile` is None for a monitor's first window. `warming_up` says why the window cannot be judged yet."""

    profile: Profile | None
    history: History
    warming_up: str | None = None
    # Those of a reference's windows, oldest first.
    levels: dict[datetime, Levels] = field(default_factory=dict)
    # The columns that a reference has from the monitor's windows, in place of its own.
    accepted: frozenset[str] = frozenset()


@dataclass(frozen=True)
class FixedReference:
    """`volumes` are its rows by window. The monitor's own row counts are usual from the version `volumes_since` on."""

    version: int
    baseline: Callable[[], Baseline]
    volumes: dict[datetime, float]
    volumes_since: int

    @cached_property
    def median_volume(self) -> float:
        return median(self.volumes.values())

    @cached_property
    def largest_volume(self) -> float:
        return max(self.volumes.values(), default=0)


@dataclass(frozen=True)
class PastWindow:
    """A closed window that has rows, as later ones see it."""

    start: datetime
    end: datetime
    rows: int
    odd_size: bool
    reference_version: int | None
    status: str | None
    profile: ReadProfile | None
    readings: Readings | None
    trail: Trail | None = None
    shortfalls: dict[str, float] | None = field(default=None, kw_only=True)


class Record(NamedTuple):
    """What a window keeps of its check, even once that has expired."""

    reference_version: int | None = None
    odd_size: bool = False
    shortfalls: dict[str, float] | None = None


@dataclass(frozen=True)
class Due:
    """A window to decide on. One that is not `closed` is only scored.

    One whose rows have not changed has the report that it got `earlier`, and is here because a window before it has.
    `recorded` are the alerts as it last left them. One that is not `observed` has no report that could move those.
    """

    start: datetime
    end: datetime
    rows: int
    options: MonitorOptions
    reference: FixedReference | None
    profile: ReadProfile | None
    closed: bool = True
    earlier: Report | None = None
    readings: Readings | None = None
    recorded: Sequence[Course] = ()
    observed: bool = True
    trail: Trail | None = None
    record: Record = field(default=Record(), kw_only=True)
    # Its profile is kept for the baselines of later windows, and its own baseline is not.
    only_a_baseline: bool = field(default=False, kw_only=True)
    # Set if only labels have come. It reads any window's labelled predictions by its start, even once it has expired.
    predictions: Callable[[datetime], Profile | None] | None = field(default=None, kw_only=True)
    # It reads the windows that are on record as missing, from a time up to this one.
    missed_since: Callable[[datetime], Sequence["Due"]] = field(default=lambda _: (), kw_only=True)

    @property
    def version(self) -> int | None:
        return self.reference.version if self.reference else None

    @property
    def stands(self) -> bool:
        """Whether its check or its reference is gone, so that what is on record of it cannot be worked out again."""
        needs_one = self.options.baseline == "reference" and self.earlier and self.earlier.rows.reference
        return not self.observed or bool(needs_one and not self.reference)


@dataclass
class State:
    """All that deciding knows of a monitor.

    `past` is oldest first, and has every window from `known_since` on. `cuts` are times at which the data is known to
    begin or end. No window is missed in the `excused` spans, which were erased or are still to be checked.
    """

    types: Mapping[str, ColumnType]
    cuts: Sequence[datetime]
    past: dict[datetime, PastWindow] = field(default_factory=dict)
    courses: dict[AlertKey, Course] = field(default_factory=dict)
    excused: Sequence[tuple[datetime, datetime]] = ()
    known_since: datetime | None = None
    lessons: Sequence[Lesson] = ()
    # Up to this window, the alerts stay as they are on record.
    settled_until: datetime | None = None
    # These two follow from `past`, and only save going through it again for each window.
    # The last table of each lane, by its time of day if it has one.
    level_tables: dict[time | None, LevelTable] = field(default_factory=dict)
    # By the reference version from which row counts are usual, and by `min_rows`.
    bounds: dict[tuple[int, int], Bounds] = field(default_factory=dict)

    def is_cut(self, start: datetime, end: datetime) -> bool:
        return any(start < cut < end for cut in self.cuts)

    def can_miss(self, start: datetime) -> bool:
        return start >= (self.known_since or start) and not any(first <= start <= last for first, last in self.excused)
