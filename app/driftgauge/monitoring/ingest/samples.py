"""Taking in a batch of samples. It is stored whole and durably, or not at all."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace as with_fields
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import polars as pl
from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session

from driftgauge.comparing.profiling import Upload, habits_of, load, profile_of
from driftgauge.errors import InputError
from driftgauge.monitoring import lookup
from driftgauge.monitoring.alerts import transitions
from driftgauge.monitoring.ingest import windows
from driftgauge.monitoring.lookup import options_of
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.profiles import Layout, Profile, build_window_profiles
from driftgauge.replies import Accepted
from driftgauge.store import Database
from driftgauge.store.schema import Batch, Monitor, Receipt, Window
from driftgauge.tables import NO_LIMITS, ColumnType, Habits, Limits, Table
from driftgauge.timing import DAY, parse_length, rfc3339

RECEIPTS_LAST = timedelta(weeks=1)


class Row(NamedTuple):
    """A request that holds one record."""

    record: dict[str, Any]
    upload: Upload
    idempotency_key: str | None


class _Piece(NamedTuple):
    """The rows of a batch that fall into one window."""

    rows: int
    data: bytes


class _Prepared(NamedTuple):
    """A batch that is ready to be stored, with what it showed of types and habits."""

    pieces: dict[datetime | None, _Piece]
    types: dict[str, ColumnType]
    habits: Habits


def ingest(
    database: Database,
    name: str,
    table: Any,
    now: datetime,
    *,
    replace: bool = False,
    idempotency_key: str | None = None,
    limits: Limits = NO_LIMITS,
) -> Accepted:
    """Store `table` in its windows. With `replace` it takes the place of their earlier rows."""
    digest = _digest(table, replace) if idempotency_key else ""
    with database.read() as session:
        seen = lookup.find(session, name)
        if earlier := _earlier_answer(session, seen, idempotency_key, digest, now):
            return earlier
    batch = _prepare(seen, _read(seen, table, limits), now, limits)
    accepted = Accepted(rows=sum(piece.rows for piece in batch.pieces.values()), windows=len(batch.pieces))

    with database.write() as session:
        monitor = lookup.lock_again(session, seen)
        if earlier := _earlier_answer(session, monitor, idempotency_key, digest, now):
            return earlier
        starts = _store(session, monitor, batch, now, replace) if batch.pieces else []
        if idempotency_key:
            session.merge(_receipt(monitor, idempotency_key, digest, accepted, starts, now))
    return accepted


def ingest_rows(database: Database, name: str, rows: Sequence[Row], now: datetime, limits: Limits) -> bool:
    """Store the rows of several requests as one batch. False, with nothing stored, if any needs to go alone."""
    keys = [row.idempotency_key for row in rows if row.idempotency_key]
    seen = lookup.get_monitor(database, name)
    table = _read(seen, [row.record for row in rows], limits)
    assert isinstance(table, Table)
    # How a number in text is read depends on the cells beside it, and those would be another sender's.
    as_text = (seen.types.get(name) == "numeric" and cells.dtype == pl.String for name, cells in table.columns.items())
    if len(set(keys)) < len(keys) or any(as_text):
        return False
    batch = _prepare(seen, table, now, limits)

    with database.write() as session:
        monitor = lookup.lock_again(session, seen)
        if keys and session.scalar(select(exists().where(Receipt.monitor_id == monitor.id, Receipt.key.in_(keys)))):
            return False
        starts = _store(session, monitor, batch, now, replace=False)
        for _, upload, key in rows:
            if key:
                digest = _digest(upload, replace=False)
                session.add(_receipt(monitor, key, digest, Accepted(rows=1, windows=1), starts, now))
    return True


def _read(monitor: Monitor, table: Any, limits: Limits) -> Table | Profile:
    options = options_of(monitor)
    habits = Habits.from_json(monitor.file_habits).expecting(monitor.types)
    return load(table, options, limits, habits)


def _prepare(monitor: Monitor, source: Table | Profile, now: datetime, limits: Limits) -> _Prepared:
    profiles = _cut(source, options_of(monitor).layout(monitor.types), now, limits)
    pieces = {start: _Piece(profile.rows, profile.to_bytes()) for start, profile in profiles.items()}
    return _Prepared(pieces, next((profile.layout.types for profile in profiles.values()), {}), habits_of(source))


def _cut(source: Table | Profile, layout: Layout, now: datetime, limits: Limits) -> dict[datetime | None, Profile]:
    """The batch's profile in each window, by the window's start; None if the monitor has no `window`."""
    if not source.rows:
        return {}
    length = parse_length(layout.window) if layout.window else None
    if length is None or layout.timestamp is None:
        if isinstance(source, Profile):
            layout.check_same_cut(source.layout, ["segment_by"])
        whole = profile_of(source, layout, limits, newest_windows=0).without_windows()
        start = length.window_at(now, layout.timezone)[0] if length else None
        return {start: Profile(with_fields(layout, types=whole.layout.types), whole.parts)}
    if isinstance(source, Table):
        return dict(build_window_profiles(source, layout, limits, latest=now + DAY).items())
    layout.check_same_cut(source.layout)
    profiles = source.retyped(layout.types).split_by_window()
    if sum(profile.rows for profile in profiles.values()) != source.rows:
        raise InputError("The profile's rows must all be in windows. Make it again.")
    for start in profiles:
        if start > now + DAY or length.window_at(start, layout.timezone)[0] != start:
            raise InputError(
                f"The profile's window {rfc3339(start)} is over a day ahead, or is not one of this monitor's."
            )
    return {start: profile for start, profile in profiles.items() if profile.rows}


def _store(session: Session, monitor: Monitor, batch: _Prepared, now: datetime, replace: bool) -> list[datetime]:
    """Returns the starts of the windows touched, oldest first."""
    options, pieces = options_of(monitor), batch.pieces
    _learn_types(monitor, batch.types)
    _learn_habits(monitor, batch.habits)
    touched = _windows(session, monitor, options, list(pieces), now)
    for window, piece in zip(touched, pieces.values(), strict=True):
        if replace:
            session.execute(delete(Batch).where(Batch.window_id == window.id))
            window.profile, window.rows, window.unfolded_batches = None, 0, 0
            window.revision += 1
        else:
            windows.refuse_if_expired(window)
        # With no `window`, the wait for the next run starts once there are enough rows for it.
        if window.waiting_since is None or (window.end is None and window.rows < options.min_rows):
            window.waiting_since = now
        window.rows += piece.rows
        window.unfolded_batches += 1
        window.unscored, window.last_arrival_at = True, max(now, window.last_arrival_at)
        session.add(Batch(window_id=window.id, profile=piece.data))

    if now >= transitions.stale_at(monitor, options):
        transitions.set_condition(session, monitor, "no_data", None, now)
    monitor.last_received_at = max(now, monitor.last_received_at or now)
    monitor.rows_received += sum(piece.rows for piece in pieces.values())
    if replace:
        monitor.retry_at = None
    wanted = [
        now if window.unfolded_batches >= windows.FOLD_AT else windows.due_at(window, options) for window in touched
    ]
    monitor.due_at = min(filter(None, [*wanted, monitor.due_at, transitions.stale_at(monitor, options)]))
    return [window.start for window in touched]


def _windows(
    session: Session, monitor: Monitor, options: MonitorOptions, starts: list[datetime | None], now: datetime
) -> list[Window]:
    """The window for each start, made if it is missing."""
    own = select(Window).where(Window.monitor_id == monitor.id)
    if options.window is None:
        newest = session.scalar(own.order_by(Window.start.desc()).limit(1))
        if newest and newest.end is None:
            return [newest]
        found = [Window(monitor_id=monitor.id, start=max(now, newest.end) if newest and newest.end else now)]
    else:
        length, dated = parse_length(options.window), [start for start in starts if start]
        known = {
            window.start: window for window in session.scalars(own.where(Window.start.between(dated[0], dated[-1])))
        }
        found = [
            known.get(start)
            or Window(monitor_id=monitor.id, start=start, end=length.window_at(start, options.timezone)[1])
            for start in dated
        ]
    for window in found:
        if window.id is None:
            window.last_arrival_at = now
            session.add(window)
    session.flush()
    return found


def _learn_types(monitor: Monitor, types: dict[str, ColumnType]) -> None:
    """Remember the types of columns seen for the first time, so that later batches are read alike."""
    new = {
        name: kind
        for name, kind in types.items()
        if monitor.types.get(name, "empty") == "empty" and kind not in ("empty", "ignored")
    }
    if new:
        monitor.types = monitor.types | new


def _learn_habits(monitor: Monitor, shown: Habits) -> None:
    """Remember what a batch proves, such as its date order, for the batches that leave it in doubt."""
    habits = Habits.from_json(monitor.file_habits).joined(shown).to_json()
    if habits != monitor.file_habits:
        monitor.file_habits = habits


def _digest(upload: Upload, replace: bool) -> str:
    return hashlib.sha256(upload.data).hexdigest() + ("-replace" if replace else "")


def _receipt(
    monitor: Monitor, key: str, digest: str, answer: Accepted, starts: list[datetime], now: datetime
) -> Receipt:
    span = {"first_window": starts[0], "last_window": starts[-1]} if starts else {}
    return Receipt(monitor_id=monitor.id, key=key, digest=digest, answer=answer.model_dump(), created_at=now, **span)


def _earlier_answer(session: Session, monitor: Monitor, key: str | None, digest: str, now: datetime) -> Accepted | None:
    receipt = session.get(Receipt, (monitor.id, key)) if key else None
    if receipt is None or receipt.created_at < now - RECEIPTS_LAST:
        return None
    if receipt.digest != digest:
        raise InputError(
            "This Idempotency-Key was already used with another body, whose rows are stored. "
            "If these are other rows, give them a key of their own.",
            field="Idempotency-Key",
        )
    return Accepted.model_validate({**receipt.answer, "duplicate": True})
