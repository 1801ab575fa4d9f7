"""Which windows are decided next.

A window's check and alerts depend on the windows before it. So a pass starts at the oldest window that is due, and goes
on through every later one that has been checked. It never turns back: rows that arrive behind it wait for the next.
"""

from collections.abc import Callable, Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from driftgauge.monitoring.ingest import windows
from driftgauge.monitoring.lookup import options_of
from driftgauge.store.schema import Monitor, Window

# The windows that are decided together, and stored in one transaction.
_LONGEST_RUN = 32
IsDue = Callable[[Window], bool]


def due_by(monitor: Monitor, now: datetime) -> IsDue:
    options = options_of(monitor)
    return lambda window: (due := windows.due_at(window, options)) is not None and due <= now


def next_due_at(session: Session, monitor: Monitor, now: datetime) -> datetime | None:
    if monitor.pass_at:
        return now
    options = options_of(monitor)
    return min(filter(None, (windows.due_at(window, options) for window in _startable(session, monitor))), default=None)


def next_run(session: Session, monitor: Monitor, is_due: IsDue) -> Sequence[Window]:
    """The next windows of the pass that is under way, or the first of a new one. Missed windows are not among them."""
    later = select(Window).where(Window.monitor_id == monitor.id, Window.rows > 0)
    if monitor.pass_at:
        later = later.where(Window.start > monitor.pass_at)
    elif first := next(filter(is_due, _startable(session, monitor)), None):
        later = later.where(Window.start >= first.start)
    else:
        return []
    last_closed = session.scalar(later.where(Window.closed).order_by(Window.start.desc()).limit(1))
    run: list[Window] = []
    with session.scalars(later.order_by(Window.start).execution_options(yield_per=_LONGEST_RUN)) as found:
        for window in found:
            if window.closed or is_due(window):
                run.append(window)
            elif last_closed is None or window.start > last_closed.start:
                break
            if len(run) == _LONGEST_RUN:
                break
    return run


def _startable(session: Session, monitor: Monitor) -> list[Window]:
    """The windows that wait, oldest first. One that has never been checked holds back all that follow it."""
    waiting = select(Window).where(Window.monitor_id == monitor.id, Window.waiting_since.is_not(None))
    found = []
    with session.scalars(waiting.order_by(Window.start).execution_options(yield_per=_LONGEST_RUN)) as oldest_first:
        for window in oldest_first:
            found.append(window)
            if not window.closed:
                break
    return found
