"""Finding and locking a monitor's row, which every room starts from."""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from driftgauge.errors import ConflictError, NotFoundError
from driftgauge.monitoring.monitor_options import MonitorOptions, changed_cut
from driftgauge.store import Database
from driftgauge.store.database import insert_if_missing
from driftgauge.store.schema import Monitor, Reference, Window
from driftgauge.wording import quoted


def get_monitor(database: Database, name: str) -> Monitor:
    with database.read() as session:
        return find(session, name)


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


def mark_changed(monitor: Monitor, now: datetime) -> None:
    """Void the checks being computed, and have the scheduler look again at once."""
    monitor.revision += 1
    monitor.due_at, monitor.retry_at = now, None


def options_of(monitor: Monitor) -> MonitorOptions:
    return MonitorOptions.model_validate(monitor.options)


def is_only_a_baseline(window: Window, monitor: Monitor) -> bool:
    return monitor.expired_before is not None and window.last_arrival_at < monitor.expired_before


def rescorable(monitor: Monitor) -> ColumnElement[bool]:
    """The checked windows that still have their profiles, and those of their baselines."""
    stored = (Window.monitor_id == monitor.id) & Window.closed & Window.profile.is_not(None)
    return stored & (Window.last_arrival_at >= monitor.expired_before) if monitor.expired_before else stored


def find_reference(session: Session, monitor: Monitor, version: int | None, *loaded: Any) -> Reference | None:
    query = select(Reference).where(Reference.monitor_id == monitor.id, Reference.version == version)
    return session.scalar(query.options(*loaded))


def no_reference(monitor: Monitor) -> str:
    return (
        f"Monitor {quoted(monitor.name)} has no reference yet. Send one with PUT /v1/monitors/{monitor.name}/reference."
    )


def columns_of(monitor: Monitor) -> list[str]:
    """With those whose type is not settled yet."""
    return list(monitor.types | monitor.seen_columns)


def width_of(monitor: Monitor) -> int:
    """About how many scores each of its checks has."""
    return max(1, len(columns_of(monitor))) * (1 + len(monitor.known_segments or ()))
