"""Letting go of what is past its time, except what a baseline still needs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, exists, func, select, update
from sqlalchemy.orm import Session

from driftgauge.comparing.profiling import LEARNED_WINDOWS
from driftgauge.monitoring.alerts import quotes
from driftgauge.monitoring.alerts.transitions import OPEN
from driftgauge.monitoring.checks.past.lanes import earlier_days
from driftgauge.monitoring.checks.past.trails import TRAILED_WINDOWS
from driftgauge.monitoring.checks.storing import drop_unused_series
from driftgauge.monitoring.ingest.known_columns import forget_unused
from driftgauge.monitoring.ingest.receipts import BY_CONTENT, KEYS_LAST
from driftgauge.monitoring.lookup import options_of
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.monitoring.upkeep.label_retention import expire_labels
from driftgauge.report import Report
from driftgauge.settings import Settings
from driftgauge.store import Database, chores
from driftgauge.store.schema import Alert, AlertEvent, Check, Delivery, Monitor, Notice, Receipt, Silence, Window
from driftgauge.timing import parse_length

DELIVERIES_LAST = timedelta(days=30)
# Short transactions, so that ingest never waits long.
_AT_ONCE = 200


def sweep_if_due(database: Database, settings: Settings, now: datetime) -> None:
    if chores.find(database, "retention") is None:
        with database.write() as session:
            chores.request(session, "retention", now)
    if chores.claim(database, "retention", now, timedelta(seconds=settings.retention_seconds)):
        sweep(database, settings, now)


def sweep(database: Database, settings: Settings, now: datetime) -> None:
    with database.read() as session:
        monitors = session.scalars(select(Monitor)).all()
    for monitor in monitors:
        options = options_of(monitor)
        _expire_windows(database, monitor, options, now)
        expire_labels(database, monitor, options, now)
        _expire_alerts(database, monitor, _cutoff(options.retention.alerts, now))
    _delete(database, Delivery, Delivery.finished_at < now - DELIVERIES_LAST)
    if cutoff := _cutoff(settings.comparisons_last, now):
        _delete(database, Check, Check.monitor_id.is_(None) & (Check.created_at < cutoff))
    _delete_receipts(database, ~Receipt.key.startswith(BY_CONTENT), now - KEYS_LAST)


def _expire_windows(database: Database, monitor: Monitor, options: MonitorOptions, now: datetime) -> None:
    """A window's own row stays, so that late rows are never scored as if they were all of it."""
    own = Window.monitor_id == monitor.id
    cutoff = _cutoff(options.retention.profiles, now)
    needed = _needed_by_baseline(database, monitor, options, cutoff) | _waiting_to_be_judged(database, monitor)
    if cutoff:
        aged = own & Window.waiting_since.is_(None) & (Window.last_arrival_at < cutoff) & Window.profile.is_not(None)
        expired = [window_id for window_id in _read(database, select(Window.id).where(aged)) if window_id not in needed]
        for some in _batches(expired):
            forget = update(Window).where(Window.id.in_(some), aged).values(profile=None, revision=Window.revision + 1)
            with _unchanged(database, monitor) as (session, locked):
                if locked:
                    _slim_checks(session, session.scalars(forget.returning(Window.id)).all())
                    forget_unused(session, locked)
                    if options.baseline != "reference":
                        locked.expired_before = max(cutoff, locked.expired_before or cutoff)
        if expired:
            _drop_unread_readings(database, monitor)
            _drop_unread_trails(database, monitor, options)
        # Without its windows' profiles, a batch that came again would be refused in any case.
        _delete_receipts(database, (Receipt.monitor_id == monitor.id) & Receipt.key.startswith(BY_CONTENT), cutoff)
    if cutoff := _cutoff(options.retention.scores, now):
        settled = exists().where(Window.id == Check.window_id, Window.waiting_since.is_(None))
        old = (Check.monitor_id == monitor.id) & (Check.created_at < cutoff) & settled
        learned = select(Check.window_id).where(Check.monitor_id == monitor.id, Check.readings.is_not(None))
        needed |= set(_read(database, learned.order_by(Check.window_start.desc()).limit(LEARNED_WINDOWS)))
        for some in _batches(sorted(set(_read(database, select(Check.window_id).where(old))) - needed)):
            with _unchanged(database, monitor) as (session, locked):
                if locked:
                    session.execute(delete(Check).where(Check.window_id.in_(some), old))
                    drop_unused_series(session, monitor.id)
                    _drop_unread_courses(session, locked)


