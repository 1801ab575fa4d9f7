"""Erasing what alerts quote, wherever a copy of it is kept. All of it runs under the lock of the monitor's row."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session, undefer

from driftgauge.alert_kinds import OF_WINDOWS
from driftgauge.monitoring.alerts.alert_rules import AlertKey, Course, courses_from_json, courses_to_json
from driftgauge.monitoring.alerts.transitions import key_of
from driftgauge.store.schema import Alert, AlertEvent, Monitor, Notice, Window

ERASED = "The data behind this message was erased."


def erase_of_windows(session: Session, monitor: Monitor, first: datetime, last: datetime) -> None:
    """What is quoted from the windows that start from `first` to `last`."""
    own = select(Alert.id).where(Alert.monitor_id == monitor.id).correlate(None)
    for table, alert_id in ((Alert, Alert.id), (AlertEvent, AlertEvent.alert_id), (Notice, Notice.alert_id)):
        quoting = alert_id.in_(own) & table.message_window.between(first, last)
        session.execute(update(table).where(quoting).values(message=ERASED))
    begun = (Alert.monitor_id == monitor.id) & Alert.kind.in_(OF_WINDOWS) & Alert.started_at.between(first, last)
    session.execute(update(Alert).where(begun).values(first_message=ERASED))
    # A cause may be that of any of its alert's windows.
    lived = (Alert.monitor_id == monitor.id) & (Alert.started_at <= last) & (Alert.last_window >= first)
    session.execute(update(Alert).where(lived).values(cause=None))

    def erased(course: Course) -> Course:
        course = replace(course, cause=None) if course.started_at <= last else course
        course = replace(course, first_message=ERASED) if first <= course.started_at <= last else course
        return (
            replace(course, message=ERASED) if first <= (course.message_window or course.started_at) <= last else course
        )

    rewrite_courses(session, monitor, erased, first)


def erase_of_columns(session: Session, monitor: Monitor, names: list[str]) -> None:
    """What alerts quote of these columns: in their own alerts, and in the causes of others."""

    def quotes_them(column: str | None, others: Iterable[str] | None) -> bool:
        return any(name in names for name in (column, *(others or ())))

    def erased(course: Course) -> Course:
        quoting = quotes_them(course.key.column, course.quoted)
        return replace(course, message=ERASED, first_message=ERASED, cause=None) if quoting else course

    for alert in session.scalars(select(Alert).where(Alert.monitor_id == monitor.id)).all():
        if quotes_them(alert.column, alert.quoted):
            alert.message, alert.first_message, alert.cause = ERASED, ERASED, None
            alert.lesson = None if alert.column in names else alert.lesson
            for table in (AlertEvent, Notice):
                session.execute(update(table).where(table.alert_id == alert.id).values(message=ERASED))
    rewrite_courses(session, monitor, erased)


def expire_alerts(session: Session, monitor: Monitor, alerts: Sequence[Alert]) -> None:
    drop_courses(session, monitor, {(key_of(alert), alert.started_at) for alert in alerts})
    expired = dict(monitor.expired_alerts or {})
    for alert in alerts:
        if alert.last_window and alert.resolution != "rescored":
            digest, last = key_of(alert).digest, alert.last_window.timestamp()
            expired[digest] = max(last, expired.get(digest, last))
        session.execute(delete(Alert).where(Alert.id == alert.id))
    monitor.expired_alerts = expired or None


def drop_courses(session: Session, monitor: Monitor, gone: Collection[tuple[AlertKey, datetime]]) -> None:
    """Those of the alerts with these keys and starts."""
    if gone:
        since = min(started_at for _, started_at in gone)
        rewrite_courses(session, monitor, lambda one: None if (one.key, one.started_at) in gone else one, since)


def rewrite_courses(
    session: Session, monitor: Monitor, change: Callable[[Course], Course | None], since: datetime | None = None
) -> None:
    """`change` gives None for a course that is to go."""
    holding = select(Window).where(Window.monitor_id == monitor.id, Window.courses.is_not(None))
    holding = holding.where(Window.start >= since) if since else holding
    for window in session.scalars(holding.options(undefer(Window.courses))).all():
        window.courses = courses_to_json(list(filter(None, map(change, courses_from_json(window.courses)))))
