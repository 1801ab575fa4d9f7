"""Erasing windows and checks, with the values that alerts quote from them."""

from datetime import datetime

from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import Session

from driftgauge.errors import InputError, NotFoundError
from driftgauge.monitoring import monitors
from driftgauge.monitoring.options import options_of
from driftgauge.monitoring.paging import Span
from driftgauge.store import Database
from driftgauge.store.schema import Alert, AlertEvent, Check, Monitor, Window

ERASED = "The data behind this message was erased."


def erase_windows(database: Database, name: str, span: Span, now: datetime) -> int:
    """Erase the windows that start in `span`, and return how many there were."""
    if span.since is None and span.until is None:
        raise InputError("Give `since`, `until` or both. To erase everything, delete the monitor.", field="since")
    with database.write() as session:
        monitor = monitors.find(session, name, lock=True)
        timezone = options_of(monitor).timezone
        chosen = (Window.monitor_id == monitor.id) & span.covering(Window.start, timezone)
        count = session.scalar(select(func.count()).where(chosen)) or 0
        # An alert that lived wholly inside the range has nothing left to be about.
        inside = span.covering(Alert.started_at, timezone) & span.covering(Alert.last_window, timezone)
        session.execute(delete(Alert).where(Alert.monitor_id == monitor.id, Alert.kind == "drift", inside))
        _erase_checks(session, Check.window_id.in_(select(Window.id).where(chosen)))
        session.execute(delete(Window).where(chosen))
        monitors.mark_changed(monitor, now)
    return count


def erase_check(database: Database, check_id: int) -> None:
    with database.write() as session:
        found = session.execute(select(Check.monitor_id).where(Check.id == check_id)).first()
        if found is None:
            raise NotFoundError(f"There is no check {check_id}. It may have been deleted already.")
        if found.monitor_id is not None:
            session.get(Monitor, found.monitor_id, with_for_update=True)
        _erase_checks(session, Check.id == check_id)


def _erase_checks(session: Session, chosen: ColumnElement[bool]) -> None:
    for table in (Alert, AlertEvent):
        session.execute(update(table).where(table.check_id.in_(select(Check.id).where(chosen))).values(message=ERASED))
    session.execute(delete(Check).where(chosen))
