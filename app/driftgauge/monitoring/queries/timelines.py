"""A monitor's checks over time, read so that the cost does not grow with whole reports.

The caller checks that its key covers the monitor.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_low
from typing import Any

from sqlalchemy import BigInteger, Select, case, cast, extract, func, literal, select

from driftgauge.monitoring.lookup import options_of, width_of
from driftgauge.monitoring.paging import Span
from driftgauge.monitoring.queries.lists import scores_in
from driftgauge.report import ColumnReport, Report
from driftgauge.store import Database
from driftgauge.store.schema import Alert, Check, Monitor, Score, Series
from driftgauge.timing import parse_length
from driftgauge.wording import SegmentLabels

MOST_WINDOWS = 10_000
MOST_SLOTS = 120
_MONTH = timedelta(days=365.25 / 12)
# How many columns' worth of stored reports may be read to chart one column.
_PARSED_COLUMNS = 20_000
_FEWEST_SAMPLED, _MOST_SAMPLED = 12, 400


@dataclass(frozen=True)
class Slots:
    """Even stretches of time, each of `windows` windows. Times are in seconds since 1970."""

    origin: int
    width: int
    count: int
    windows: int

    @classmethod
    def covering(cls, monitor: Monitor, checks: Sequence[Any]) -> "Slots":
        starts = [int(check.window_start.timestamp()) for check in checks]
        if window := options_of(monitor).window:
            length = parse_length(window)
            step = int((length.months * _MONTH or length.span).total_seconds())
        else:
            step = max(1, median_low([later - earlier for earlier, later in pairwise(starts)] or [1]))
        # Half a window early, so that a short day or month still falls in a slot of its own.
        origin = starts[0] - step // 2
        windows = math.ceil(((starts[-1] - origin) // step + 1) / MOST_SLOTS)
        return cls(origin, step * windows, (starts[-1] - origin) // (step * windows) + 1, windows)

    def index(self, seconds: Any) -> Any:
        """Of a number, or of an SQL expression."""
        return (seconds - self.origin) // self.width


def checks_in(database: Database, monitor: Monitor, span: Span, limit: int | None = MOST_WINDOWS) -> Sequence[Any]:
    """The newest checks whose windows overlap `span`, oldest first, without their reports."""
    since, until = span.bounds(options_of(monitor).timezone)
    own = Check.monitor_id == monitor.id
    query = select(Check.id, Check.window_start, Check.window_end, Check.status, Check.reference_version).where(own)
    if since:
        # Bounding the start lets the index be used.
        earlier = select(func.max(Check.window_start)).where(own, Check.window_start <= since).correlate(None)
        first = func.coalesce(earlier.scalar_subquery(), literal(since, Check.window_start.type))
        query = query.where(Check.window_start >= first, Check.window_end > since)
    if until:
        query = query.where(Check.window_start <= until if since == until else Check.window_start < until)
    with database.read() as session:
        return session.execute(query.order_by(Check.window_start.desc()).limit(limit)).all()[::-1]


def neighbours(database: Database, check: Check) -> tuple[datetime | None, datetime | None]:
    """The starts of the checked windows before and after this one."""
    start, own = Check.window_start, Check.monitor_id == check.monitor_id
    with database.read() as session:
        return (
            session.scalar(select(func.max(start)).where(own, start < check.window_start)),
            session.scalar(select(func.min(start)).where(own, start > check.window_start)),
        )


def heat(
    database: Database,
    monitor: Monitor,
    checks: Sequence[Any],
    slots: Slots,
    columns: Sequence[str],
    segment: SegmentLabels | None,
) -> Sequence[Any]:
    """For each `column` and `slot` with scores: how many windows were drifted and clear, and the worst of them."""
    slot = slots.index(cast(func.floor(extract("epoch", Check.window_start)), BigInteger)).label("slot")
    drifted = Score.status == "drifted"
    query = (
        _scores_of(monitor, checks, segment)
        .with_only_columns(
            Series.column,
            slot,
            func.count().label("windows"),
            func.count(case((drifted, 1))).label("drifted"),
            func.count(case((Score.status == "ok", 1))).label("clear"),
            func.count(case((Score.status == "skipped", 1))).label("skipped"),
            func.max(Score.score).label("score"),
            func.max(case((Score.score >= Score.threshold * 0.75, 1), else_=0)).label("near"),
            func.coalesce(func.min(case((drifted, Check.window_start))), func.min(Check.window_start)).label("start"),
        )
        .where(Series.column.in_(columns))
    )
    with database.read() as session:
        return session.execute(query.group_by(Series.column, "slot")).all()


def times_drifted(
    database: Database, monitor: Monitor, checks: Sequence[Any], segment: SegmentLabels | None
) -> dict[str, int]:
    """Of each column that drifted in any of these checks."""
    query = _scores_of(monitor, checks, segment).where(Check.status == "drifted", Score.status == "drifted")
    with database.read() as session:
        return dict(session.execute(query.with_only_columns(Series.column, func.count()).group_by(Series.column)).all())


def scores_of(
    database: Database, monitor: Monitor, checks: Sequence[Any], column: str, segment: SegmentLabels | None
) -> dict[int, Any]:
    """One column's scores, by the ids of their checks."""
    with database.read() as session:
        rows = session.execute(_scores_of(monitor, checks, segment).where(Series.column == column))
        return {row.check_id: row for row in rows}


