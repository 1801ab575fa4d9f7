"""Which windows are decided next.

A window's check and alerts depend on the windows before it. So a pass starts at the oldest window that is due, and goes
on through every later one that has been checked. It never turns back: rows that arrive behind it wait for the next.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from driftgauge.monitoring.ingest import windows
from driftgauge.monitoring.lookup import options_of, width_of
from driftgauge.profiles.segments import MOST_KEPT
from driftgauge.store.schema import Monitor, Window

# The windows that are decided together, and stored in one transaction.
_LONGEST_RUN = 32
# A run has about this many scores at most, so that wide tables do not make for long turns.
_MOST_SCORES = 2000
IsDue = Callable[[Window], bool]


def due_by(monitor: Monitor, now: datetime) -> IsDue:
    options = options_of(monitor)
    return lambda window: (due := windows.due_at(window, options)) is not None and due <= now


def has_ended(window: Window, monitor: Monitor, now: datetime) -> bool:
    return window.closed or "window" not in monitor.options or (window.end is not None and window.end <= now)


def next_due_at(session: Session, monitor: Monitor, now: datetime) -> datetime | None:
    """`now` if anything is due already."""
    if monitor.pass_at:
        return now
    options, coming = options_of(monitor), []
    for due in filter(None, (windows.due_at(window, options) for window in _startable(session, monitor))):
        if due <= now:
            return now
        coming.append(due)
    return min(coming, default=None)


def next_run(session: Session, monitor: Monitor, is_due: IsDue) -> Sequence[Window]:
    """The next windows of the pass that is under way, or the first of a new one. Missed windows are not among them."""
    own = select(Window).where(Window.monitor_id == monitor.id, Window.rows > 0)
    if monitor.pass_at:
        later = own.where(Window.start > monitor.pass_at)
    elif first := next(filter(is_due, _startable(session, monitor)), None):
        later = own.where(Window.start >= first.start)
    else:
        return []
    run: list[Window] = []
    longest = longest_run(monitor)
    for window in _oldest_first(session, later):
        if window.closed or is_due(window):
            run.append(window)
        elif not is_checked_after(session, monitor, window.start):
            break
        if len(run) == longest:
            break
    return run


def is_checked_after(session: Session, monitor: Monitor, start: datetime) -> bool:
    checked = select(Window.start).where(Window.monitor_id == monitor.id, Window.closed, Window.rows > 0)
    return session.scalar(checked.where(Window.start > start).order_by(Window.start).limit(1)) is not None


def longest_run(monitor: Monitor) -> int:
    """How many of its windows are worked on together."""
    # Until it has a baseline, there is no telling how many segments its windows have.
    unknown = MOST_KEPT if monitor.options.get("segment_by") and not monitor.known_segments else 0
    return max(1, min(_LONGEST_RUN, _MOST_SCORES // (width_of(monitor) * (1 + unknown))))


def _startable(session: Session, monitor: Monitor) -> Iterator[Window]:
    """The windows that wait, oldest first. One that has never been checked holds back all that follow it."""
    waiting = select(Window).where(Window.monitor_id == monitor.id, Window.waiting_since.is_not(None))
    for window in _oldest_first(session, waiting):
        yield window
        if not window.closed:
            return


def _oldest_first(session: Session, query: Select[Window]) -> Iterator[Window]:
    """A page at a time, since the caller seldom wants more than the first."""
    page = first_page = query.order_by(Window.start).limit(_LONGEST_RUN)
    while True:
        yield from (found := session.scalars(page).all())
        if len(found) < _LONGEST_RUN:
            return
        page = first_page.where(Window.start > found[-1].start)
