"""What a window is compared with: a reference version, or the monitor's own past windows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from driftgauge.monitoring import references, windows
from driftgauge.monitoring.options import MonitorOptions, Rolling, Seasonal, options_of
from driftgauge.monitoring.volumes import same_phase
from driftgauge.profiles import Profile
from driftgauge.profiling import LEARNED_WINDOWS
from driftgauge.store import Database
from driftgauge.store.schema import Check, Monitor, Window
from driftgauge.verdicts import History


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
        reference, profile, history = references.reference_for(database, monitor, window.reference_version)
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
