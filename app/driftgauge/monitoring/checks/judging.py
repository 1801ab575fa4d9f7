"""Comparing a window with its baseline."""

from dataclasses import replace
from typing import NamedTuple

from driftgauge.monitoring.checks.baselines import baseline_of_past
from driftgauge.monitoring.checks.past.lanes import trailed_before
from driftgauge.monitoring.checks.past.thin_windows import joining_in_words, waiting_windows
from driftgauge.monitoring.checks.past.trails import Trail, aspect_of
from driftgauge.monitoring.checks.relabelling import relabelled
from driftgauge.monitoring.checks.state import Baseline, Due, State
from driftgauge.monitoring.checks.window_rules import usual_rows
from driftgauge.monitoring.ingest.merging import merge_as
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.profiles import Profile
from driftgauge.report import Report
from driftgauge.signals.levels import levels_of
from driftgauge.signals.readings import WHOLE_TABLE, Readings
from driftgauge.signals.table_survey import TableSurvey, survey_tables
from driftgauge.verdicts import History, Verdict, judge
from driftgauge.verdicts.quality_verdict import with_quality
from driftgauge.verdicts.rule_verdict import judge_rules_alone, with_rules
from driftgauge.verdicts.suspicions import Suspicions
from driftgauge.verdicts.table_verdict import unjudged

# From this many rows to a group on, a column's rows are said to come in groups.
_GROUPED = 1.5


class Compared(NamedTuple):
    report: Report | None
    readings: Readings | None
    trail: Trail | None


def compared(due: Due, surveyed: TableSurvey | None, state: State) -> Compared:
    """Against a reference a report seldom changes unless its rows do. Against past windows it changes with theirs.

    `surveyed` is the window's own rows against its reference, if those have been measured ahead.
    """
    options = due.options
    waiting, earlier = waiting_windows(state), trailed_before(due, state)
    if sum(window.rows for window in waiting) + due.rows < options.min_rows:
        waiting = []  # They wait on, and this window shows its own figures.
    suspected = next((one.trail.suspects for one in reversed(earlier) if one.trail and not one.trail.thin), {})
    if options.baseline == "reference" and due.earlier:
        same_past = not due.trail or (due.trail.suspected == suspected and not (waiting or due.trail.joined_from))
        if same_past or not due.reference:
            return Compared(*relabelled(due, state), due.trail)
    own = due.profile() if due.profile and not due.only_a_baseline else None
    joined = {window.start: profile for window in waiting if window.profile and (profile := window.profile())}
    if own is None or (due.earlier and len(joined) < len(waiting)):
        return Compared(*relabelled(due, state), due.trail)
    partial = state.is_cut(due.start, due.end) and bool(options.window) and due.closed
    if options.baseline == "reference" and due.reference is None:
        report = judge_rules_alone(own, options, partial=partial)
        return Compared(with_quality(report, None, own, options, History()), None, None)
    first = next(iter(joined), None)
    current = merge_as([*joined.values(), own], options.layout(state.types).types) if joined else own
    baseline = due.reference.baseline() if due.reference else baseline_of_past(state, due.start, due.rows, options)
    if baseline.warming_up and due.earlier and due.earlier.rows.reference:
        return Compared(*relabelled(due, state), due.trail)  # The windows that it was compared with have expired.
    thin = current.rows < options.min_rows
    trail = Trail(levels_of(current.whole, options.min_rows), suspected=suspected, joined_from=first, thin=thin)
    report, readings, trail = _judged(current, baseline, None if joined else surveyed, trail, options)
    report = report if report.quality else with_quality(report, None, own, options, History())
    if joined:
        report.notes.append(joining_in_words(len(joined), current.rows))
        report.rows.current = own.rows
    return Compared(with_rules(report, own, options, usual_rows(due, baseline), partial=partial), readings, trail)


def _judged(
    current: Profile, baseline: Baseline, surveyed: TableSurvey | None, trail: Trail, options: MonitorOptions
) -> tuple[Report, Readings | None, Trail]:
    """Only a baseline of past windows has readings, which later windows learn from."""
    if baseline.profile is None:
        reason = baseline.warming_up or "The baseline's windows are no longer stored."
        return (unjudged(current, reason), None, trail)
    suspicions = Suspicions(trail.suspected)
    surveyed = surveyed or survey_tables(baseline.profile, [current], options)[0]
    verdict = judge(surveyed, options, replace(baseline.history, suspicions=suspicions))
    if baseline.warming_up:
        return (unjudged(current, baseline.warming_up), _rounded(verdict.readings(without_drifted=False)), trail)
    drifted = {
        column.column: sorted(set(map(aspect_of, column.findings)))
        for column in verdict.report.columns
        if column.status == "drifted"
    }
    excess, history = _excess(verdict, baseline.history), baseline.history
    sizes = {name: history.group_size((WHOLE_TABLE, name, "same_cell"), current.rows) for name in ("", *excess)}
    grouped = [name for name in excess if max(sizes[name], sizes[""]) >= _GROUPED]
    trail = replace(trail, excess=excess, drifted=drifted, grouped=grouped, suspects=suspicions.now)
    if options.baseline == "reference":
        return verdict.report, None, trail
    # An incident is not usual variation. Until limits have been learned, though, there is no telling them apart.
    readings = verdict.readings(without_drifted=bool(verdict.report.history_windows))
    if drifted:
        readings[WHOLE_TABLE].get("", {}).pop("same_cell", None)
    return verdict.report, _rounded(readings), trail


def _excess(verdict: Verdict, history: History) -> dict[str, float]:
    found: dict[str, float] = {}
    for name, measured in verdict.surveys[0].columns.items():
        for reading, size in measured.score_readings().items():
            if (excess := history.deviations((WHOLE_TABLE, name, reading), size)) is not None:
                found[name] = round(excess, 1)
    return found


def _rounded(readings: Readings) -> Readings | None:
    """None if there is nothing to learn from."""
    rounded = {
        segment: {column: {name: round(size, 5) for name, size in own.items()} for column, own in columns.items()}
        for segment, columns in readings.items()
    }
    return rounded if any(own for columns in rounded.values() for own in columns.values()) else None
