"""When a window is due, and folding its batches into its profile."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session, undefer

from driftgauge.errors import ConflictError
from driftgauge.monitoring.ingest import ledgers
from driftgauge.monitoring.ingest.known_columns import layout_of, learn_types
from driftgauge.monitoring.ingest.merging import looked_at_again, merge_as, settled_by
from driftgauge.monitoring.lookup import is_only_a_baseline
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.profiles import Layout, Profile
from driftgauge.store import Database
from driftgauge.store.schema import Batch, Monitor, Window
from driftgauge.timing import next_run, parse_length, rfc3339

# A window is folded once it has this many batches, without waiting for its check.
FOLD_AT = 64
_MOST_FOLDED_AT_ONCE = 256
# Stragglers can put a check off by this many delays at most.
_MOST_DELAYS = 10


@dataclass(frozen=True)
class Fold:
    """A window as it was read, and the profile of its stored rows and the batches named.

    `data` is that profile as it is stored.
    """

    window: Window
    profile: Profile
    batch_ids: Sequence[int]
    data: bytes
    entries: ledgers.Entries | None


def due_at(window: Window, options: MonitorOptions) -> datetime | None:
    """When the window should get its closing check, if it needs one."""
    if window.waiting_since is None:
        return None
    if window.end is None:
        enough = worth_a_run(window, options)
        return next_run(options.schedule or "1h", window.waiting_since, options.timezone) if enough else None
    if options.window is None:
        return window.end
    if options.source:  # Its pull has waited for the delay and the schedule.
        return max(window.end, window.waiting_since)
    delay = parse_length(options.delay, allow_zero=True).span
    waiting_since = max(window.end, window.waiting_since)
    settled = min(max(window.end, window.last_arrival_at) + delay, waiting_since + _MOST_DELAYS * delay)
    return max(settled, next_run(options.schedule, waiting_since, options.timezone)) if options.schedule else settled


def worth_a_run(window: Window, options: MonitorOptions) -> bool:
    """With no `window`, a few rows wait for more, unless there are rules to check them by."""
    return window.rows >= (1 if options.has_rules else options.min_rows)


def refuse_if_expired(window: Window, monitor: Monitor) -> None:
    """Late rows alone would be scored as if they were the whole window, or against a baseline that is gone."""
    checked = window.closed and window.rows and not window.unfolded_batches
    if checked and (is_only_a_baseline(window, monitor) or window.profile is None):
        raise ConflictError(
            f"The profile of the window at {rfc3339(window.start)} has expired, so rows cannot be added to it. "
            "Send the whole window with ?replace=true, or leave its rows out."
        )


def waiting(session: Session, monitor: Monitor) -> Sequence[Window]:
    """The windows that need a closing check, oldest first."""
    query = select(Window).where(Window.monitor_id == monitor.id, Window.waiting_since.is_not(None))
    return session.scalars(query.order_by(Window.start)).all()


def crowded(session: Session, monitor: Monitor) -> int | None:
    """The id of a window whose batches should be folded now."""
    own = select(Window.id).where(Window.monitor_id == monitor.id, Window.unfolded_batches >= FOLD_AT)
    return session.scalar(own.order_by(Window.unfolded_batches).limit(1))


def add_windows(
    session: Session, monitor: Monitor, spans: Sequence[tuple[datetime, datetime | None]], now: datetime
) -> dict[datetime, Window]:
    """New windows with no rows, from pairs of a start and an end."""
    rows = [{"monitor_id": monitor.id, "start": start, "end": end, "last_arrival_at": now} for start, end in spans]
    return {one.start: one for one in session.scalars(insert(Window).returning(Window), rows)} if rows else {}


def read_folds(database: Database, monitor: Monitor, window_ids: Sequence[int]) -> list[Fold]:
    """Merge each window's profile with its batches, outside any lock. One that is gone or holds nothing has no fold."""
    if not window_ids:
        return []
    whole = select(Window).where(Window.id.in_(window_ids)).options(undefer(Window.profile))
    unfolded = select(Batch.window_id, Batch.id).where(Batch.window_id.in_(window_ids))
    with database.read() as session:
        found = session.scalars(whole.order_by(Window.start)).all()
        batch_ids: dict[int, list[int]] = {window_id: [] for window_id in window_ids}
        for window_id, batch_id in session.execute(unfolded):
            batch_ids[window_id].append(batch_id)
    batches = _batches(database, [one for window in found for one in sorted(batch_ids[window.id])])
    layout = layout_of(monitor)
    folds = (_fold(monitor, layout, window, batch_ids[window.id], batches) for window in found)
    return list(filter(None, folds))


