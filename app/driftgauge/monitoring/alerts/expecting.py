"""Marking an incident as expected, and taking that back."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from driftgauge.errors import ConflictError
from driftgauge.monitoring import lookup
from driftgauge.monitoring.access.permissions import Access
from driftgauge.monitoring.alerts import quotes, transitions
from driftgauge.monitoring.alerts.alert_rules import AlertKey, Course, Sizes
from driftgauge.monitoring.alerts.incidents import Incident, get_incident, lock_incident
from driftgauge.monitoring.alerts.lessons import Lesson, largest, taught_by
from driftgauge.monitoring.alerts.transitions import key_of
from driftgauge.report import Report
from driftgauge.store import Database
from driftgauge.store.schema import Alert, Check, Monitor, Window

# Of a long incident, the newest windows say best what is expected now.
_MOST_WINDOWS = 100


def mark_expected(database: Database, incident_id: int, comment: str, access: Access, now: datetime) -> Incident:
    """Resolve its alerts. From the next window on, changes like theirs are not drift."""
    with database.write() as session:
        incident = lock_incident(session, incident_id, access)
        monitor = incident.monitor
        alerts = [alert for alert in incident.alerts if alert.expected_at is None or alert.state != "resolved"]
        if incident.alerts[0].incident_start is None:
            raise ConflictError("Only a change in the data can be expected. Acknowledge or silence this incident.")
        closed = Window.monitor_id == monitor.id, Window.closed, Window.rows > 0
        newest, sizes = session.scalar(select(func.max(Window.start)).where(*closed)), _sizes_seen(session, incident)
        for alert in alerts:
            alert.expected_at, alert.expected_by = now, access.name
            alert.lesson, alert.lesson_after = largest(sizes[key_of(alert)]), newest or alert.started_at
        still_open = {key_of(alert) for alert in alerts if alert.state != "resolved"}
        for alert in (alert for alert in alerts if alert.state == "resolved"):
            transitions.record(session, alert, "expected", access.name, comment, now)
        for event in transitions.overrule(session, monitor, still_open.__contains__, "expected", now):
            event.by, event.comment = access.name, comment
        if of_labels := [alert for alert in alerts if alert.subject == "quality"]:
            _end_where_labels_do(session, monitor, of_labels, now)
        lookup.mark_changed(monitor, now)
    return get_incident(database, incident_id)


def unmark_expected(database: Database, incident_id: int, comment: str, access: Access, now: datetime) -> None:
    """The stored windows that it could have excused are checked again, so what is still wrong fires again."""
    with database.write() as session:
        incident = lock_incident(session, incident_id, access)
        monitor, alerts = incident.monitor, [alert for alert in incident.alerts if alert.expected_at]
        marked = {(key_of(alert), alert.started_at) for alert in alerts}

        def reopened(course: Course) -> Course:
            ended = course.resolution == "expected" and (course.key, course.started_at) in marked
            return replace(course, state="firing", resolution=None, resolved_at=None) if ended else course

        if first := min(filter(None, (alert.lesson_after for alert in alerts if alert.lesson)), default=None):
            quotes.rewrite_courses(session, monitor, reopened, first)
            stored = lookup.rescorable(monitor), Window.start >= first
            session.execute(update(Window).where(*stored).values(unscored=True, waiting_since=now))
            monitor.pass_at = None
            lookup.mark_changed(monitor, now)
        for alert in alerts:
            alert.expected_at = alert.expected_by = alert.lesson = alert.lesson_after = None
            transitions.record(session, alert, "unexpected", access.name, comment, now)


def lessons_of(session: Session, monitor: Monitor) -> list[Lesson]:
    taught = session.scalars(select(Alert).where(Alert.monitor_id == monitor.id, Alert.lesson.is_not(None)))
    return [Lesson(key_of(alert), alert.lesson or {}, alert.lesson_after or alert.started_at) for alert in taught]


def end_lessons(session: Session, monitor: Monitor, columns: Sequence[str] | None) -> None:
    """Those of these columns, or all. A size that was expected against one reference says nothing of another."""
    taught = update(Alert).where(Alert.monitor_id == monitor.id, Alert.lesson.is_not(None))
    session.execute((taught if columns is None else taught.where(Alert.column.in_(columns))).values(lesson=None))


def _end_where_labels_do(session: Session, monitor: Monitor, alerts: Sequence[Alert], now: datetime) -> None:
    """Labels have yet to come for the newest windows. What they show is judged by the lesson, and may be news."""
    shown = select(func.max(Alert.message_window)).where(Alert.monitor_id == monitor.id, Alert.subject == "quality")
    last = session.scalar(shown) or now
    ended = {(key_of(alert), alert.started_at) for alert in alerts if alert.resolution == "expected"}

    def cut(course: Course) -> Course | None:
        if (course.key, course.started_at) not in ended:
            return course
        return course.ended("expected", now) if course.last_window == last else None

    quotes.rewrite_courses(session, monitor, cut, last)
    for alert in alerts:
        alert.lesson_after = last
        alert.last_window = last if alert.resolution == "expected" else alert.last_window


def _sizes_seen(session: Session, incident: Incident) -> dict[AlertKey, list[Sizes]]:
    alerts, options = incident.alerts, lookup.options_of(incident.monitor)
    sizes: dict[AlertKey, list[Sizes]] = {key_of(alert): [alert.known or {}] for alert in alerts}
    last = max(alert.message_window or alert.started_at for alert in alerts)
    checks = select(Check.window_start, Check.report).where(Check.monitor_id == incident.monitor.id, Check.closed)
    checks = checks.where(Check.status == "drifted", Check.window_start.between(incident.started_at, last))
    for start, report in session.execute(checks.order_by(Check.window_start.desc()).limit(_MOST_WINDOWS)):
        taught = taught_by(Report.model_validate(report), options)
        for alert in alerts:
            if start and alert.started_at <= start <= (alert.message_window or alert.started_at):
                sizes[key_of(alert)].append(taught.get(key_of(alert), {}))
    return sizes
