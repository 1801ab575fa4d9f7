"""Letting go of what is past its time, except what a baseline still needs."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, exists, select, update

from driftgauge.comparing.profiling import LEARNED_WINDOWS
from driftgauge.monitoring.ingest.samples import RECEIPTS_LAST
from driftgauge.monitoring.lookup import options_of
from driftgauge.monitoring.monitor_options import MonitorOptions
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
        _expire_alerts(database, monitor, _cutoff(options.retention.alerts, now))
    _delete(database, Delivery, Delivery.finished_at < now - DELIVERIES_LAST)
    if cutoff := _cutoff(settings.comparisons_last, now):
        _delete(database, Check, Check.monitor_id.is_(None) & (Check.created_at < cutoff))
    oldest = select(Receipt.created_at).where(Receipt.created_at < now - RECEIPTS_LAST).order_by(Receipt.created_at)
    while times := _read(database, oldest.limit(10 * _AT_ONCE)):
        with database.write() as session:
            session.execute(delete(Receipt).where(Receipt.created_at <= times[-1]))


def _expire_windows(database: Database, monitor: Monitor, options: MonitorOptions, now: datetime) -> None:
    """A window's own row stays, so that late rows are never scored as if they were all of it."""
    own = Window.monitor_id == monitor.id
    cutoff = _cutoff(options.retention.profiles, now)
    needed = _needed_by_baseline(database, monitor, options, cutoff)
    if cutoff:
        aged = own & Window.waiting_since.is_(None) & (Window.last_arrival_at < cutoff) & Window.profile.is_not(None)
        expired = [window_id for window_id in _read(database, select(Window.id).where(aged)) if window_id not in needed]
        for some in _batches(expired):
            forget = update(Window).where(Window.id.in_(some), aged).values(profile=None, revision=Window.revision + 1)
            _change(database, monitor, forget)
    if cutoff := _cutoff(options.retention.scores, now):
        settled = exists().where(Window.id == Check.window_id, Window.waiting_since.is_(None))
        old = (Check.monitor_id == monitor.id) & (Check.created_at < cutoff) & settled
        learned = select(Check.window_id).where(Check.monitor_id == monitor.id, Check.readings.is_not(None))
        needed |= set(_read(database, learned.order_by(Check.window_start.desc()).limit(LEARNED_WINDOWS)))
        for some in _batches(sorted(set(_read(database, select(Check.window_id).where(old))) - needed)):
            _change(database, monitor, delete(Check).where(Check.window_id.in_(some), old))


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
    needed: set[int] = set()
    # The nearest later window that may yet be checked, which reaches back further than any after it.
    reader, distance = None, 1
    for window in newest_first:
        reader = reader or window.end or window.start
        if options.baseline_reaches(window.start, reader, distance):
            needed.add(window.id)
        if window.waiting_since or (cutoff and window.last_arrival_at >= cutoff):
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
    _delete(database, Alert, over & ~recent & ~unsent, monitor)
    _delete(database, Silence, (Silence.monitor_id == monitor.id) & Silence.lifted & (Silence.ends_at < cutoff))


def _delete(database: Database, table: Any, expired: ColumnElement[bool], monitor: Monitor | None = None) -> None:
    for some in _batches(_read(database, select(table.id).where(expired))):
        _change(database, monitor, delete(table).where(table.id.in_(some), expired))


def _change(database: Database, monitor: Monitor | None, statement: Any) -> None:
    """Run `statement`, unless the monitor's options have changed since they were read."""
    with database.write() as session:
        locked = session.get(Monitor, monitor.id, with_for_update=True) if monitor else None
        if monitor is None or (locked and locked.revision == monitor.revision):
            session.execute(statement.execution_options(synchronize_session=False))


def _read(database: Database, query: Select[Any]) -> Sequence[Any]:
    with database.read() as session:
        return session.scalars(query).all()


def _batches(ids: Sequence[int]) -> Iterator[Sequence[int]]:
    return (ids[first : first + _AT_ONCE] for first in range(0, len(ids), _AT_ONCE))


def _cutoff(length: str | None, now: datetime) -> datetime | None:
    return now - parse_length(length).span if length else None
