"""Storing a run of decisions: checks, scores, alerts and their messages, all in one transaction."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from driftgauge.monitoring.alerts import reconciling, transitions
from driftgauge.monitoring.alerts.alert_rules import courses_to_json
from driftgauge.monitoring.checks import passes
from driftgauge.monitoring.checks.deciding import Decision
from driftgauge.monitoring.checks.past.trails import trail_to_json
from driftgauge.monitoring.checks.state import PastWindow
from driftgauge.monitoring.checks.storing import new_checks, store_checks
from driftgauge.monitoring.checks.unwatched import unjudged_in
from driftgauge.monitoring.ingest.windows import Fold, add_windows, store_folds
from driftgauge.monitoring.lookup import options_of
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.monitoring.notify.outbox import LONGEST_HOLD, SHORT_HOLD, Outbox
from driftgauge.store import Database
from driftgauge.store.schema import Monitor, Window
from driftgauge.timing import parse_length

# With windows of seconds, a busy moment must not make live data look like history.
_LAG_MARGIN = timedelta(minutes=1)


@dataclass
class Run:
    """The monitor and its windows as they were read, the window before those, and what was made of them."""

    monitor: Monitor
    windows: dict[datetime, Window]
    previous: PastWindow | None
    is_due: passes.IsDue
    folds: dict[datetime, Fold] = field(default_factory=dict)
    decisions: list[Decision] = field(default_factory=list)


class _Outdated(Exception):
    """Something that the run was decided on has changed since."""


def commit_run(database: Database, run: Run, now: datetime) -> set[int]:
    """Returns the ids of the windows stored. None are if the run must be decided again, on newer data."""
    checks, last = new_checks(run.decisions, now), run.decisions[-1]
    since = run.previous.end if run.previous else run.decisions[0].due.start
    try:
        with database.write() as session:
            monitor = _lock_unchanged(session, run.monitor)
            stored = _store_windows(session, monitor, run, now)
            store_checks(session, monitor.id, {stored[start].id: check for start, check in checks.items()})
            if last.due.closed:
                missed = [one.due.start for one in run.decisions if not one.due.rows]
                stale = Window.start.between(since, last.due.start) & (Window.rows == 0) & Window.start.not_in(missed)
                session.execute(delete(Window).where(Window.monitor_id == monitor.id, stale))
                monitor.pass_at, monitor.pass_from = last.due.start, min(monitor.pass_from or since, since)
                _follow_if_caught_up(session, monitor, run, now)
            transitions.set_condition(session, monitor, "check_failed", None, now)
            if monitor.retry_at:
                monitor.due_at, monitor.retry_at = now, None
    except _Outdated:
        return set()
    return {run.windows[one.due.start].id for one in run.decisions if one.due.rows}


def end_pass(database: Database, seen: Monitor, now: datetime) -> bool:
    """Whether there was a pass to end. Its last windows may have been erased while it was under way."""
    if seen.pass_at is None and seen.pass_from is None:
        return False
    try:
        with database.write() as session:
            monitor = _lock_unchanged(session, seen)
            if monitor.pass_from:
                reconciling.step_alerts(session, monitor, monitor.pass_from, now)
            monitor.pass_at = monitor.pass_from = None
    except _Outdated:
        pass
    return True


def _lock_unchanged(session: Session, seen: Monitor) -> Monitor:
    monitor = session.get(Monitor, seen.id, with_for_update=True)
    if monitor is None or (monitor.revision, monitor.runs) != (seen.revision, seen.runs):
        raise _Outdated
    monitor.runs += 1
    return monitor


def _store_windows(session: Session, monitor: Monitor, run: Run, now: datetime) -> dict[datetime, Window]:
    dues = [decision.due for decision in run.decisions]
    query = select(Window).where(Window.monitor_id == monitor.id, Window.start.between(dues[0].start, dues[-1].start))
    stored = {window.start: window for window in session.scalars(query)}
    missed = [(due.start, due.end) for due in dues if not due.rows and due.start not in stored]
    stored |= add_windows(session, monitor, missed, now)
    for due in dues:
        window = stored.get(due.start)
        if window is None or (window.id != run.windows[due.start].id if due.rows else window.rows):
            raise _Outdated
    if not store_folds(session, monitor, list(run.folds.values())):
        raise _Outdated
    for decision in run.decisions:
        _mark_decided(stored[decision.due.start], run, decision, now)
    session.flush()
    return stored


def _mark_decided(window: Window, run: Run, decision: Decision, now: datetime) -> None:
    due = decision.due
    if not due.rows:
        window.unscored = False
    elif due.start in run.folds:
        window.unscored = window.unfolded_batches > 0
        window.waiting_since = window.waiting_since if not due.closed else now if window.unscored else None
    elif run.is_due(read := run.windows[due.start]):
        if window.revision != read.revision or window.unfolded_batches or window.unscored != read.unscored:
            raise _Outdated
        window.unscored, window.waiting_since = False, None  # Its profile went while it waited.
    if due.rows and window.label_arrivals != run.windows[due.start].label_arrivals:
        window.unscored, window.waiting_since = window.unscored or not due.closed, window.waiting_since or now
    if due.closed:
        window.closed, window.courses = True, courses_to_json(decision.courses)
        if decision.report:
            window.reference_version, window.odd_size, window.shortfalls = decision.record
            window.trail = trail_to_json(decision.trail)


def _follow_if_caught_up(session: Session, monitor: Monitor, run: Run, now: datetime) -> None:
    """Alerts wait until the pass has been through every checked window, so that people hear only of the outcome."""
    assert monitor.pass_from is not None and monitor.pass_at is not None
    if passes.is_checked_after(session, monitor, monitor.pass_at):
        return
    later = select(Window).where(Window.monitor_id == monitor.id, Window.start > monitor.pass_at, Window.rows > 0)
    following, options = session.scalar(later.order_by(Window.start).limit(1)), options_of(monitor)
    more = following is not None and run.is_due(following) and following.end is not None and following.end <= now
    newest, outbox = run.decisions[-1], Outbox.of(session, monitor, now)
    hold = LONGEST_HOLD if more else _hold_for(newest.due.end, options, now)
    # The news of several windows is a summary, even if it need not wait.
    outbox.hold(LONGEST_HOLD if len(run.decisions) > 1 else hold)
    reconciling.step_alerts(session, monitor, monitor.pass_from, now)
    outbox.hold(hold)
    monitor.pass_at, monitor.pass_from = monitor.pass_at if more else None, None
    if (report := newest.report) and newest.due.rows:
        monitor.unjudged = unjudged_in(report)
        if options.baseline != "reference" or monitor.known_segments is None:
            monitor.known_segments = [list(one.segment.values()) for one in report.segments if one.rows.reference]


def _hold_for(end: datetime, options: MonitorOptions, now: datetime) -> timedelta:
    """News of old windows waits for more history to arrive, so that a backlog is one message."""
    if options.window is None:
        return timedelta(0)
    usual_lag = parse_length(options.window).span + parse_length(options.delay, allow_zero=True).span
    return SHORT_HOLD if now - end > usual_lag + _LAG_MARGIN else timedelta(0)
