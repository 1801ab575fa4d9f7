"""From a run of windows and a monitor's state to checks and alert events. No database or clock is involved."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from driftgauge.monitoring.alerts.alert_rules import AlertKey, Course, Move, follow
from driftgauge.monitoring.alerts.observations import observe
from driftgauge.monitoring.checks.baselines import Baseline, Past, PastWindow, baseline_of_past
from driftgauge.monitoring.checks.volumes import volume_findings
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.profiles import Profile
from driftgauge.profiles.settling import unscorable_columns
from driftgauge.report import Report
from driftgauge.signals.readings import Readings
from driftgauge.tables import ColumnType
from driftgauge.verdicts import judge
from driftgauge.verdicts.table_verdict import unjudged

# Each gives findings about a whole window from the windows before it.
JUDGES = [volume_findings]


class Due(NamedTuple):
    """A window to decide on. One that is not `closed` is only scored."""

    start: datetime
    end: datetime
    profile: Profile
    closed: bool = True


@dataclass
class State:
    """All that deciding knows of a monitor. `cuts` are times at which its data is known to begin or end."""

    reference: Baseline | None
    types: dict[str, ColumnType]
    cuts: Sequence[datetime]
    past: Past = field(default_factory=dict)
    courses: dict[AlertKey, Course] = field(default_factory=dict)


class Decision(NamedTuple):
    """`settled` are the columns whose type the window has corrected, here and in its `profile`."""

    report: Report
    window: PastWindow
    moves: list[Move]
    profile: Profile
    settled: dict[str, ColumnType]


def decide(run: Iterable[Due], state: State, options: MonitorOptions) -> Iterator[Decision]:
    """`run` follows the windows of `state`, which is brought up to date along the way."""
    return (_decide_one(due, state, options) for due in run)


def _decide_one(due: Due, state: State, options: MonitorOptions) -> Decision:
    baseline = state.reference or baseline_of_past(state.past, due.start, options, state.types)
    settled = {} if baseline.profile else unscorable_columns(due.profile, options.layout())
    profile = due.profile.retyped(settled)
    report, readings = _judge(profile, baseline, options)
    if (
        due.closed
        and options.window
        and not (baseline.warming_up or any(due.start < at < due.end for at in state.cuts))
    ):
        for history_judge in JUDGES:
            if findings := history_judge(due.start, profile.rows, state.past, baseline, options):
                report.findings, report.status = [*report.findings, *findings], "drifted"
    odd_size = any(finding.kind == "rows" for finding in report.findings)
    version = baseline.reference_version
    window = PastWindow(due.start, profile.rows, odd_size, version, report.status, lambda: profile, _rounded(readings))
    state.types = state.types | settled
    moves = []
    if due.closed:
        moves = list(follow(state.courses, observe(report, options, state.courses), due.start, options))
        courses = state.courses | {course.key: course for course, _ in moves}
        state.courses = {key: course for key, course in courses.items() if course.standing.state != "resolved"}
        state.past[due.start] = window
    return Decision(report, window, moves, profile, settled)


def _judge(current: Profile, baseline: Baseline, options: MonitorOptions) -> tuple[Report, Readings]:
    """The report and, for a baseline of past windows, the readings that later windows learn from."""
    if baseline.profile is None:
        return unjudged(current, baseline.warming_up or "The baseline's windows are no longer stored."), {}
    verdict = judge(baseline.profile, current, options, baseline.history)
    if options.baseline == "reference":
        return verdict.report, {}
    if baseline.warming_up:
        return unjudged(current, baseline.warming_up), verdict.readings(without_drifted=False)
    # An incident is not usual variation. Until limits have been learned, though, there is no telling them apart.
    return verdict.report, verdict.readings(without_drifted=bool(verdict.report.history_windows))


def _rounded(readings: Readings) -> Readings | None:
    """None if there is nothing to learn from."""
    rounded = {
        segment: {column: {name: round(size, 5) for name, size in own.items()} for column, own in columns.items()}
        for segment, columns in readings.items()
    }
    return rounded if any(own for columns in rounded.values() for own in columns.values()) else None
