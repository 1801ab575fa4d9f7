"""Reading from the database what deciding needs to know."""

import hashlib
from datetime import datetime
from functools import partial
from importlib.metadata import version as package_version
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import undefer

from driftgauge.comparing.profiling import LEARNED_WINDOWS
from driftgauge.errors import ConflictError
from driftgauge.monitoring.alerts import transitions
from driftgauge.monitoring.checks.baselines import Baseline, Past, PastWindow
from driftgauge.monitoring.checks.deciding import State
from driftgauge.monitoring.checks.volumes import RECENT_WINDOWS, alike_starts
from driftgauge.monitoring.lookup import find_reference, no_reference, options_of
from driftgauge.monitoring.monitor_options import MonitorOptions, Seasonal
from driftgauge.options import Options
from driftgauge.profiles import Profile
from driftgauge.signals.readings import by_key
from driftgauge.store import Database
from driftgauge.store.schema import Check, Monitor, Reference, Window
from driftgauge.verdicts import History, learn


def state_before(database: Database, monitor: Monitor, window: Window) -> State:
    fixed = options_of(monitor).baseline == "reference"
    reference = reference_for(database, monitor, window.reference_version) if fixed else None
    with database.read() as session:
        courses = transitions.courses_before(session, monitor, window.start)
    # A monitor that was made part-way through a window saw only some of its rows.
    return State(reference, monitor.types, [monitor.created_at], past_before(database, monitor, window.start), courses)


def past_before(database: Database, monitor: Monitor, start: datetime) -> Past:
    """Those of the earlier windows that a baseline or a judge can ask for."""
    options, starts = options_of(monitor), alike_starts(start, options_of(monitor))
    reach = 0 if options.baseline == "reference" else 2 * options.baseline.count
    if isinstance(options.baseline, Seasonal):
        starts += options.same_phases(start, options.baseline.period, reach)
    fields = Window.start, Window.rows, Window.odd_size, Window.reference_version, Check.status
    earlier = select(*fields, Window.id, Window.profile.is_not(None)).outerjoin_from(Window, Check)
    earlier = earlier.where(Window.monitor_id == monitor.id, Window.start < start, Window.closed)
    newest = earlier.order_by(Window.start.desc())
    learned = newest.with_only_columns(Window.start, Check.readings).where(Check.readings.is_not(None))
    with database.read() as session:
        readings = {row.start: row.readings for row in session.execute(learned.limit(reach and LEARNED_WINDOWS))}
        ordinary = session.scalar(newest.where(~Window.odd_size).limit(1))
        queries = [
            newest.limit(max(reach, RECENT_WINDOWS)),
            newest.where(Window.start <= (ordinary or start)).limit(RECENT_WINDOWS),
            newest.where(Window.start.in_([*starts, *readings])),
            earlier.order_by(Window.start).limit(1),
        ]
        found: dict[datetime, Any] = {row.start: row for query in queries for row in session.execute(query)}
    return {
        at: PastWindow(
            at,
            row.rows,
            row.odd_size,
            row.reference_version,
            row.status,
            partial(_profile, database, row.id) if row[-1] else None,
            readings.get(at),
        )
        for at, row in sorted(found.items())
    }


def _profile(database: Database, window_id: int) -> Profile | None:
    with database.read() as session:
        data = session.scalar(select(Window.profile).where(Window.id == window_id))
    return Profile.from_bytes(data) if data else None


def reference_for(database: Database, monitor: Monitor, version: int | None) -> Baseline:
    """That version or, if there is none, the current one; with the usual variation that its windows show."""
    options = options_of(monitor)
    with database.read() as session:
        loaded = undefer(Reference.profile), undefer(Reference.history)
        reference = find_reference(session, monitor, version, *loaded) or find_reference(
            session, monitor, monitor.reference_version, *loaded
        )
        if reference is None:
            raise ConflictError(no_reference(monitor))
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
    profile, history = Profile.from_bytes(reference.profile).retyped(types), _history(stored) if stored else History()
    return Baseline(profile, history, reference.window_rows, reference.version)


def _history(stored: dict[str, Any]) -> History:
    sizes = {(segment, column, reading): values for segment, column, reading, values in stored["values"]}
    return History(stored["windows"], sizes.get)


def _history_key(options: MonitorOptions) -> str:
    """What is learned depends on the options of the comparison, and on the code that measures."""
    scoring = options.model_dump_json(include=set(Options.model_fields))
    return hashlib.sha256(f"{_VERSION} {scoring}".encode()).hexdigest()


_VERSION = package_version("driftgauge")
