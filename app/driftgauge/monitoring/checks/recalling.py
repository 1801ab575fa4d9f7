"""Reading from the database what deciding needs to know of the windows before a run."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, time
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from driftgauge.comparing.profiling import LEARNED_WINDOWS
from driftgauge.monitoring.alerts.alert_rules import courses_from_json, still_open
from driftgauge.monitoring.alerts.expecting import lessons_of
from driftgauge.monitoring.checks.past.lanes import earlier_days
from driftgauge.monitoring.checks.past.level_tables import LevelTable
from driftgauge.monitoring.checks.past.trails import TRAILED_WINDOWS, trail_from_json
from driftgauge.monitoring.checks.state import PastWindow, State
from driftgauge.monitoring.ingest import ledgers
from driftgauge.monitoring.lookup import options_of, width_of
from driftgauge.monitoring.monitor_options import MonitorOptions, Seasonal
from driftgauge.profiles import Profile
from driftgauge.profiles.profile import POINTS
from driftgauge.store import Database
from driftgauge.store.schema import Check, Ledger, Monitor, PullState, Window

# Nine weeks of hours. Of shorter windows, those at the same time on earlier days are read as well.
_RECENT_WINDOWS = 1500
# Profiles are kept decoded up to about this many values, which take 30 bytes each.
_MOST_HELD_VALUES = 8_000_000
_CHECKED = (
    select(Window.start, Window.end, Window.rows, Window.odd_size, Window.reference_version, Check.status)
    .add_columns(Window.shortfalls, Window.id, Window.profile.is_not(None))
    .outerjoin_from(Window, Check)
    .where(Window.closed, Window.rows > 0)
)


class Recollection:
    """A monitor's past windows, for runs that follow each other. Each run reads only what it alone can ask for."""

    def __init__(self, database: Database, options: MonitorOptions, monitor: Monitor, first: Window) -> None:
        self._database, self._options = database, options
        self._past: dict[datetime, PastWindow] = {}
        self._known_since: datetime | None = None
        self._level_tables: dict[time | None, LevelTable] = {}
        # The baselines of neighbouring windows share most of their profiles.
        values = width_of(monitor) * min(POINTS, max(first.rows or 0, options.min_rows))
        held = 2 + min(options.baseline_reach, _MOST_HELD_VALUES // values)
        self._profile = lru_cache(held)(partial(stored_profile, database))

    def state_before(self, monitor: Monitor, run: Sequence[Window]) -> State:
        """As the monitor stood before the first of these windows, as far as any of them can ask."""
        own = Window.monitor_id == monitor.id
        unchecked = select(Window.start).where(own, ~Window.closed, Window.start < run[-1].start)
        with self._database.read() as session:
            if not self._past:
                self._read_recent(session, _CHECKED.where(own, Window.start < run[0].start))
            courses = None
            if self._past:
                self._read_alike(session, own, run)
                newest = Window.start == next(reversed(self._past))
                courses = session.scalar(select(Window.courses).where(own, newest))
            lessons = lessons_of(session, monitor)
            pulled_from = session.scalar(select(PullState.starts_at).where(PullState.monitor_id == monitor.id))
            waiting = session.scalars(unchecked.where(Window.waiting_since.is_not(None))).all()
        erased = [(_instant(first), _instant(last)) for first, last in monitor.erased_spans or ()]
        excused = erased + [(at, at) for at in set(waiting) - {window.start for window in run}]
        # A monitor that was made, or whose source starts, part-way through a window saw only some of its rows.
        cuts = [pulled_from or monitor.created_at]
        open_courses = still_open(courses_from_json(courses))
        return State(
            monitor.types,
            cuts,
            dict(self._past),
            open_courses,
            excused,
            self._known_since,
            lessons,
            monitor.settled_until,
            level_tables=dict(self._level_tables),
        )

    def add(self, run: Sequence[Window], state: State) -> None:
        """Take in a run that has been stored, from the `state` that deciding left. Its profiles are let go."""
        self._level_tables = state.level_tables
        for window in run:
            decided = state.past[window.start]
            self._past[window.start] = replace(decided, profile=decided.profile and partial(self._profile, window.id))

    def _read_recent(self, session: Session, earlier: Select[*tuple[Any, ...]]) -> None:
        newest, reach = earlier.order_by(Window.start.desc()), self._options.baseline_reach
        most = max(2 * reach, _RECENT_WINDOWS)
        self._read(session, newest.limit(most))
        self._known_since = next(iter(self._past)) if len(self._past) == most else None
        if self._known_since:
            self._read(session, newest.where(~Window.odd_size).limit(LEARNED_WINDOWS))
            self._read(session, earlier.order_by(Window.start).limit(1))
        if reach:
            learned = newest.add_columns(Check.readings).where(Check.readings.is_not(None))
            for *row, readings in session.execute(learned.limit(LEARNED_WINDOWS)):
                self._past[row[0]] = replace(self._as_past(row), readings=readings)
            self._past = dict(sorted(self._past.items()))

    def _read_alike(self, session: Session, own: ColumnElement[bool], run: Sequence[Window]) -> None:
        """The windows that are like the run's by the calendar, and the trails that the run is judged by."""
        days = {at for one in run for at in earlier_days(one.start, self._options)}
        if since := self._known_since:
            alike = (days | _alike_starts(run, self._options)) - self._past.keys()
            if older := [at for at in alike if at < since]:
                self._read(session, _CHECKED.where(own, Window.start.in_(older)))
        trailed = days.union(islice(reversed(self._past), TRAILED_WINDOWS))
        if unread := [at for at in trailed if at in self._past and self._past[at].trail is None]:
            trails = select(Window.start, Window.trail).where(own, Window.start.in_(unread))
            for at, trail in session.execute(trails):
                self._past[at] = replace(self._past[at], trail=trail_from_json(trail))

    def _read(self, session: Session, query: Select[*tuple[Any, ...]]) -> None:
        found = {row[0]: self._as_past(row) for row in session.execute(query)}
        self._past = dict(sorted((found | self._past).items()))

    def _as_past(self, row: Sequence[Any]) -> PastWindow:
        start, end, rows, odd_size, version, status, shortfalls, window_id, has_profile = row
        profile = partial(self._profile, window_id) if has_profile else None
        return PastWindow(start, end, rows, odd_size, version, status, profile, None, shortfalls=shortfalls)


def state_before(
    database: Database, monitor: Monitor, run: Sequence[Window], options: MonitorOptions | None = None
) -> State:
    """For a run that stands alone."""
    return Recollection(database, options or options_of(monitor), monitor, run[0]).state_before(monitor, run)


def stored_profile(database: Database, window_id: int) -> Profile | None:
    query = select(Window.profile, Ledger.labels).outerjoin_from(Window, Ledger).where(Window.id == window_id)
    with database.read() as session:
        data, labels = session.execute(query).first() or (None, None)
    return ledgers.labelled(Profile.from_bytes(data), labels) if data else None


def _alike_starts(run: Sequence[Window], options: MonitorOptions) -> set[datetime]:
    periods = {"1w": 8, "1d": 14, "1mo": 2} if options.window else {}
    if isinstance(options.baseline, Seasonal):
        periods[options.baseline.period] = max(14, min(options.baseline_reach, 20_000 // len(run)))
    return {
        at for one in run for period, count in periods.items() for at in options.same_phases(one.start, period, count)
    }


def _instant(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