def _slim_checks(session: Session, window_ids: Sequence[int]) -> None:
    """The charts of segments go with the profile, unless they show drift. They are nearly all of a check's size."""
    for window_id in window_ids:
        check = session.scalar(select(Check).where(Check.window_id == window_id))
        if check and check.report["segments"]:
            report = Report.model_validate(check.report)
            for column in (one for segment in report.segments for one in segment.columns if one.status != "drifted"):
                column.reference, column.current, column.p_value = None, None, None
                column.histogram, column.details = type(column.histogram)(), {}
            check.report = report.to_dict()


def _drop_unread_readings(database: Database, monitor: Monitor) -> None:
    """Only a window that has a profile can be scored again, and it learns from a fixed number before it."""
    stored = select(func.min(Window.start)).where(Window.monitor_id == monitor.id, Window.profile.is_not(None))
    before = select(Check.id).where(Check.monitor_id == monitor.id, Check.readings.is_not(None))
    before = before.where(Check.window_start < stored.scalar_subquery()).order_by(Check.window_start.desc())
    for some in _batches(_read(database, before.offset(LEARNED_WINDOWS))):
        _change(database, monitor, update(Check).where(Check.id.in_(some)).values(readings=None))


def _drop_unread_trails(database: Database, monitor: Monitor, options: MonitorOptions) -> None:
    """The same goes for trails, which a short window also reads from earlier days."""
    own = (Window.monitor_id == monitor.id) & (Window.rows > 0)
    stored, newest = select(func.min(Window.start)).where(own, Window.profile.is_not(None)), func.max(Window.start)
    (first,) = _read(database, select(func.coalesce(stored.correlate(None).scalar_subquery(), newest)).where(own))
    before = select(Window.start).where(own, Window.start < first).order_by(Window.start.desc())
    if reached := _read(database, before.offset(TRAILED_WINDOWS - 1).limit(1)):
        unread = own & Window.trail.is_not(None) & (Window.start < min([*reached, *earlier_days(first, options)]))
        for some in _batches(_read(database, select(Window.id).where(unread))):
            _change(database, monitor, update(Window).where(Window.id.in_(some)).values(trail=None))


def _drop_unread_courses(session: Session, monitor: Monitor) -> None:
    """Alerts go on from the last window before those that still have a check or a profile."""
    own = (Window.monitor_id == monitor.id) & Window.closed & (Window.rows > 0)
    alive = Window.profile.is_not(None) | exists().where(Check.window_id == Window.id)
    first = session.scalar(select(func.min(Window.start)).where(own, alive))
    last = session.scalar(select(func.max(Window.start)).where(own, *([Window.start < first] if first else [])))
    if last:
        earlier = Window.monitor_id == monitor.id, Window.start < last, Window.courses.is_not(None)
        session.execute(update(Window).where(*earlier).values(courses=None))
        monitor.settled_until = max(last, monitor.settled_until or last)


def _delete_receipts(database: Database, which: ColumnElement[bool], cutoff: datetime) -> None:
    oldest = select(Receipt.created_at).where(which, Receipt.created_at < cutoff).order_by(Receipt.created_at)
    while times := _read(database, oldest.limit(10 * _AT_ONCE)):
        with database.write() as session:
            session.execute(delete(Receipt).where(which, Receipt.created_at <= times[-1]))


def _waiting_to_be_judged(database: Database, monitor: Monitor) -> set[int]:
    """The thin windows that the next one will be judged together with."""
    closed = select(Window.id, Window.trail).where(Window.monitor_id == monitor.id, Window.closed, Window.rows > 0)
    with database.read() as session:
        newest_first = session.execute(closed.order_by(Window.start.desc()).limit(TRAILED_WINDOWS))
        return {row.id for row in takewhile(lambda row: row.trail and row.trail.get("thin"), newest_first)}


