"""Checking a monitor's windows: read a run of them, decide outside any lock, and store the decisions together."""

from collections.abc import Sequence
from datetime import datetime

from polars.exceptions import PanicException
from sqlalchemy import select
from sqlalchemy.orm import undefer

from driftgauge.monitoring import lookup
from driftgauge.monitoring.alerts.alert_rules import courses_from_json, courses_to_json
from driftgauge.monitoring.checks import passes
from driftgauge.monitoring.checks.committing import Run, commit_run, end_pass
from driftgauge.monitoring.checks.deciding import decide
from driftgauge.monitoring.checks.recalling import Recollection
from driftgauge.monitoring.checks.run_reading import RunReader
from driftgauge.monitoring.checks.state import State
from driftgauge.monitoring.ingest import windows
from driftgauge.monitoring.lookup import options_of
from driftgauge.monitoring.paging import Span
from driftgauge.store import Database
from driftgauge.store.database import OUTAGES
from driftgauge.store.schema import Monitor, Window
from driftgauge.timing import INSTANT

# After this many runs the past is read afresh, so that a long pass does not hold ever more of it.
_MOST_RECOLLECTED_RUNS = 32


class Checker:
    """Checks one monitor, run after run. What one run has read serves the next, unless the monitor changed between."""

    _reader: RunReader
    _recollection: Recollection

    def __init__(self, database: Database) -> None:
        self._database = database
        self._revision: tuple[int, int] | None = None
        # The monitor's `runs` and `pass_at` as the last run left them.
        self._reached: tuple[int, datetime] | None = None

    def check_next(self, monitor: Monitor, now: datetime, is_due: passes.IsDue) -> set[int] | None:
        """Decide on the next run of windows, and return the ids of those stored. None if there is nothing to do."""
        database = self._database
        with database.read() as session:
            chosen = passes.next_run(session, monitor, is_due)
        if not chosen:
            return set() if end_pass(database, monitor, now) else None
        if chosen[0].end is None:
            close_run(database, monitor, now)
            return set()
        # One that is still open is scored by itself, since no later window learns from it.
        chosen = [window for window in chosen if window.end and passes.has_ended(window, monitor, now)] or chosen[:1]
        self._forget_if_changed(monitor, chosen[0])
        run, state = self._decided(monitor, chosen, now, is_due)
        stored, last = commit_run(database, run, now), run.decisions[-1].due
        self._reached = None
        if stored and last.closed:
            self._recollection.add(list(run.windows.values()), state)
            self._reached = monitor.runs + 1, last.start
        return stored

    def _forget_if_changed(self, monitor: Monitor, first: Window) -> None:
        if self._revision != (monitor.id, monitor.revision):
            self._revision, self._reached = (monitor.id, monitor.revision), None
            self._reader = RunReader(self._database, monitor)
        if self._reached != (monitor.runs, monitor.pass_at) or monitor.runs % _MOST_RECOLLECTED_RUNS == 0:
            self._recollection = Recollection(self._database, self._reader.options, monitor, first)

    def _decided(
        self, monitor: Monitor, chosen: Sequence[Window], now: datetime, is_due: passes.IsDue
    ) -> tuple[Run, State]:
        """A run that fails is halved. So the windows before a failing one are stored, and it then fails alone."""
        while True:
            state = self._recollection.state_before(monitor, chosen)
            previous = next(reversed(state.past.values()), None)
            run = Run(monitor, {window.start: window for window in chosen}, previous, is_due)
            try:
                run.decisions += decide(self._reader.dues(run, now), state)
            except (Exception, PanicException) as error:
                if len(chosen) == 1 or isinstance(error, OUTAGES):
                    raise
                chosen = chosen[: len(chosen) // 2]
            else:
                return run, state


def check_now(database: Database, name: str, now: datetime, rescore: Span | None = None) -> Sequence[int]:
    """Score every window with unscored rows, the open one too, and return the ids of those windows.

    The stored windows that overlap `rescore` are scored again as well, under today's options and reference.
    """
    close_run(database, monitor := lookup.get_monitor(database, name), now)
    if rescore:
        want_rescored(database, name, rescore, now)
    with database.read() as session:
        waiting = windows.waiting(session, lookup.find(session, name))
    scored = [window.id for window in waiting if _needs(window, now)]
    wanted = set(scored)

    def is_due(window: Window) -> bool:
        return window.id in wanted and _needs(window, now)

    checker = Checker(database)
    with database.checking_alone(monitor.id):
        while (done := checker.check_next(lookup.get_monitor(database, name), now, is_due)) is not None:
            wanted -= done
    return scored


def close_run(database: Database, monitor: Monitor, now: datetime) -> None:
    """End the window that a monitor with no `window` is filling. Later rows start the next."""
    if options_of(monitor).window is None:
        with database.write() as session:
            session.get(Monitor, monitor.id, with_for_update=True)
            for window in session.scalars(select(Window).where(Window.monitor_id == monitor.id, Window.end.is_(None))):
                window.end = max(now, window.last_arrival_at + INSTANT)


def want_rescored(database: Database, name: str, span: Span, now: datetime) -> None:
    with database.write() as session:
        monitor = lookup.find(session, name, lock=True)
        since, until = span.bounds(options_of(monitor).timezone)
        stored = select(Window).where(lookup.rescorable(monitor))
        stored = stored.where(*([Window.end > since] if since else []), *([Window.start < until] if until else []))
        for window in session.scalars(stored.options(undefer(Window.courses))).all():
            # What somebody marked as expected stays so, whatever the options and the reference are now.
            expected = [course for course in courses_from_json(window.courses) if course.resolution == "expected"]
            window.unscored, window.waiting_since, window.reference_version = True, now, None
            window.courses = courses_to_json(expected)
        monitor.pass_at = None
        lookup.mark_changed(monitor, now)


def _needs(window: Window, now: datetime) -> bool:
    if window.waiting_since is None or window.end is None:
        return False
    return window.unscored or window.closed or window.end <= now
