"""Judging a window's columns by the windows before it: what crept, what jumped, and when each change began."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from driftgauge.monitoring.checks.past.dating import OF_THE_PAST, Trailed, date_findings
from driftgauge.monitoring.checks.past.gradual import gradual_findings
from driftgauge.monitoring.checks.past.lanes import Lane, Units, aspect_of_level, lanes_of, trailed_before
from driftgauge.monitoring.checks.past.sudden import jumps_in
from driftgauge.monitoring.checks.past.trails import Trail
from driftgauge.monitoring.checks.state import Due, State
from driftgauge.monitoring.monitor_options import MonitorOptions, Rolling
from driftgauge.report import ColumnReport, Finding, Report
from driftgauge.signals.levels import BANDS, LABEL, Level
from driftgauge.verdicts.column_verdict import SKIPPED_BECAUSE

Found = tuple[Level, Finding]


def with_past_judged(report: Report, trail: Trail, due: Due, state: State) -> tuple[Report, Trail]:
    """The report may have been through this before, when the windows before it were different."""
    columns = {column.column: _as_compared(column) for column in report.columns}
    trail, latest = replace(trail, jumps={}, jumped={}, since={}, crept=[]), trailed_before(due, state)
    windows = [(one.trail.joined_from or one.start, one.trail) for one in latest if one.trail and not one.trail.thin]
    windows.append((trail.joined_from or due.start, trail))
    units = {name: _units(column, due.options) for name, column in columns.items()}
    lanes = list(lanes_of(due, trail, latest, units, state)) if trail.levels else []
    for level, finding in _first_of_each(gradual_findings(lanes, columns)):
        columns[level.column] = _with_finding(columns[level.column], finding)
        trail.crept.append(level.column)
    for level, finding in _first_of_each(_sudden_findings(lanes, columns, windows, due.options)):
        columns[level.column] = _with_finding(columns[level.column], finding)
        trail.jumped.setdefault(level.column, []).append(aspect_of_level(level))
    for name in (name for name, column in columns.items() if column.status == "drifted"):
        date_findings(columns[name].findings, name, windows, state)
    return report.model_copy(update={"columns": list(columns.values())}).with_findings(report.findings), trail


def _with_finding(column: ColumnReport, finding: Finding) -> ColumnReport:
    return column.model_copy(update={"findings": [*column.findings, finding], "status": "drifted"})


def _first_of_each(found: Iterable[Found]) -> Iterable[Found]:
    """One finding is enough for a column's values, and one for its nulls."""
    first: dict[tuple[str, str], Found] = {}
    for level, finding in found:
        first.setdefault((level.column, aspect_of_level(level)), (level, finding))
    return first.values()


def _sudden_findings(
    lanes: Sequence[Lane], columns: Mapping[str, ColumnReport], windows: Sequence[Trailed], options: MonitorOptions
) -> Iterator[Found]:
    """Every jump is kept in the last window's trail, for the next window to confirm."""
    trail, previous = windows[-1][1], windows[-2][1].jumps if windows[1:] else {}
    for jump in (jump for lane in lanes if not lane.hourly for jump in jumps_in(lane)):
        level, name = jump.level, jump.level.column
        # A rolling baseline is made of the recent windows, and absorbs a jump at its own pace.
        if isinstance(options.baseline, Rolling) and aspect_of_level(level) not in trail.drifted.get(name, ()):
            continue
        trail.jumps[level.key] = jump.times_limit
        if finding := jump.finding(previous, columns[name], grouped=name in trail.grouped):
            finding.since = windows[-2 if level.key in previous else -1][0]
            yield level, finding


def _as_compared(column: ColumnReport) -> ColumnReport:
    if column.status != "drifted":
        return column
    findings = [
        finding.model_copy(update={"since": None}) for finding in column.findings if finding.kind not in OF_THE_PAST
    ]
    status = "drifted" if findings or not column.findings else "skipped" if column.type in SKIPPED_BECAUSE else "ok"
    # It may have had a cause when the windows before it were different.
    unexplained = {} if status == "drifted" else {"cause": None, "mix": None}
    return column.model_copy(update={"findings": findings, "status": status, **unexplained})


def _units(column: ColumnReport, options: MonitorOptions) -> Units:
    reference, current = column.reference, column.current
    if not (reference and current) or column.status == "insufficient_data" or column.type == "ignored":
        return {}
    units = {"nulls": 1.0} if reference.nulls or current.nulls else {}
    if options.for_column(column.column).threshold is not None:  # The score alone judges the values.
        return units
    # A column that has always had one value is left to the baseline.
    return units | dict.fromkeys(BANDS if reference.std else (), reference.std or 0.0) | {LABEL: 1.0}