def firing_periods(
    database: Database, monitor: Monitor, checks: Sequence[Any], column: str, segment: SegmentLabels | None
) -> list[Alert]:
    query = select(Alert).where(
        Alert.monitor_id == monitor.id,
        Alert.column == column,
        Alert.fired_at <= checks[-1].window_start,
        Alert.resolved_at.is_(None) | (Alert.resolved_at > checks[0].window_start),
    )
    with database.read() as session:
        return [alert for alert in session.scalars(query) if alert.segment == segment]


def columns_in(report: Report, segment: SegmentLabels | None) -> list[ColumnReport]:
    if segment is None:
        return report.columns
    return next((one.columns for one in report.segments if one.segment == segment), [])


def stored_part(stored: dict[str, Any], segment: SegmentLabels | None) -> dict[str, Any]:
    """What a stored report says of a segment, or of the whole table. Empty if it lacks the segment."""
    return stored if segment is None else next((one for one in stored["segments"] if one["segment"] == segment), {})


def report_samples(
    database: Database, monitor: Monitor, checks: Sequence[Any], chosen: int, drifted: Collection[int]
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Some of the checks' reports as they are stored, with their ids. The wider the table, the fewer are read.

    They are evenly spaced ones, and the `chosen` one and those that `drifted`, with the next after each.
    """
    most = min(_MOST_SAMPLED, max(_FEWEST_SAMPLED, _PARSED_COLUMNS // width_of(monitor)))
    telling = [at for at, check in enumerate(checks) if check.id in drifted]
    if len(telling) > most:  # Then the first of each run stands for it, as far as those can be read.
        firsts = [at for at in telling if not at or checks[at - 1].id not in drifted]
        telling = firsts[:: math.ceil(len(firsts) / most)]
    telling += [at for at, check in enumerate(checks) if check.id == chosen]
    ids = {check.id for check in (checks[0], *checks[:: -math.ceil(len(checks) / most)])}
    ids |= {check.id for at in telling for check in checks[at : at + 2]}
    with database.read() as session:
        yield from session.execute(select(Check.id, Check.report).where(Check.id.in_(ids)))


def _scores_of(monitor: Monitor, checks: Sequence[Any], segment: SegmentLabels | None) -> Select[*tuple[Any, ...]]:
    within = Check.window_start.between(checks[0].window_start, checks[-1].window_start)
    return scores_in(monitor.id, segment).where(within)
