"""Bringing the stored alerts into line with what the windows show, in window order.

The windows hold each alert's course. A stored alert is what people know of one: it has an id, events and
acknowledgements. When windows are decided again, it follows the new course, and only the difference is an event.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from driftgauge.alert_kinds import OF_WINDOWS
from driftgauge.monitoring.alerts.alert_rules import (
    AlertKey,
    Course,
    courses_from_json,
    event_between,
    has_worsened,
    stories_in,
)
from driftgauge.monitoring.alerts.quotes import drop_courses
from driftgauge.monitoring.alerts.transitions import OPEN, key_of, transition
from driftgauge.store.schema import Alert, Check, Monitor, Window

_COPIED = (
    *("started_at", "last_window", "first_message", "message", "message_window", "severity", "rank"),
    *("fired_at", "resolved_at", "resolution"),
)
Story = Sequence[Course]


def step_alerts(session: Session, monitor: Monitor, since: datetime, now: datetime) -> None:
    """Have the alerts follow the closed windows from `since` on."""
    since = max(since, monitor.settled_until or since)
    decided = (Window.monitor_id == monitor.id) & (Window.start >= since) & Window.closed & Window.courses.is_not(None)
    stories = stories_in(
        map(courses_from_json, session.scalars(select(Window.courses).where(decided).order_by(Window.start)))
    )
    own = select(Alert).where(Alert.monitor_id == monitor.id, Alert.kind.in_(OF_WINDOWS))
    alerts = {one.id: one for which in (OPEN, Alert.last_window >= since) for one in session.scalars(own.where(which))}
    by_key: dict[AlertKey, list[Alert]] = {}
    for alert in alerts.values():
        by_key.setdefault(key_of(alert), []).append(alert)
    # Newest first, so that an alert which still fires stays the one that channels know to be firing.
    matched = []
    for story in reversed(stories):
        overlapping = [alert for alert in by_key.get(story[0].key, ()) if _overlap(alert, story[-1])]
        best = max((one for one in overlapping if one.id in alerts), key=lambda one: _fit(one, story[-1]), default=None)
        told = any(one.fired_at and one.resolution != "rescored" for one in overlapping)
        matched.append((story, best and alerts.pop(best.id), told and best is None))
    for alert in alerts.values():
        _withdraw(session, alert, since, now)
    removed = []
    for story, known, quietly in reversed(matched):
        if known is None and _has_expired(story[-1], monitor):
            removed.append(story[-1])
        else:
            _follow(session, monitor, story, known, now, quietly=quietly)
    drop_courses(session, monitor, {(course.key, course.started_at) for course in removed})


def _has_expired(course: Course, monitor: Monitor) -> bool:
    """Whether it is an alert that retention has removed, which people must not hear of again."""
    last = (monitor.expired_alerts or {}).get(course.key.digest)
    return course.state == "resolved" and last is not None and course.started_at.timestamp() <= last


def _overlap(alert: Alert, course: Course) -> bool:
    starts_later = (alert.last_window or alert.started_at) < course.started_at
    return not (starts_later or (course.state == "resolved" and course.last_window < alert.started_at))


def _fit(alert: Alert, course: Course) -> tuple[bool, ...]:
    both_open = "resolved" not in (alert.state, course.state)
    return both_open, alert.resolution != "rescored", alert.started_at == course.started_at, alert.state == course.state


def _withdraw(session: Session, alert: Alert, since: datetime, now: datetime) -> None:
    """No window raises this alert any more. One whose check is gone is left alone, since that cannot be told.

    The check of a missing window goes with its finding, though.
    """
    was_missing = alert.subject == "rows" and alert.started_at >= since
    reopened = alert.resolution == "expected" and alert.expected_at is None
    if alert.state != "resolved" or reopened or (alert.resolution == "cleared" and (alert.check_id or was_missing)):
        alert.resolved_at, alert.resolution = alert.started_at, "rescored"
        transition(session, alert, "resolved", "rescored", now, alert.started_at)


def _follow(
    session: Session, monitor: Monitor, story: Story, alert: Alert | None, now: datetime, *, quietly: bool
) -> None:
    """`quietly` is for a part that has split from an alert which people have heard of."""
    followed = alert.last_window if alert and alert.resolution != "rescored" else None
    # Of the windows that the alert has been through before, only the last counts, and any that brings news of
    # something that is still going on.
    caught_up = max((index for index, one in enumerate(story) if followed and one.last_window <= followed), default=0)
    before = _course_of(alert) if alert else None
    for index, course in enumerate(story):
        worse = before is not None and has_worsened(before, course)
        reason = event_between(before, course)
        news = worse and story[-1].state == "firing"
        if (index < caught_up and not news) or not (reason or index == len(story) - 1):
            continue
        if alert is None:
            key = course.key
            alert = Alert(monitor_id=monitor.id, kind=key.kind, subject=key.subject, column=key.column)
            alert.segment = dict(key.segment) or None
        quoted = select(Check.id).where(Check.monitor_id == monitor.id, Check.window_start == course.message_window)
        alert.check_id, alert.known = session.scalar(quoted), dict(course.known)
        alert.since, alert.incident_start = (
            course.since or course.started_at,
            course.incident_start or course.started_at,
        )
        alert.cause = course.cause.model_dump(mode="json") if course.cause else None
        alert.quoted = sorted({*course.quoted, *(alert.quoted or ())}) or None
        for name in _COPIED:
            setattr(alert, name, getattr(course, name))
        session.add(alert)
        if reason:
            transition(session, alert, course.state, reason, now, course.last_window, worse=worse, quietly=quietly)
        before = course


def _course_of(alert: Alert) -> Course:
    fields: dict[str, Any] = {name: getattr(alert, name) for name in ("state", *_COPIED)}
    return Course(key_of(alert), streak=0, known=alert.known or {}, **fields)
