"""Erasing windows and checks, with every value that is quoted from them elsewhere."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import delete, exists, func, select
from sqlalchemy.orm import Session, undefer

from driftgauge.alert_kinds import OF_WINDOWS
from driftgauge.errors import InputError
from driftgauge.monitoring import lookup
from driftgauge.monitoring.access.permissions import OWNER, Access
from driftgauge.monitoring.alerts import quotes, transitions
from driftgauge.monitoring.alerts.alert_rules import courses_from_json
from driftgauge.monitoring.checks.past.trails import TRAILED_WINDOWS, trail_from_json, trail_to_json
from driftgauge.monitoring.checks.storing import drop_unused_series
from driftgauge.monitoring.ingest import known_columns, receipts
from driftgauge.monitoring.lookup import options_of
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.monitoring.paging import Span
from driftgauge.monitoring.queries import lists
from driftgauge.report import Report
from driftgauge.signals.readings import WHOLE_TABLE, segment_key, segment_name
from driftgauge.store import Database
from driftgauge.store.compaction import erasing
from driftgauge.store.schema import Alert, Check, Ledger, Monitor, Score, Series, Window
from driftgauge.timing import INSTANT

_BASELINE_ERASED = "Windows of this check's baseline were erased, and with them what it quoted."


def erase_windows(database: Database, name: str, span: Span, now: datetime) -> int:
    """Erase the windows that start in `span`, and return how many there were."""
    if span.since is None and span.until is None:
        raise InputError("Give `since`, `until` or both. To erase everything, delete the monitor.", field="since")
    with erasing(database, now) as session:
        monitor = lookup.find(session, name, lock=True)
        timezone = options_of(monitor).timezone
        chosen = (Window.monitor_id == monitor.id) & span.covering(Window.start, timezone)
        count, first, last = session.execute(
            select(func.count(), func.min(Window.start), func.max(Window.start)).where(chosen)
        ).one()
        if count:
            _erase_quotes(session, monitor, first, last)
            session.execute(delete(Window).where(chosen))
            _erase_alerts(
                session, monitor, _lived_within(monitor, first, last) | _outlived_its_label(monitor, last), now
            )
            receipts.note_removal(session, monitor, first, last)
            monitor.erased_spans = [*(monitor.erased_spans or ()), [first.timestamp(), last.timestamp()]]
            _forget_labels(session, monitor)
            lookup.mark_changed(monitor, now)
    return count


def erase_check(database: Database, check_id: int, now: datetime, access: Access = OWNER) -> None:
    """Erase a check, and the profile that it scored. A window that is still to be checked keeps its rows."""
    check = lists.get_check(database, check_id, access)
    with erasing(database, now) as session:
        monitor = session.get(Monitor, check.monitor_id, with_for_update=True) if check.monitor_id else None
        if monitor and (window := session.get(Window, check.window_id)):
            _erase_quotes(session, monitor, window.start, window.start)
            # A segment's alert is named after a label that may have occurred in no other window.
            _erase_alerts(
                session, monitor, _lived_within(monitor, window.start, window.start) & Alert.segment.is_not(None), now
            )
            window.trail = None
            if window.waiting_since is None:
                window.profile, window.revision = None, window.revision + 1
                session.execute(delete(Ledger).where(Ledger.window_id == window.id))
            lookup.mark_changed(monitor, now)
        session.execute(delete(Check).where(Check.id == check_id))
        if monitor:
            _forget_labels(session, monitor)


def _erase_alerts(session: Session, monitor: Monitor, chosen: Any, now: datetime) -> None:
    """Such alerts have nothing left to be about. One that a channel knows to be firing stays, bare, to be resolved."""
    alerts = session.scalars(select(Alert).where(chosen)).all()
    quotes.drop_courses(session, monitor, {(transitions.key_of(alert), alert.started_at) for alert in alerts})
    for alert in alerts:
        if alert.state == "firing" and alert.told:
            alert.segment = alert.segment and dict.fromkeys(alert.segment, "(erased)")
            transitions.resolve(session, alert, "erased", now)
        else:
            session.execute(delete(Alert).where(Alert.id == alert.id))


def _forget_labels(session: Session, monitor: Monitor) -> None:
    """The names of columns and segments that nothing stored has any more."""
    known_columns.forget_unused(session, monitor)
    drop_unused_series(session, monitor.id)
    if options_of(monitor).baseline != "reference":
        monitor.known_segments = None


def _outlived_its_label(monitor: Monitor, last: datetime) -> Any:
    """A segment's alert whose drifted windows have all been erased, perhaps one at a time."""
    left = exists().where(Window.monitor_id == monitor.id, Window.start.between(Alert.started_at, Alert.message_window))
    return (Alert.monitor_id == monitor.id) & Alert.segment.is_not(None) & (Alert.started_at <= last) & ~left


