"""What a window is compared with: a reference version, or the monitor's own past windows."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version as package_version
from typing import Any

from sqlalchemy import Select, func, select, update
from sqlalchemy.orm import Session, undefer

from driftgauge.comparing.profiling import LEARNED_WINDOWS
from driftgauge.errors import ConflictError
from driftgauge.monitoring.checks.volumes import same_phase
from driftgauge.monitoring.ingest import windows
from driftgauge.monitoring.lookup import find_reference, no_reference, options_of
from driftgauge.monitoring.monitor_options import MonitorOptions, Rolling, Seasonal
from driftgauge.options import Options
from driftgauge.profiles import Profile
from driftgauge.signals.readings import by_key
from driftgauge.store import Database
from driftgauge.store.schema import Check, Monitor, Reference, Window
from driftgauge.verdicts import History, learn


@dataclass(frozen=True)
class Baseline:
    """`profile` is None for a monitor's first window. `warming_up` says why the window cannot be judged yet."""

    profile: Profile | None
    history: History
    reference_rows: Sequence[int] = field(default_factory=list)
    reference_version: int | None = None
    warming_up: str | None = None


def baseline_for(database: Database, monitor: Monitor, window: Window) -> Baseline:
    options = options_of(monitor)
    if options.baseline == "reference":
        reference, profile, history = reference_for(database, monitor, window.reference_version)
        return Baseline(profile, history, reference.window_rows, reference.version)
    earlier = select(Window.id).where(Window.monitor_id == monitor.id, Window.start < window.start, Window.closed)
    earlier = earlier.order_by(Window.start.desc())
    readings = earlier.with_only_columns(Check.readings).join_from(Window, Check).where(Check.readings.is_not(None))
    with database.read() as session:
        chosen, warming_up = _choose(session, earlier, window, options, options.baseline)
        past = [stored or {} for stored in session.scalars(readings.limit(LEARNED_WINDOWS))]
    return Baseline(_merged(database, chosen, monitor), History.of(past), warming_up=warming_up)


def _choose(
    session: Session, earlier: Select[int], window: Window, options: MonitorOptions, baseline: Rolling | Seasonal
) -> tuple[list[int], str | None]:
    """The ids of the baseline's windows, and why they are not enough, if they are not.

    Drifted windows are passed over for clear ones up to twice as far back. So a brief incident never becomes the
    new normal, and a lasting change does.
    """
    count = baseline.count
    candidates = earlier.where(Window.profile.is_not(None))
    reaches_back = True
    if isinstance(baseline, Seasonal):
        starts = same_phase(window.start, options, baseline.period, 2 * count)
        candidates = candidates.where(Window.start.in_(starts))
        oldest = session.scalar(earlier.with_only_columns(func.min(Window.start)).order_by(None))
        reaches_back = oldest is not None and oldest <= starts[count - 1]
    query = candidates.add_columns(Check.status).outerjoin_from(Window, Check).limit(2 * count)
    found = sorted(session.execute(query), key=lambda row: row.status == "drifted")[:count]
    enough = len(found) >= count if isinstance(baseline, Rolling) else bool(found) and reaches_back
    why = None if enough else f"The {baseline.type} baseline is warming up: it has {len(found)} of its {count} windows."
    return sorted(row.id for row in found), why


def _merged(database: Database, window_ids: list[int], monitor: Monitor) -> Profile | None:
    types = options_of(monitor).layout(monitor.types).types
    held: list[Profile] = []
    for first in range(0, len(window_ids), 32):
        with database.read() as session:
            some = select(Window.profile).where(Window.id.in_(window_ids[first : first + 32])).order_by(Window.start)
            stored = session.scalars(some).all()
        # Only what must wait for more is shrunk, to bound the memory.
        profiles = [*(one.shrink() for one in held), *(Profile.from_bytes(data) for data in stored if data)]
        held = [windows.merge_as(profiles, types)] if profiles else []
    return held[0] if held else None


def reference_for(database: Database, monitor: Monitor, version: int | None) -> tuple[Reference, Profile, History]:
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
    return reference, Profile.from_bytes(reference.profile).retyped(types), _history(stored) if stored else History()


def _history(stored: dict[str, Any]) -> History:
    sizes = {(segment, column, reading): values for segment, column, reading, values in stored["values"]}
    return History(stored["windows"], sizes.get)


def _history_key(options: MonitorOptions) -> str:
    """What is learned depends on the options of the comparison, and on the code that measures."""
    scoring = options.model_dump_json(include=set(Options.model_fields))
    return hashlib.sha256(f"{_VERSION} {scoring}".encode()).hexdigest()


_VERSION = package_version("driftgauge")
