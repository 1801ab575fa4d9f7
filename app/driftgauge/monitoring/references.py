"""A monitor's reference versions."""

import hashlib
from contextlib import suppress
from datetime import datetime
from importlib.metadata import version as package_version
from typing import Any

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session, undefer

from driftgauge.errors import ConflictError, InputError, NotFoundError, quoted
from driftgauge.monitoring import alerts, monitors, windows
from driftgauge.monitoring.compaction import erasing
from driftgauge.monitoring.options import MonitorOptions, options_of
from driftgauge.monitoring.paging import Span
from driftgauge.options import Options
from driftgauge.profiles import Profile
from driftgauge.profiling import LEARNED_WINDOWS, habits_of, load, reference_profile
from driftgauge.store import Database
from driftgauge.store.schema import Monitor, Reference, Window
from driftgauge.tables import NO_LIMITS, Habits, Limits
from driftgauge.verdicts import History, learn
from driftgauge.verdicts.history import by_key
from driftgauge.verdicts.learning import full_windows


def put_reference(
    database: Database, name: str, table: Any, now: datetime, limits: Limits = NO_LIMITS, told: Habits | None = None
) -> Reference:
    """Make `table` the newest reference version, and make the monitor if it is missing.

    `told` is what the file behind a profile showed to the client that read it.
    """
    options, earlier = MonitorOptions(), Habits()
    with suppress(NotFoundError):
        seen = monitors.get_monitor(database, name)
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
        monitor, _ = monitors.lock_or_create(session, name, now)
        if monitors.changed_cut(options, options_of(monitor)):
            raise ConflictError("The monitor was changed while the reference was being read. Send it again.")
        reference.monitor_id, reference.version = monitor.id, (monitor.reference_version or 0) + 1
        session.add(reference)
        monitor.reference_version, monitor.types = reference.version, reference.types
        habits = Habits.from_json(monitor.file_habits).overruled_by(told or Habits()).overruled_by(habits_of(source))
        monitor.file_habits = habits.to_json()
        alerts.resolve_drift(session, monitor, "reference_changed", now)
        monitors.mark_changed(monitor, now)
    return reference


def accept_windows(database: Database, name: str, span: Span, now: datetime) -> Reference:
    """Make the windows that start in `span` the newest reference version."""
    with database.read() as session:
        monitor = monitors.find(session, name)
        within = span.covering(Window.start, options_of(monitor).timezone)
        chosen = session.scalars(
            select(Window).where(Window.monitor_id == monitor.id, within).order_by(Window.start)
        ).all()
    merged: list[Profile] = []
    for age, window in zip(range(len(chosen), 0, -1), chosen, strict=True):
        profile = windows.whole_profile(database, monitor, window.id)
        if profile is not None:
            dated = profile.as_window(window.start) if age <= LEARNED_WINDOWS else profile
            merged = [windows.merge_as([*merged, dated], monitor.types).shrink(coarse_windows=True)]
    if not merged:
        raise InputError(
            "No window with a stored profile starts in that range. Widen `since` and `until`.", field="since"
        )
    return put_reference(database, name, merged[0], now)


def get_reference(database: Database, name: str) -> Reference:
    with database.read() as session:
        monitor = monitors.find(session, name)
        reference = _find(session, monitor, monitor.reference_version)
    if reference is None:
        raise NotFoundError(_no_reference(monitor))
    return reference


def delete_reference(database: Database, name: str, version: int, now: datetime) -> None:
    with erasing(database, now) as session:
        monitor = monitors.find(session, name, lock=True)
        reference = _find(session, monitor, version)
        if reference is None:
            raise NotFoundError(
                f"Monitor {quoted(name)} has no reference version {version}. List them to see which exist."
            )
        if version == monitor.reference_version:
            raise ConflictError("That is the current reference. Send a new one first, or delete the monitor.")
        session.execute(delete(Reference).where(Reference.id == reference.id))
        monitors.mark_changed(monitor, now)


def reference_for(database: Database, monitor: Monitor, version: int | None) -> tuple[Reference, Profile, History]:
    """That version or, if there is none, the current one; with the usual variation that its windows show."""
    options = options_of(monitor)
    with database.read() as session:
        loaded = undefer(Reference.profile), undefer(Reference.history)
        reference = _find(session, monitor, version, *loaded) or _find(
            session, monitor, monitor.reference_version, *loaded
        )
        if reference is None:
            raise ConflictError(_no_reference(monitor))
        key = _history_key(options)
        windowed = reference.windowed_profile if reference.history_key != key else None
    types = options.layout().types
    stored = reference.history
    if windowed is not None:
        learned = learn(Profile.from_bytes(windowed).retyped(types), options)
        stored = {"windows": len(learned), "values": [[*key, sizes] for key, sizes in by_key(learned).items()]}
        with database.write() as session:
            session.execute(
                update(Reference).where(Reference.id == reference.id).values(history=stored, history_key=key)
            )
    return reference, Profile.from_bytes(reference.profile).retyped(types), _history(stored) if stored else History()


def _history(stored: dict[str, Any]) -> History:
    sizes = {(segment, column, reading): values for segment, column, reading, values in stored["values"]}
    return History(stored["windows"], sizes.get)


def _find(session: Session, monitor: Monitor, version: int | None, *loaded: Any) -> Reference | None:
    query = select(Reference).where(Reference.monitor_id == monitor.id, Reference.version == version)
    return session.scalar(query.options(*loaded))


def _history_key(options: MonitorOptions) -> str:
    """What is learned depends on the options of the comparison, and on the code that measures."""
    scoring = options.model_dump_json(include=set(Options.model_fields))
    return hashlib.sha256(f"{_VERSION} {scoring}".encode()).hexdigest()


def _no_reference(monitor: Monitor) -> str:
    return (
        f"Monitor {quoted(monitor.name)} has no reference yet. Send one with PUT /v1/monitors/{monitor.name}/reference."
    )


_VERSION = package_version("driftgauge")
