"""Alerts and their transitions. Every function here runs under the lock of the monitor's row."""

from collections.abc import Sequence
from datetime import datetime
from typing import cast

from sqlalchemy import select
from sqlalchemy.orm import Session

from driftgauge.monitoring.alerts.alert_rules import Observation, Standing, mentioned, observations, step
from driftgauge.monitoring.lookup import segment_key
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.monitoring.notify.outbox import Outbox
from driftgauge.replies import AlertKind as Kind
from driftgauge.replies import AlertState as State
from driftgauge.replies import Reason
from driftgauge.report import Report, worst_first
from driftgauge.store.schema import Alert, AlertEvent, Check, Monitor


def step_alerts(
    session: Session, monitor: Monitor, options: MonitorOptions, check: Check, report: Report, now: datetime
) -> None:
    """Move the monitor's drift alerts by one closed window. If they have already taken this step, redo it."""
    start = check.window_start
    assert start is not None
    stepped = (Alert.last_window == start) & Alert.resolution.in_(["cleared", "rescored"])
    query = select(Alert).where(Alert.monitor_id == monitor.id, Alert.kind == "drift", stepped).order_by(Alert.id)
    alerts = {
        (alert.column, segment_key(alert.segment)): alert
        for alert in [*session.scalars(query), *open_alerts(session, monitor, "drift")]
    }
    seen = {(one.column, segment_key(one.segment)): one for one in observations(report, options)}
    # What is gone from both the window and its baseline can never be judged again, and has nothing left to differ in.
    for key in alerts.keys() - mentioned(report) if report.status != "insufficient_data" else ():
        seen[key] = Observation(alerts[key].column, alerts[key].segment, None)
    ranks: dict[str | None, int] = {one.column: rank for rank, one in enumerate(worst_first(report.columns), 1)}
    for key in dict.fromkeys([*seen, *alerts]):
        alert, observation = alerts.get(key), seen.get(key)
        redone = alert is not None and alert.last_window == start
        if observation is None and not redone:
            continue
        before = _standing_before(alert, redone) if alert else None
        after = before
        if observation is not None:
            after = step(before, observation.message is not None, options.fire_after, options.resolve_after)
        if alert is None:
            if after is None or observation is None:
                continue
            segment = observation.segment and dict(observation.segment)
            alert = Alert(
                monitor_id=monitor.id, kind="drift", column=observation.column, segment=segment, started_at=start
            )
            session.add(alert)
        alert.last_window, alert.before_last_window = start, before and before._asdict()
        alert.rank = ranks.get(alert.column, 0)
        _move(session, alert, after, observation, check, now)


def set_condition(session: Session, monitor: Monitor, kind: Kind, message: str | None, now: datetime) -> None:
    """Fire the monitor's one alert of this kind or, with no message, resolve it."""
    alert = next(iter(open_alerts(session, monitor, kind)), None)
    if alert and message:
        alert.message = message
    elif alert:
        resolve(session, alert, "recovered", now)
    elif message and kind != "drift":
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


def _standing_before(alert: Alert, redone: bool) -> Standing | None:
    if not redone:
        return Standing(cast(State, alert.state), alert.streak)
    return Standing(**alert.before_last_window) if alert.before_last_window else None


def _move(
    session: Session, alert: Alert, after: Standing | None, observation: Observation | None, check: Check, now: datetime
) -> None:
    state, alert.streak = after or Standing("resolved")
    severity = alert.severity
    drifted = observation is not None and observation.message is not None
    if observation and observation.message:
        alert.message, alert.severity, alert.check_id = observation.message, observation.severity, check.id
        alert.message_window = check.window_start
    if state == alert.state:
        if alert.severity != severity:
            _transition(session, alert, state, "severity_changed", now, check)
        return
    reason: Reason = "drifted" if drifted else "cleared" if after and state == "resolved" else "rescored"
    alert.resolved_at, alert.resolution = (check.window_start, reason) if state == "resolved" else (None, None)
    if state == "firing":
        alert.fired_at = alert.fired_at or check.window_start
    _transition(session, alert, state, reason, now, check)


def resolve(session: Session, alert: Alert, reason: Reason, now: datetime) -> None:
    alert.resolved_at, alert.resolution = max(now, alert.started_at), reason
    _transition(session, alert, "resolved", reason, now)


def _transition(
    session: Session, alert: Alert, state: State, reason: Reason, now: datetime, check: Check | None = None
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