def _needed_by_baseline(
    database: Database, monitor: Monitor, options: MonitorOptions, cutoff: datetime | None
) -> set[int]:
    """The windows that a baseline may read: that of a window still to come, or of one that can take late rows."""
    if options.baseline == "reference":
        return set()
    columns = Window.id, Window.start, Window.end, Window.closed, Window.waiting_since, Window.last_arrival_at
    stored = Window.profile.is_not(None) | Window.waiting_since.is_not(None)
    with database.read() as session:
        query = select(*columns).where(Window.monitor_id == monitor.id, stored).order_by(Window.start.desc())
        newest_first = session.execute(query).all()
        firing = select(Alert).where(Alert.monitor_id == monitor.id, Alert.column.is_not(None), OPEN)
        # A column that has lost its values is compared with the baseline that it had when its alert began.
        begun = [one.started_at for one in session.scalars(firing) if {"lost", "schema", "type"} & {*(one.known or ())}]
    losses = {min((one.start for one in newest_first if one.start >= at), default=at) for at in begun}
    needed: set[int] = set()
    # The nearest later window that may yet be checked, which reaches back further than any after it.
    reader, distance = None, 1
    for window in newest_first:
        reader = reader or window.end or window.start
        if options.baseline_reaches(window.start, reader, distance):
            needed.add(window.id)
        if window.waiting_since or (cutoff and window.last_arrival_at >= cutoff) or window.start in losses:
            reader, distance = window.start, 1
        else:
            distance += 1
    return needed


def _expire_alerts(database: Database, monitor: Monitor, cutoff: datetime | None) -> None:
    if cutoff is None:
        return
    recent = exists().where(AlertEvent.alert_id == Alert.id, AlertEvent.at >= cutoff)
    unsent = exists().where(Notice.alert_id == Alert.id, Notice.delivery_id == Delivery.id, Delivery.state == "pending")
    over = (Alert.monitor_id == monitor.id) & (Alert.state == "resolved") & Alert.told.is_(None)
    over &= Alert.lesson.is_(None)
    for some in _batches(_read(database, select(Alert.id).where(over & ~recent & ~unsent))):
        with _unchanged(database, monitor) as (session, locked):
            if locked:
                quotes.expire_alerts(
                    session, locked, session.scalars(select(Alert).where(Alert.id.in_(some), over, ~recent)).all()
                )
    _delete(database, Silence, (Silence.monitor_id == monitor.id) & Silence.lifted & (Silence.ends_at < cutoff))


def _delete(database: Database, table: Any, expired: ColumnElement[bool], monitor: Monitor | None = None) -> None:
    for some in _batches(_read(database, select(table.id).where(expired))):
        _change(database, monitor, delete(table).where(table.id.in_(some), expired))


def _change(database: Database, monitor: Monitor | None, statement: Any) -> None:
    """Run `statement`, unless the monitor's options have changed since they were read."""
    with _unchanged(database, monitor) as (session, locked):
        if monitor is None or locked:
            session.execute(statement.execution_options(synchronize_session=False))


@contextmanager
def _unchanged(database: Database, monitor: Monitor | None) -> Iterator[tuple[Session, Monitor | None]]:
    with database.write() as session:
        locked = session.get(Monitor, monitor.id, with_for_update=True) if monitor else None
        yield session, locked if monitor and locked and locked.revision == monitor.revision else None


def _read(database: Database, query: Select[Any]) -> Sequence[Any]:
    with database.read() as session:
        return session.scalars(query).all()


def _batches(ids: Sequence[int]) -> Iterator[Sequence[int]]:
    return (ids[first : first + _AT_ONCE] for first in range(0, len(ids), _AT_ONCE))


def _cutoff(length: str | None, now: datetime) -> datetime | None:
    return now - parse_length(length).span if length else None
