"""Taking in a batch of samples. It is stored whole and durably, or not at all."""

from collections.abc import Sequence
from dataclasses import replace as with_fields
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl
from sqlalchemy import delete, exists, insert, select
from sqlalchemy.orm import Session

from driftgauge.comparing.profiling import Upload, habits_of, load, profile_of
from driftgauge.errors import ConflictError, InputError
from driftgauge.monitoring import lookup
from driftgauge.monitoring.ingest import freshness, receipts, windows
from driftgauge.monitoring.ingest.known_columns import admit_columns, layout_of, learn_types
from driftgauge.monitoring.ingest.late_labels import refuse_as_samples
from driftgauge.monitoring.ingest.merging import settled_by
from driftgauge.monitoring.ingest.receipts import Ticket
from driftgauge.monitoring.lookup import options_of
from driftgauge.monitoring.paging import Span
from driftgauge.profiles import Layout, Profile, build_window_profiles
from driftgauge.replies import Accepted, Replaced
from driftgauge.store import Database
from driftgauge.store.schema import Batch, Monitor, Receipt, Window
from driftgauge.tables import NO_LIMITS, ColumnType, Habits, Limits, Table
from driftgauge.timing import DAY, parse_length, rfc3339
from driftgauge.wording import counted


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
    """A batch that is ready to be stored, with what it showed of columns, times and habits."""

    pieces: dict[datetime | None, _Piece]
    columns: list[str]
    settled: dict[str, ColumnType]
    large_vocabularies: set[str]
    newest: datetime | None
    habits: Habits


def ingest(
    database: Database,
    name: str,
    upload: Upload,
    now: datetime,
    *,
    replace: Span | None = None,
    idempotency_key: str | None = None,
    limits: Limits = NO_LIMITS,
) -> Accepted:
    """Store a table in its windows. In those that start in `replace` it takes the place of the earlier rows."""
    ticket = Ticket.of(upload.data, idempotency_key, replace=replace is not None)
    with database.read() as session:
        seen = lookup.find(session, name)
        if (earlier := receipts.earlier_receipt(session, seen, ticket, now)) and not earlier.erased_spans:
            return receipts.as_duplicate(earlier)
    table = _read(seen, upload, limits)
    batch = prepare(seen, table, now, limits)
    by_content = ticket.content_key if "timestamp" in seen.options and receipts.cannot_recur(table) else None
    with database.write() as session:
        monitor = lookup.lock_again(session, seen)
        if earlier := receipts.earlier_receipt(session, monitor, ticket, now):
            lost = {start: piece for start, piece in batch.pieces.items() if receipts.was_erased(earlier, start)}
            batch, earlier.erased_spans = batch._replace(pieces=lost), None
            if not lost:
                return receipts.as_duplicate(earlier)
        accepted = Accepted(rows=sum(piece.rows for piece in batch.pieces.values()), windows=len(batch.pieces))
        touched = _windows(session, monitor, list(batch.pieces), now) if batch.pieces else []
        if replace:
            accepted = Replaced(**dict(accepted), removed=_empty(session, monitor, touched, batch, replace))
        if touched:
            _store(session, monitor, touched, _as_now_ignored(batch, seen, monitor), now, limits)
        for key in filter(None, () if earlier else (idempotency_key, by_content)):
            session.merge(receipts.new_receipt(monitor, key, ticket, accepted, [one.start for one in touched], now))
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
    batch = prepare(seen, table, now, limits)

    with database.write() as session:
        monitor = lookup.lock_again(session, seen)
        if keys and session.scalar(select(exists().where(Receipt.monitor_id == monitor.id, Receipt.key.in_(keys)))):
            return False
        touched = _windows(session, monitor, list(batch.pieces), now)
        _store(session, monitor, touched, _as_now_ignored(batch, seen, monitor), now, limits)
        starts, answer = [window.start for window in touched], Accepted(rows=1, windows=1)
        for _, upload, key in rows:
            if key:
                session.add(receipts.new_receipt(monitor, key, Ticket.of(upload.data, key), answer, starts, now))
    return True


def replace_window(session: Session, monitor: Monitor, batch: _Prepared, now: datetime, limits: Limits) -> Window:
    """Have a batch of one window take the place of that window's rows, however few it has."""
    [window] = _windows(session, monitor, list(batch.pieces), now)
    _empty(session, monitor, [window], batch, Span(since=window.start))
    _store(session, monitor, [window], batch, now, limits)
    return window


def _read(monitor: Monitor, table: Any, limits: Limits) -> Table | Profile:
    options = options_of(monitor)
    habits = Habits.from_json(monitor.file_habits).expecting(lookup.columns_of(monitor))
    loaded = load(table, options, limits, habits)
    refuse_as_samples(monitor, loaded)
    return loaded


def prepare(monitor: Monitor, table: Table | Profile, now: datetime, limits: Limits) -> _Prepared:
    layout = layout_of(monitor)
    table = table.tallying_only(lambda rule: rule in layout.rules) if isinstance(table, Profile) else table
    profiles = _cut(table, layout, now, limits)
    pieces = {start: _Piece(profile.rows, profile.to_bytes()) for start, profile in profiles.items()}
    columns = list(dict.fromkeys(name for profile in profiles.values() for name in profile.layout.types))
    vocabularies = {name for profile in profiles.values() for name in profile.large_vocabularies}
    times = (profile.newest or start for start, profile in profiles.items() if layout.timestamp)
    newest = max(filter(None, times), default=None)
    return _Prepared(pieces, columns, settled_by(list(profiles.values())), vocabularies, newest, habits_of(table))