def _lived_within(monitor: Monitor, first: datetime, last: datetime) -> Any:
    """An alert on a segment is named after a label, so it goes once every window that it quotes has gone."""
    ended_by = Alert.last_window.between(first, last) | (
        Alert.segment.is_not(None) & Alert.message_window.between(first, last)
    )
    return (
        (Alert.monitor_id == monitor.id) & Alert.kind.in_(OF_WINDOWS) & Alert.started_at.between(first, last) & ended_by
    )


def _erase_quotes(session: Session, monitor: Monitor, first: datetime, last: datetime) -> None:
    """Erase what alerts, deliveries and later checks quote from the windows that start from `first` to `last`."""
    joined = _joined_with(session, monitor, last)
    for check_id in {*_compared_with(session, monitor, first, last), *joined}:
        check = session.get_one(Check, check_id)
        report = _without_baseline(Report.model_validate(check.report))
        for column in [*report.columns, *(one for segment in report.segments for one in segment.columns)]:
            column.current = None if check_id in joined else column.current
        assert check.window_start is not None
        check.report = report.to_dict()
        kept = ["", *(segment_key(segment.segment) for segment in report.segments)]
        others = select(Series.id).where(Series.monitor_id == monitor.id, Series.segment_key.not_in(kept))
        session.execute(delete(Score).where(Score.check_id == check_id, Score.series_id.in_(others)))
        check.readings = check.readings and {
            name: own for name, own in check.readings.items() if name in _segment_names(report)
        }
        quotes.erase_of_windows(session, monitor, check.window_start, check.window_start)
    quotes.erase_of_windows(session, monitor, first, last)


def _joined_with(session: Session, monitor: Monitor, last: datetime) -> list[int]:
    """The later checks that took a thin window, up to `last`, together with their own. Their levels are erased."""
    later = select(Window, Check.id).outerjoin(Check).options(undefer(Window.trail)).order_by(Window.start)
    later = later.where(Window.monitor_id == monitor.id, Window.start > last, Window.rows > 0)
    found = []
    for window, check_id in session.execute(later.limit(TRAILED_WINDOWS)):
        trail = trail_from_json(window.trail)
        if trail and trail.joined_from and trail.joined_from <= last:
            window.trail = trail_to_json(replace(trail, levels={}))
            found += [check_id] if check_id else []
    return found


def _segment_names(report: Report) -> set[str]:
    return {WHOLE_TABLE, *(segment_name(tuple(segment.segment.values())) for segment in report.segments)}


def _compared_with(session: Session, monitor: Monitor, first: datetime, last: datetime) -> Sequence[int]:
    """The later checks whose rolling or seasonal baseline may have held one of those windows."""
    later = (
        select(Window.start, Window.rows, Window.courses, Check.id, Check.options)
        .outerjoin_from(Window, Check, (Check.window_id == Window.id) & Check.reference_version.is_(None))
        .where(Window.monitor_id == monitor.id, Window.start >= last + INSTANT)
    )
    found: dict[datetime, int] = {}
    between: set[datetime] = set()
    for start, rows, courses, check_id, stored in session.execute(later.order_by(Window.start)):
        if check_id:
            options = MonitorOptions.model_validate(stored)
            # A column that has lost its values keeps the baseline that it had when its alert began.
            kept = any(one.key.column and one.started_at in found for one in courses_from_json(courses))
            if kept or options.baseline_may_hold(first, last, start, between):
                found[start] = check_id
        if rows >= options_of(monitor).min_rows:
            between.add(start)
    return list(found.values())


def _without_baseline(report: Report) -> Report:
    """Scores, statuses and the window's own figures stay."""
    report.segments = [segment for segment in report.segments if segment.rows.current]
    columns = [*report.columns, *(column for segment in report.segments for column in segment.columns)]
    for column in columns:
        column.reference, column.histogram, column.details, column.notes = None, type(column.histogram)(), {}, []
        column.cause = column.mix = None
    if report.joint:
        report.joint.details = {}
    qualities = list(filter(None, [report.quality, *(segment.quality for segment in report.segments)]))
    for quality in qualities:
        quality.cause, quality.notes = None, []
        for metric in quality.metrics:
            metric.reference = metric.limit = None
    for part in [report, *columns, *qualities, *filter(None, [report.joint])]:
        for finding in part.findings:  # type: ignore[attr-defined]
            finding.message = quotes.ERASED.removesuffix(".")
    report.notes = [_BASELINE_ERASED]
    return report
