"""How many rows a monitor's windows usually have."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import func, select

from driftgauge.monitoring.monitor_options import MonitorOptions, Seasonal
from driftgauge.report import Finding
from driftgauge.store import Database
from driftgauge.store.schema import Window
from driftgauge.timing import parse_length
from driftgauge.verdicts.history import FEWEST_WINDOWS
from driftgauge.verdicts.row_count import row_count_findings

_RECENT_WINDOWS = 28
_RECENT_PERIODS = 8
# A week of days, so that the monitor has seen a weekend before its own windows take over from the reference's.
_FEWEST_OWN_WINDOWS = 7


def volume_findings(
    database: Database, window: Window, rows: int, options: MonitorOptions, version: int | None, sampled: Sequence[int]
) -> list[Finding]:
    """`sampled` holds the rows of each window of the reference, whose version is `version`."""
    assert options.window is not None
    earlier = (Window.monitor_id == window.monitor_id, Window.start < window.start, Window.closed)
    sizes = select(Window.rows).where(*earlier, Window.reference_version == version).order_by(Window.start.desc())
    period = options.baseline.period if isinstance(options.baseline, Seasonal) else "1w"
    with database.read() as session:
        # An incident that is still going on is not usual. Under a reference it never is, until one accepts it.
        last_ordinary = session.scalar(sizes.with_only_columns(Window.start).where(~Window.odd_size).limit(1))
        if last_ordinary is not None:
            incident = session.scalar(select(func.count()).where(*earlier, Window.start > last_ordinary)) or 0
            if options.baseline == "reference" or incident < options.baseline.count:
                sizes = sizes.where(Window.start <= last_ordinary)
        recent = session.scalars(sizes.limit(_RECENT_WINDOWS)).all()
        alike: Sequence[int] = []
        if parse_length(options.window).span < parse_length(period).span:
            starts = same_phase(window.start, options, period, _RECENT_PERIODS)
            alike = session.scalars(sizes.where(Window.start.in_(starts))).all()
    if len(alike) >= FEWEST_WINDOWS:
        return row_count_findings(rows, alike)
    if len(recent) >= _FEWEST_OWN_WINDOWS or not sampled:
        return row_count_findings(rows, recent)
    # A reference is often a sample of the traffic, so having more rows than its windows tells nothing.
    return row_count_findings(rows, sampled) if rows < max(sampled) else []


def same_phase(start: datetime, options: MonitorOptions, period: str, count: int) -> list[datetime]:
    """The starts of the windows at the same wall-clock time in each of the last `count` periods."""
    assert options.window is not None
    times = [parse_length(period).before(start, back, options.timezone) for back in range(1, count + 1)]
    return [parse_length(options.window).window_at(time, options.timezone)[0] for time in times]
