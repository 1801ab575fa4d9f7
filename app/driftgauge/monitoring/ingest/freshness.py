"""Whether a monitor's data is still moving on. That follows the rows' own times, not their arrival."""

from datetime import datetime

from sqlalchemy.orm import Session

from driftgauge.monitoring.alerts import transitions
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.store.schema import Monitor, Window
from driftgauge.timing import rfc3339


def stale_at(monitor: Monitor, options: MonitorOptions) -> datetime:
    return (monitor.advanced_at or monitor.created_at) + options.patience


def note_arrival(
    session: Session, monitor: Monitor, options: MonitorOptions, newest: Window, time: datetime | None, now: datetime
) -> None:
    """`newest` is the batch's newest window, and `time` that of its newest row, if the rows have times."""
    monitor.last_received_at = max(now, monitor.last_received_at or now)
    # One row from the future must not make all that follow it look old.
    time = time and min(time, now)
    moved_on = time is None or monitor.newest_event_at is None or time > monitor.newest_event_at
    # Rows that have only a date all have the same time, and are fresh while their window is open.
    if moved_on or newest.end is None or newest.end > now:
        if now >= stale_at(monitor, options):
            transitions.set_condition(session, monitor, "no_data", None, now)
        monitor.advanced_at = max(now, monitor.advanced_at or now)
    if moved_on:
        monitor.newest_event_at = time


def staleness(monitor: Monitor, options: MonitorOptions, now: datetime) -> str | None:
    """The message of a `no_data` alert, if one is due."""
    if now < stale_at(monitor, options):
        return None
    since = rfc3339(monitor.advanced_at or monitor.created_at)
    if monitor.newest_event_at and monitor.last_received_at != monitor.advanced_at:
        return f"Only old rows have arrived since {since}: the newest is still of {rfc3339(monitor.newest_event_at)}."
    return f"No samples have arrived since {since}."
