"""Alerts and their transitions. Every function here runs under the lock of the monitor's row."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import cast

from sqlalchemy import select
from sqlalchemy.orm import Session

from driftgauge.alert_kinds import AlertKind as Kind
from driftgauge.monitoring.alerts.alert_rules import AlertKey, Course, Move, Standing, reason_between
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.monitoring.notify.outbox import Outbox
from driftgauge.replies import AlertState as State
from driftgauge.replies import Reason
from driftgauge.store.schema import Alert, AlertEvent, Check, Monitor

_COPIED = ("started_at", "last_window", "message", "message_window", "severity", "rank", "fired_at")


def courses_before(session: Session, monitor: Monitor, start: datetime) -> dict[AlertKey, Course]:
    """The open drift alerts as they stood before the newest window, which may have moved them already."""
    courses = {}
    for key, alert in _movable(session, monitor, start).items():
        if alert.last_window != start:
            courses[key] = _course_of(alert)
        elif alert.before_last_window:
            courses[key] = replace(_course_of(alert), standing=Standing(**alert.before_last_window))
    return courses


def step_alerts(session: Session, monitor: Monitor, moves: Sequence[Move], check: Check, now: datetime) -> None:
    """Store what one closed window did to the drift alerts. If they have already taken this step, redo it."""
    start = check.window_start
    assert start is not None
    alerts, before = _movable(session, monitor, start), courses_before(session, monitor, start)
    after = {course.key: course for course, _ in moves}
    for key in dict.fromkeys([*after, *(key for key, alert in alerts.items() if alert.last_window == start)]):
        alert, course = alerts.get(key), after.get(key) or before.get(key)
        if course is None:
            if alerts[key].state != "resolved":
                alerts[key].resolved_at, alerts[key].resolution = start, "rescored"
                _transition(session, alerts[key], "resolved", "rescored", now, check)
            continue
        reason = reason_between(_course_of(alert) if alert else None, course)
        if alert is None:
            alert = Alert(monitor_id=monitor.id, kind=key.kind, column=key.subject, segment=dict(key.segment) or None)
            session.add(alert)
        for name in _COPIED:
            setattr(alert, name, getattr(course, name))
        state, alert.streak = course.standing
        alert.check_id = check.id if course.message_window == start else alert.check_id
        alert.before_last_window = before[key].standing._asdict() if key in before else None
        if reason:
            alert.resolved_at, alert.resolution = (start, reason) if state == "resolved" else (None, None)
            _transition(session, alert, state, reason, now, check)


def set_condition(session: Session, monitor: Monitor, kind: Kind, message: str | None, now: datetime) -> None:
    """Fire the monitor's one alert of this kind or, with no message, resolve it."""
    alert = next(iter(open_alerts(session, monitor, kind)), None)
    if alert and message:
        alert.message = message
    elif alert:
        resolve(session, alert, "recovered", now)
    elif message:
        alert = Alert(
            monitor_id=monitor.id, kind=kind, severity="warning", message=message, started_at=now, fired_at=now
        )
        session.add(alert)
        _transition(session, alert, "firing", kind, now)


def resolve_drift(session: Session, monitor: Monitor, reason: Reason, now: datetime) -> None:
    for alert in open_alerts(session, monitor, "drift"):
        resolve(session, alert, reason, now)


def resolve_unwatched(session: Session, monitor: Monitor, options: MonitorOptions, now: datetime) -> None:
    """Resolve the alerts on columns that are now ignored or muted, which no window would ever clear."""
    for alert in open_alerts(session, monitor, "drift"):
        column = options.columns.get(alert.column) if alert.column is not None else None
        if column and (column.ignore or not column.alert):
            resolve(session, alert, "options_changed", now)


def set_acknowledgement(session: Session, alert: Alert, by: str | None, comment: str | None, now: datetime) -> None:
    """Acknowledge the alert or, by nobody, take that back."""
    alert.acknowledged_at, alert.acknowledged_by, alert.comment = now if by else None, by, comment
    _transition(session, alert, cast(State, alert.state), "acknowledged" if by else "unacknowledged", now)


def open_alerts(session: Session, monitor: Monitor, kind: Kind) -> Sequence[Alert]:
    query = select(Alert).where(
        Alert.state.in_(["pending", "firing"]), Alert.monitor_id == monitor.id, Alert.kind == kind
    )
    return session.scalars(query.order_by(Alert.id)).all()


def stale_at(monitor: Monitor, options: MonitorOptions) -> datetime:
    return (monitor.last_received_at or monitor.created_at) + options.patience


def resolve(session: Session, alert: Alert, reason: Reason, now: datetime) -> None:
    alert.resolved_at, alert.resolution = max(now, alert.started_at), reason
    _transition(session, alert, "resolved", reason, now)


def _transition(
    session: Session, alert: Alert, state: State, reason: Reason | Kind, now: datetime, check: Check | None = None
) -> None:
    """The one place where an alert changes state, so that every change is kept and announced."""
    alert.state = state
    session.flush()
    session.add(
        AlertEvent(
            alert_id=alert.id,
            check_id=alert.check_id,
            at=now,
            window_start=check.window_start if check else None,
            state=state,
            severity=alert.severity,
            reason=reason,
            message=alert.message,
            message_window=alert.message_window,
        )
    )
    Outbox.of(session, session.get_one(Monitor, alert.monitor_id), now).announce(alert)


def _movable(session: Session, monitor: Monitor, start: datetime) -> dict[AlertKey, Alert]:
    stepped = (Alert.last_window == start) & Alert.resolution.in_(["cleared", "rescored"])
    query = select(Alert).where(Alert.monitor_id == monitor.id, Alert.kind == "drift", stepped).order_by(Alert.id)
    return {
        _course_of(alert).key: alert for alert in [*session.scalars(query), *open_alerts(session, monitor, "drift")]
    }


def _course_of(alert: Alert) -> Course:
    key, standing = (
        AlertKey.of(alert.kind, alert.column, alert.segment),
        Standing(cast(State, alert.state), alert.streak),
    )
    return Course(key, standing, **{name: getattr(alert, name) for name in _COPIED})
