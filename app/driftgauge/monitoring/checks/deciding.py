"""From a run of windows and a monitor's state to checks and alerts. No database or clock is involved."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from driftgauge.monitoring.alerts.alert_rules import (
    AlertKey,
    Course,
    Observation,
    as_observed,
    follow,
    goes_on_from,
    still_open,
)
from driftgauge.monitoring.alerts.lessons import excused
from driftgauge.monitoring.alerts.observations import observe
from driftgauge.monitoring.checks.ahead import surveyed_ahead
from driftgauge.monitoring.checks.judging import compared
from driftgauge.monitoring.checks.past.following import with_past_judged
from driftgauge.monitoring.checks.past.frozen import frozen_findings
from driftgauge.monitoring.checks.past.lasting_quality import shortfalls_in, with_lasting_falls
from driftgauge.monitoring.checks.past.late_causes import add_late_causes
from driftgauge.monitoring.checks.past.patience import patiently
from driftgauge.monitoring.checks.past.trails import Trail
from driftgauge.monitoring.checks.past.volumes import volume_findings
from driftgauge.monitoring.checks.state import Due, PastWindow, Record, State
from driftgauge.monitoring.checks.window_rules import missed_report
from driftgauge.report import Report
from driftgauge.signals.readings import Readings
from driftgauge.timing import parse_length

# By the kind of their findings, the functions that judge a whole window by the windows before it.
JUDGES = {"rows": volume_findings, "frozen": frozen_findings}
# An outage of more windows than this gets a check for only its first ones. Its alert lasts throughout.
MOST_MISSED = 200


@dataclass(frozen=True)
class Decision:
    """`report` is None if the window's rows and its check are both gone. `courses` are the alerts after it."""

    due: Due
    report: Report | None
    readings: Readings | None
    courses: list[Course]
    trail: Trail | None = None

    @property
    def record(self) -> Record:
        if self.report is None:
            return self.due.record
        # The version that it had stays on record even once that is deleted, and another stands in for it.
        had, version = self.due.record.reference_version, self.due.version
        odd_size = any(finding.kind == "rows" for finding in self.report.findings)
        return Record(had if self.due.earlier else version and (had or version), odd_size, shortfalls_in(self.report))


def decide(run: Iterable[Due], state: State) -> Iterator[Decision]:
    """A decision for each window of `run`, and for each that is missing where rows are usual.

    `run` follows the windows of `state`, which is brought up to date along the way.
    """
    for due, surveyed in surveyed_ahead(run):
        report, readings, trail = compared(due, surveyed, state)
        if not due.closed:
            yield Decision(due, report and excused(report, state.lessons, due.start, due.options), None, [])
            continue
        # The reference that an earlier report had may have been deleted. Then the report stands as it is.
        comparable = bool((due.reference or due.options.baseline != "reference") and report and report.rows.reference)
        counted = comparable and bool(due.options.window)
        if due.stands:
            yield from _missed_on_record(due, state)
        elif counted or (due.options.window and due.options.expect_rows):
            yield from missed_before(due, state, counted=counted)
        if report and (counted := counted and not state.is_cut(due.start, due.end)):
            kept = [finding for finding in report.findings if finding.kind not in JUDGES]
            report = report.with_findings(kept + [one for own in JUDGES.values() for one in own(due, due.rows, state)])
        if report and trail and comparable:
            report, trail = with_past_judged(report, trail, due, state)
            add_late_causes(report, due)
        report = report and with_lasting_falls(report, due, state)
        report = report and excused(report, state.lessons, due.start, due.options)
        seen = _seen(due, report, state, counted=counted)
        if report and trail:
            trail = replace(trail, alerting=[key.digest for key, one in seen.items() if one.message])
            seen = patiently(seen, report, trail, due, state)
        decision = Decision(due, report, readings, _followed(due, seen, state), trail)
        status, (version, odd_size, shortfalls) = report.status if report else None, decision.record
        state.past[due.start] = PastWindow(
            due.start, due.end, due.rows, odd_size, version, status, due.profile, readings, trail, shortfalls=shortfalls
        )
        yield decision


def missed_before(due: Due, state: State, *, counted: bool) -> Iterator[Decision]:
    previous = next(reversed(state.past.values()), None)
    # Stray rows from long ago do not mean that every window since then is missing.
    if previous is None or (previous.odd_size and previous.rows < due.options.min_rows):
        return
    start, length = previous.end, parse_length(due.options.window)
    for _ in range(MOST_MISSED):
        if start >= due.start:
            return
        missed = Due(*length.window_at(start, due.options.timezone), 0, due.options, due.reference, None)
        findings = volume_findings(missed, 0, state) if counted and state.can_miss(start) else []
        if state.can_miss(start) and (report := missed_report(missed, findings)):
            report = excused(report, state.lessons, start, due.options)
            seen = _seen(missed, report, state, counted=bool(findings))
            yield Decision(missed, report, None, _followed(missed, seen, state))
        start = missed.end


def _missed_on_record(due: Due, state: State) -> Iterator[Decision]:
    previous = next(reversed(state.past.values()), None)
    for missed in due.missed_since(previous.end) if previous and previous.end < due.start else ():
        yield Decision(missed, None, None, _followed(missed, {}, state))


def _seen(due: Due, report: Report | None, state: State, *, counted: bool) -> dict[AlertKey, Observation]:
    return observe(report, due.options, state.courses, counted=counted) if report and due.observed else {}


def _followed(due: Due, seen: dict[AlertKey, Observation], state: State) -> list[Course]:
    if state.settled_until and due.start <= state.settled_until:
        state.courses = still_open(due.recorded)
        return list(due.recorded)
    standing = [one for one in due.recorded if one.key not in seen] if due.stands else []
    seen = seen | {one.key: shown for one in standing if (shown := as_observed(one))}
    courses = {course.key: course for course in follow(state.courses, seen, due.start, due.options)}
    # The options that these followed went with the check, so they are not worked out again without need.
    courses |= {one.key: one for one in standing if goes_on_from(state.courses.get(one.key), one)}
    for ended in due.recorded:
        overruled = ended.resolution != "cleared" and ended.key in still_open(courses.values())
        if overruled and ended.resolution and ended.resolved_at:
            courses[ended.key] = courses[ended.key].ended(ended.resolution, ended.resolved_at)
    state.courses = still_open(courses.values())
    return list(courses.values())
