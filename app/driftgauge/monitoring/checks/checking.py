"""Scoring a window, and storing its check, its scores and its alert step together."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import delete, exists, insert, select
from sqlalchemy.orm import Session

from driftgauge.comparing.comparison import compare_profiled
from driftgauge.monitoring import lookup
from driftgauge.monitoring.alerts import transitions
from driftgauge.monitoring.checks.deciding import Due, decide
from driftgauge.monitoring.checks.recalling import state_before
from driftgauge.monitoring.ingest import windows
from driftgauge.monitoring.lookup import options_of
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.monitoring.notify.outbox import LONGEST_HOLD, SHORT_HOLD, Outbox
from driftgauge.options import Options
from driftgauge.report import Report
from driftgauge.signals.readings import segment_key
from driftgauge.store import Database
from driftgauge.store.schema import Check, Monitor, Score, Window
from driftgauge.tables import Limits
from driftgauge.timing import INSTANT, parse_length
from driftgauge.verdicts import changed_pair

# With windows of seconds, a busy moment must not make live data look like history.
_LAG_MARGIN = timedelta(minutes=1)


def compare_and_store(
    database: Database, reference: Any, current: Any, options: Options, now: datetime, limits: Limits | None = None
) -> Check:
    report, sides = compare_profiled(reference, current, options, limits)
    check = Check(closed=True, monitor=None, **_fields(report, options, now))
    if changed_pair.moved_together(report) and (pair := changed_pair.changed_pair(report, sides)):
        check.pair = pair.to_json()
    with database.write() as session:
        session.add(check)
    return check


def check_now(database: Database, name: str, now: datetime) -> Sequence[int]:
    """Score every window with unscored rows, the open one too, and return the ids of those windows."""
    close_run(database, lookup.get_monitor(database, name), now)
    with database.read() as session:
        wanted = [window.id for window in windows.waiting(session, lookup.find(session, name)) if _needs(window, now)]
    for window_id in wanted:
        while not check_window(database, lookup.get_monitor(database, name), window_id, now, asked=True):
            pass
    return wanted


def close_run(database: Database, monitor: Monitor, now: datetime) -> None:
    """End the window that a monitor with no `window` is filling. Later rows start the next."""
    if options_of(monitor).window is None:
        with database.write() as session:
            session.get(Monitor, monitor.id, with_for_update=True)
            for window in session.scalars(select(Window).where(Window.monitor_id == monitor.id, Window.end.is_(None))):
                window.end = max(now, window.last_arrival_at + INSTANT)


def check_window(database: Database, seen: Monitor, window_id: int, now: datetime, *, asked: bool = False) -> bool:
    """Score the window outside any lock, then store the result. False if it must be done again on newer data."""
    fold = windows.read_fold(database, seen, window_id)
    if fold is None:
        with database.read() as session:
            window = session.get(Window, window_id)
            return window is None or not _needs(window, now)
    if fold.window.end is None or not _needs(fold.window, now):
        return True
    options = options_of(seen)
    closing = options.window is None or _has_ended(fold.window, now)
    due = Due(fold.window.start, fold.window.end, fold.profile, closing)
    [(report, past, moves, profile, settled)] = decide([due], state_before(database, seen, fold.window), options)
    fold = replace(fold, data=profile.to_bytes()) if settled else fold
    fields = _fields(report, options, now) | {"closed": closing, "reference_version": past.reference_version}
    fields["readings"] = past.readings if closing else None
    with database.write() as session:
        monitor = session.get(Monitor, seen.id, with_for_update=True)
        window = windows.store_fold(session, fold) if monitor and monitor.revision == seen.revision else None
        if monitor is None or window is None:
            return monitor is None
        if settled:
            monitor.types = monitor.types | settled
        check = _store_check(session, window, fields, report)
        window.unscored = window.unfolded_batches > 0
        if closing:
            if options.channels:
                Outbox.of(session, monitor, now).hold(_hold_for(session, window, options, now, asked))
            newer = exists().where(Window.monitor_id == monitor.id, Window.start > window.start, Window.closed)
            # The version that it had stays on record even once that is deleted, and another stands in for it.
            window.reference_version = past.reference_version and (window.reference_version or past.reference_version)
            current = window.reference_version in (None, monitor.reference_version)
            if current and not session.scalar(select(newer)):
                transitions.step_alerts(session, monitor, moves, check, now)
            window.closed, window.odd_size = True, past.odd_size
            window.waiting_since = now if window.unscored else None
        transitions.set_condition(session, monitor, "check_failed", None, now)
        if monitor.retry_at:
            monitor.due_at, monitor.retry_at = now, None
    return True


def _hold_for(session: Session, window: Window, options: MonitorOptions, now: datetime, asked: bool) -> timedelta:
    """How long this window's news should wait for that of later windows, so that a backlog is one message."""
    later = select(Window).where(Window.monitor_id == window.monitor_id, Window.start > window.start, ~Window.closed)
    following = session.scalar(later.order_by(Window.start).limit(1))
    due = following and (following.end if asked else windows.due_at(following, options))
    if due and due <= now:
        return LONGEST_HOLD
    if options.window is None or window.end is None:
        return timedelta(0)
    usual_lag = parse_length(options.window).span + parse_length(options.delay, allow_zero=True).span
    return SHORT_HOLD if now - window.end > usual_lag + _LAG_MARGIN else timedelta(0)


def _has_ended(window: Window, now: datetime) -> bool:
    return window.closed or (window.end is not None and window.end <= now)


def _needs(window: Window, now: datetime) -> bool:
    if window.waiting_since is None or window.end is None:
        return False
    return window.unscored or _has_ended(window, now)


def _fields(report: Report, options: Options, now: datetime) -> dict[str, Any]:
    stored = options.model_dump(mode="json")
    return {"created_at": now, "status": report.status, "options": stored, "report": report.to_dict()}


def _store_check(session: Session, window: Window, fields: dict[str, Any], report: Report) -> Check:
    """A window has one check. Scoring it again rewrites that check, under the same id."""
    check = session.scalar(select(Check).where(Check.window_id == window.id))
    if check is None:
        check = Check(
            monitor_id=window.monitor_id, window_id=window.id, window_start=window.start, window_end=window.end
        )
        session.add(check)
    else:
        session.execute(delete(Score).where(Score.check_id == check.id))
    for name, value in fields.items():
        setattr(check, name, value)
    session.flush()
    common = {"monitor_id": window.monitor_id, "check_id": check.id, "window_start": window.start}
    scores = [
        {**common, "segment": segment, "segment_key": segment_key(segment)}
        | {name: getattr(column, name) for name in ("column", "method", "score", "threshold", "status")}
        for segment, columns in [(None, report.columns), *((one.segment, one.columns) for one in report.segments)]
        for column in reversed(columns)  # Lists are newest first, and this gives them the table's order.
    ]
    if scores:
        session.execute(insert(Score).execution_options(render_nulls=True), scores)
    return check
