"""The work that falls due with time. The database is the queue, so any process may do it, and may die doing it."""

import logging
from collections.abc import Callable, Collection
from datetime import datetime, timedelta

from polars.exceptions import PanicException
from sqlalchemy import select, update

from driftgauge.errors import DriftgaugeError
from driftgauge.monitoring.alerts import muting, transitions
from driftgauge.monitoring.checks import checking, empty_windows, passes
from driftgauge.monitoring.ingest import freshness, windows
from driftgauge.monitoring.lookup import options_of
from driftgauge.monitoring.monitors import forgetting
from driftgauge.monitoring.notify.outbox import Outbox
from driftgauge.store import Database
from driftgauge.store.database import OUTAGES
from driftgauge.store.schema import Monitor

log = logging.getLogger(__name__)

# A claim only saves work: results are stored conditionally, so two processes on one monitor do no harm.
CLAIM_LASTS = timedelta(seconds=15)
RETRY_AFTER = timedelta(minutes=1)
# A long backlog goes to the end of the queue after this long, so that it holds up no other monitor.
_TURN = timedelta(seconds=5)


def claim(database: Database, now: datetime, busy: Collection[int] = ()) -> int | None:
    """The id of the monitor that has been due for longest, now put off for others until its claim ends."""
    due = (
        select(Monitor.id, Monitor.due_at)
        .where(Monitor.due_at <= now, Monitor.id.not_in(busy))
        .order_by(Monitor.due_at)
    )
    while True:
        with database.read() as session:
            first = session.execute(due.limit(1)).first()
        if first is None:
            return None
        unclaimed = update(Monitor).where(Monitor.id == first.id, Monitor.due_at == first.due_at)
        with database.write() as session:
            if session.scalar(unclaimed.values(due_at=now + CLAIM_LASTS).returning(Monitor.id)):
                return int(first.id)


def work_on(database: Database, monitor_id: int, clock: Callable[[], datetime]) -> None:
    """Take one turn at a monitor's due work, then set its alerts about itself and when it is next due."""
    with database.checking_alone(monitor_id, _TURN.total_seconds()) as alone:
        # Otherwise a request is checking it. What that leaves is taken up when the claim ends.
        if alone:
            _take_turn(database, monitor_id, clock)


def _take_turn(database: Database, monitor_id: int, clock: Callable[[], datetime]) -> None:
    failure, revision, pulled = None, None, None
    checker, turn_ends = checking.Checker(database), clock() + _TURN
    try:
        while (now := clock()) < turn_ends:
            with database.read() as session:
                monitor = session.get(Monitor, monitor_id)
                if monitor is None or (monitor.retry_at and now < monitor.retry_at):
                    break
                revision, crowded = monitor.revision, windows.crowded(session, monitor)
                pulled = empty_windows.read_until(session, monitor)
            # These two come first: they need no reference, and must not wait while checks fail.
            if monitor.forgetting:
                forgetting.erase_ignored(database, monitor.id, now)
            elif crowded:
                windows.fold_window(database, monitor, crowded)
            elif checker.check_next(monitor, now, passes.due_by(monitor, now)) is None:
                if pulled:
                    empty_windows.check_empty_windows(database, monitor, pulled, now)
                break
    except DriftgaugeError as error:
        failure = f"A window could not be checked. {error}"
    except OUTAGES:
        raise  # Not this monitor's fault. Its claim will end, and it will be tried again.
    except (Exception, PanicException) as error:
        log.exception("Checking monitor %d failed", monitor_id)
        # The error's own text may quote values, so only its kind is passed on.
        failure = f"A window could not be checked ({type(error).__name__}). The server's log has the details."
    _end_turn(database, monitor_id, revision, pulled, failure, clock())


def _end_turn(
    database: Database,
    monitor_id: int,
    revision: int | None,
    pulled: datetime | None,
    failure: str | None,
    now: datetime,
) -> None:
    with database.write() as session:
        monitor = session.get(Monitor, monitor_id, with_for_update=True)
        if monitor is None:
            return
        options = options_of(monitor)
        # A pull that has ended since may have found empty windows.
        pulled_more = revision is not None and empty_windows.read_until(session, monitor) not in (None, pulled)
        due = (
            now
            if monitor.forgetting or pulled_more or windows.crowded(session, monitor)
            else passes.next_due_at(session, monitor, now)
        )
        # A change since the failure, such as the arrival of a missing reference, earns another try at once.
        if failure and monitor.revision == revision:
            transitions.set_condition(session, monitor, "check_failed", failure, now)
            monitor.retry_at = now + RETRY_AFTER
        elif due is None:
            transitions.set_condition(session, monitor, "check_failed", None, now)
        stale_at, stale = freshness.stale_at(monitor, options), freshness.staleness(monitor, options, now)
        transitions.set_condition(session, monitor, "no_data", stale, now)
        due = due and max(due, monitor.retry_at or now, now)
        if due is None or due > now:
            Outbox.of(session, monitor, now).stop_waiting()
        silence_ends = muting.lift_ended_silences(session, monitor, now)
        monitor.due_at = min(filter(None, [due, None if stale else stale_at, silence_ends]), default=None)
