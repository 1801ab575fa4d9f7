"""Making, changing and deleting monitors."""

from datetime import datetime

from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session

from driftgauge.errors import ConflictError, NotFoundError, quoted
from driftgauge.monitoring import alerts, channels
from driftgauge.monitoring.compaction import erasing
from driftgauge.monitoring.options import MonitorOptions, options_of
from driftgauge.profiles.layout import CUT_OPTIONS
from driftgauge.store import Database
from driftgauge.store.database import insert_if_missing
from driftgauge.store.schema import Monitor, Reference, Window


def put_monitor(database: Database, name: str, options: MonitorOptions, now: datetime) -> tuple[Monitor, bool]:
    """Make the monitor, or replace its options. Also returns whether it is new."""
    with database.write() as session:
        monitor, created = lock_or_create(session, name, now)
        changed = changed_cut(options_of(monitor), options)
        has_windows = session.scalar(select(exists().where(Window.monitor_id == monitor.id)))
        if changed and (monitor.reference_version or has_windows):
            raise ConflictError(
                f"`{changed}` cannot change once a monitor holds data, since that data is already cut by it. "
                "Make a monitor with another name, or delete this one; then set the options before the reference.",
                field=changed,
            )
        if monitor.reference_version:
            current = (Reference.monitor_id == monitor.id) & (Reference.version == monitor.reference_version)
            options.check_columns(
                options.layout(monitor.types | session.scalars(select(Reference.types).where(current)).one()).types
            )
        channels.require_channels(session, options.channels)
        stored = options.model_dump(mode="json", exclude_defaults=True)
        if stored != monitor.options:
            monitor.options = stored
            alerts.resolve_unwatched(session, monitor, options, now)
            alerts.announce_firing(session, monitor, now)
            mark_changed(monitor, now)
        return monitor, created


def get_monitor(database: Database, name: str) -> Monitor:
    with database.read() as session:
        return find(session, name)


def delete_monitor(database: Database, name: str, now: datetime) -> None:
    """Erase the monitor with its references, windows, checks, alerts, silences and deliveries."""
    with erasing(database, now) as session:
        session.execute(delete(Monitor).where(Monitor.id == find(session, name, lock=True).id))


def find(session: Session, name: str, *, lock: bool = False) -> Monitor:
    query = select(Monitor).where(Monitor.name == name)
    monitor = session.scalar(query.with_for_update() if lock else query)
    if monitor is None:
        raise NotFoundError(f"There is no monitor named {quoted(name)}. Make it with PUT /v1/monitors/{{name}}.")
    return monitor


def lock_again(session: Session, seen: Monitor) -> Monitor:
    """Lock a monitor that was read earlier, provided that what was prepared for it still fits."""
    monitor = find(session, seen.name, lock=True)
    if monitor.id != seen.id or changed_cut(options_of(seen), options_of(monitor)):
        raise ConflictError("The monitor was changed while the data was being read. Send the data again.")
    return monitor


def lock_or_create(session: Session, name: str, now: datetime) -> tuple[Monitor, bool]:
    created = insert_if_missing(session, Monitor, name=name, options={}, created_at=now, due_at=now)
    return find(session, name, lock=True), created


def changed_cut(old: MonitorOptions, new: MonitorOptions) -> str | None:
    """The first option, if any, by which the two cut a table differently."""
    layouts = old.layout(), new.layout()
    return next((name for name in CUT_OPTIONS if getattr(layouts[0], name) != getattr(layouts[1], name)), None)


def mark_changed(monitor: Monitor, now: datetime) -> None:
    """Void the checks being computed, and have the scheduler look again at once."""
    monitor.revision += 1
    monitor.due_at, monitor.retry_at = now, None
