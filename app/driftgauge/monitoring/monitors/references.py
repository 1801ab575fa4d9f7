"""A monitor's reference versions."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from sqlalchemy import delete, select

from driftgauge.comparing.profiling import LEARNED_WINDOWS, habits_of, load, reference_profile
from driftgauge.errors import ConflictError, InputError, NotFoundError
from driftgauge.monitoring import lookup, monitor_options
from driftgauge.monitoring.alerts import transitions
from driftgauge.monitoring.ingest import merging, windows
from driftgauge.monitoring.lookup import find_reference, no_reference, options_of
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.monitoring.paging import Span
from driftgauge.profiles import Profile
from driftgauge.store import Database
from driftgauge.store.compaction import erasing
from driftgauge.store.schema import Reference, Window
from driftgauge.tables import NO_LIMITS, Habits, Limits
from driftgauge.verdicts.learning import full_windows
from driftgauge.wording import quoted


def put_reference(
    database: Database, name: str, table: Any, now: datetime, limits: Limits = NO_LIMITS, told: Habits | None = None
) -> Reference:
    """Make `table` the newest reference version, and make the monitor if it is missing.

    `told` is what the file behind a profile showed to the client that read it.
    """
    options, earlier = MonitorOptions(), Habits()
    with suppress(NotFoundError):
        seen = lookup.get_monitor(database, name)
        # The names keep their spelling, since the stored windows have it.
        options, earlier = options_of(seen), Habits.from_json(seen.file_habits).expecting(seen.types)
    source = load(table, options, limits, earlier)
    profile = reference_profile(source, options, limits).shrink(coarse_windows=True)
    reference = Reference(
        created_at=now,
        rows=profile.rows,
        types=profile.layout.types,
        window_rows=[summary.rows for summary in full_windows(profile.windows(), options.min_rows).values()],
        profile=profile.without_windows().to_bytes(),
        windowed_profile=profile.to_bytes() if profile.windows() else None,
    )
    with database.write() as session:
        monitor, _ = lookup.lock_or_create(session, name, now)
        if monitor_options.changed_cut(options, options_of(monitor)):
            raise ConflictError("The monitor was changed while the reference was being read. Send it again.")
        reference.monitor_id, reference.version = monitor.id, (monitor.reference_version or 0) + 1
        session.add(reference)
        monitor.reference_version, monitor.types = reference.version, reference.types
        habits = Habits.from_json(monitor.file_habits).overruled_by(told or Habits()).overruled_by(habits_of(source))
        monitor.file_habits = habits.to_json()
        transitions.resolve_drift(session, monitor, "reference_changed", now)
        lookup.mark_changed(monitor, now)
    return reference


def accept_windows(database: Database, name: str, span: Span, now: datetime) -> Reference:
    """Make the windows that start in `span` the newest reference version."""
    with database.read() as session:
        monitor = lookup.find(session, name)
        within = span.covering(Window.start, options_of(monitor).timezone)
        chosen = session.scalars(
            select(Window).where(Window.monitor_id == monitor.id, within).order_by(Window.start)
        ).all()
    merged: list[Profile] = []
    for age, window in zip(range(len(chosen), 0, -1), chosen, strict=True):
        profile = windows.whole_profile(database, monitor, window.id)
        if profile is not None:
            dated = profile.as_window(window.start) if age <= LEARNED_WINDOWS else profile
            merged = [merging.merge_as([*merged, dated], monitor.types).shrink(coarse_windows=True)]
    if not merged:
        raise InputError(
            "No window with a stored profile starts in that range. Widen `since` and `until`.", field="since"
        )
    return put_reference(database, name, merged[0], now)


def get_reference(database: Database, name: str) -> Reference:
    with database.read() as session:
        monitor = lookup.find(session, name)
        reference = find_reference(session, monitor, monitor.reference_version)
    if reference is None:
        raise NotFoundError(no_reference(monitor))
    return reference


def delete_reference(database: Database, name: str, version: int, now: datetime) -> None:
    with erasing(database, now) as session:
        monitor = lookup.find(session, name, lock=True)
        reference = find_reference(session, monitor, version)
        if reference is None:
            raise NotFoundError(
                f"Monitor {quoted(name)} has no reference version {version}. List them to see which exist."
            )
        if version == monitor.reference_version:
            raise ConflictError("That is the current reference. Send a new one first, or delete the monitor.")
        session.execute(delete(Reference).where(Reference.id == reference.id))
        lookup.mark_changed(monitor, now)