def _as_now_ignored(batch: _Prepared, seen: Monitor, monitor: Monitor) -> _Prepared:
    """A column may have been ignored, and erased, while the batch was being read."""
    if seen.options == monitor.options:
        return batch
    ignored = list(filter(options_of(monitor).ignores, batch.columns))
    pieces = {
        at: _Piece(rows, Profile.from_bytes(data).ignoring(ignored).to_bytes())
        for at, (rows, data) in batch.pieces.items()
    }
    return batch._replace(pieces=pieces)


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
    profiles = profile_of(source, layout).split_by_window()
    if sum(profile.rows for profile in profiles.values()) != source.rows:
        raise InputError("The profile's rows must all be in windows. Make it again.")
    for start in profiles:
        if start > now + DAY or length.window_at(start, layout.timezone)[0] != start:
            raise InputError(
                f"The profile's window {rfc3339(start)} is over a day ahead, or is not one of this monitor's."
            )
    return {start: profile for start, profile in profiles.items() if profile.rows}


def _empty(session: Session, monitor: Monitor, touched: list[Window], batch: _Prepared, span: Span) -> int:
    """Remove the rows that the batch replaces, and return how many they were."""
    since, until = span.bounds(options_of(monitor).timezone)
    removed = 0
    # The first and the last of each unbroken run.
    emptied: list[tuple[Window, Window]] = []
    for window, piece in zip(touched, batch.pieces.values(), strict=True):
        # A file for one day often holds a few rows of the next. Those must not take the place of that whole day.
        if not (since or until) and piece.rows < window.rows * (0.5 if len(touched) > 1 else 0.1):
            raise ConflictError(
                f"The window at {rfc3339(window.start)} would fall from {counted(window.rows, 'row')} to "
                f"{piece.rows:,}, so nothing was replaced. Name the windows to replace with `since` and `until`.",
                field="since",
            )
        if (since or window.start) <= window.start and (until is None or window.start < until):
            session.execute(delete(Batch).where(Batch.window_id == window.id))
            removed, window.revision = removed + window.rows, window.revision + 1
            window.profile, window.digest, window.rows, window.unfolded_batches = None, None, 0, 0
            follows = emptied and emptied[-1][1].end == window.start
            emptied.append((emptied.pop()[0] if follows else window, window))
    # A batch that is sent again under its key is a retry, and must not bring back what was replaced.
    for first, last in emptied:
        receipts.note_removal(session, monitor, first.start, last.start, Receipt.key.startswith(receipts.BY_CONTENT))
    monitor.retry_at = None
    return removed


def _store(
    session: Session, monitor: Monitor, touched: list[Window], batch: _Prepared, now: datetime, limits: Limits
) -> None:
    options = options_of(monitor)
    admit_columns(monitor, batch.columns, touched[0].start, touched[-1].start, limits)
    learn_types(monitor, batch.settled, batch.large_vocabularies)
    _learn_habits(monitor, batch.habits)
    for window, piece in zip(touched, batch.pieces.values(), strict=True):
        windows.refuse_if_expired(window, monitor)
        # With no `window`, the wait for the next run starts once there are enough rows for it.
        if window.waiting_since is None or (window.end is None and not windows.worth_a_run(window, options)):
            window.waiting_since = now
        window.rows += piece.rows
        window.unfolded_batches += 1
        window.unscored, window.last_arrival_at = True, max(now, window.last_arrival_at)
    pieces = zip(touched, batch.pieces.values(), strict=True)
    session.execute(insert(Batch), [{"window_id": window.id, "profile": piece.data} for window, piece in pieces])
    freshness.note_arrival(session, monitor, options, touched[-1], batch.newest, now)
    monitor.rows_received += sum(piece.rows for piece in batch.pieces.values())
    wanted = [
        now if window.unfolded_batches >= windows.FOLD_AT else windows.due_at(window, options) for window in touched
    ]
    monitor.due_at = min(filter(None, [*wanted, monitor.due_at, freshness.stale_at(monitor, options)]))


def _windows(session: Session, monitor: Monitor, starts: list[datetime | None], now: datetime) -> list[Window]:
    """The window for each start, made if it is missing."""
    own, options = select(Window).where(Window.monitor_id == monitor.id), options_of(monitor)
    if options.window is None:
        newest = session.scalar(own.order_by(Window.start.desc()).limit(1))
        if newest and newest.end is None:
            return [newest]
        opening = max(now, newest.end) if newest and newest.end else now
        return list(windows.add_windows(session, monitor, [(opening, None)], now).values())
    length, dated = parse_length(options.window), [start for start in starts if start]
    known = {window.start: window for window in session.scalars(own.where(Window.start.between(dated[0], dated[-1])))}
    spans = [(start, length.window_at(start, options.timezone)[1]) for start in dated if start not in known]
    known |= windows.add_windows(session, monitor, spans, now)
    found = [known[start] for start in dated]
    for window in found:
        if not window.rows:  # If it was missed, it now starts afresh.
            window.closed, window.reference_version = False, None
    return found


def _learn_habits(monitor: Monitor, shown: Habits) -> None:
    """Remember what a batch proves, such as its date order, for the batches that leave it in doubt."""
    habits = Habits.from_json(monitor.file_habits).joined(shown).to_json()
    if habits != monitor.file_habits:
        monitor.file_habits = habits