def _batches(database: Database, batch_ids: Sequence[int]) -> Iterator[bytes | None]:
    """None for one that has been folded or replaced meanwhile, which has changed its window's revision."""
    for some in _portions(batch_ids):
        with database.read() as session:
            found = dict(session.execute(select(Batch.id, Batch.profile).where(Batch.id.in_(some))).all())
        yield from (found.pop(batch_id, None) for batch_id in some)


def _fold(
    monitor: Monitor, layout: Layout, window: Window, batch_ids: Sequence[int], batches: Iterator[bytes | None]
) -> Fold | None:
    """The window's own are the next of `batches`."""
    profiles = [Profile.from_bytes(window.profile)] if window.profile else []
    # A closed window keeps its own types, since late rows are scored against the reference that it had.
    if window.closed and profiles and batch_ids:
        layout = layout_of(monitor, profiles[0].layout.types)
    vocabularies = monitor.large_vocabularies or ()
    for some in _portions(batch_ids):
        if read := [Profile.from_bytes(data) for data in islice(batches, len(some)) if data]:
            merged = looked_at_again(merge_as([*profiles, *read], layout.types), layout)
            profiles = [merged.shrink(known_segments=layout.known_segments or (), large_vocabularies=vocabularies)]
    if not profiles:
        return None
    data = window.profile if window.profile and not batch_ids else profiles[0].to_bytes()
    return Fold(window, profiles[0], batch_ids, data, ledgers.Entries.of(profiles[0]))


def _portions(batch_ids: Sequence[int]) -> Iterator[Sequence[int]]:
    return (batch_ids[at : at + _MOST_FOLDED_AT_ONCE] for at in range(0, len(batch_ids), _MOST_FOLDED_AT_ONCE))


def whole_profiles(database: Database, monitor: Monitor, window_ids: Sequence[int]) -> dict[datetime, Profile]:
    """By start, the profile of all each window's rows. They are read again if a fold moved batches meanwhile."""
    after = select(Window.id, Window.revision, Window.unfolded_batches)
    profiles: dict[datetime, Profile] = {}
    while window_ids:
        folds = {fold.window.id: fold for fold in read_folds(database, monitor, window_ids)}
        with database.read() as session:
            stored = session.execute(after.where(Window.id.in_(window_ids))).all()
        labels = ledgers.labels_of(database, [of for of, fold in folds.items() if ledgers.takes_labels(fold.profile)])
        window_ids = []
        for window_id, revision, unfolded_batches in stored:
            if (fold := folds.get(window_id)) and fold.window.revision == revision:
                profiles[fold.window.start] = ledgers.labelled(fold.profile, labels.get(window_id))
            elif fold or unfolded_batches:
                window_ids.append(window_id)
    return profiles


def store_folds(session: Session, monitor: Monitor, folds: Sequence[Fold]) -> bool:
    """Swap exactly the batches that were read for the new profiles, unless a window has been rewritten since."""
    stored = [session.get(Window, fold.window.id) for fold in folds]
    if [window and window.revision for window in stored] != [fold.window.revision for fold in folds]:
        return False
    for some in _portions([batch_id for fold in folds for batch_id in fold.batch_ids]):
        session.execute(delete(Batch).where(Batch.id.in_(some)))
    for window, fold in zip(filter(None, stored), folds, strict=True):
        if fold.batch_ids:
            window.profile = fold.data
        window.unfolded_batches -= len(fold.batch_ids)
        window.revision += 1
        learn_types(monitor, settled_by([fold.profile]), fold.profile.large_vocabularies)
    ledgers.store_entries(session, {fold.window.id: fold.entries for fold in folds if fold.entries})
    return True


def fold_window(database: Database, monitor: Monitor, window_id: int) -> None:
    if folds := read_folds(database, monitor, [window_id]):
        with database.write() as session:
            if locked := session.get(Monitor, monitor.id, with_for_update=True):
                store_folds(session, locked, folds)
