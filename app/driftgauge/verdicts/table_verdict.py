"""The verdict on a whole table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from driftgauge.options import Options
from driftgauge.profiles import ColumnSummary, Profile, Segment, Summary
from driftgauge.profiles.segments import is_pool
from driftgauge.report import ColumnReport, Finding, JointReport, Report, Rows, SegmentReport, Side, overall_status
from driftgauge.signals.duplicates import DUPLICATES
from driftgauge.signals.joint_score import joint_columns
from driftgauge.signals.readings import WHOLE_TABLE, Readings, segment_name
from driftgauge.signals.survey import Survey
from driftgauge.signals.table_survey import TableSurvey
from driftgauge.tables import ColumnType, timestamp_columns
from driftgauge.verdicts.absent_segments import absence_finding, absent_segments, share_reading
from driftgauge.verdicts.cause_verdict import add_diluted, explain
from driftgauge.verdicts.column_verdict import judge_column
from driftgauge.verdicts.dependence_verdict import dependence_findings
from driftgauge.verdicts.history import FEWEST_WINDOWS, History
from driftgauge.verdicts.joint_verdict import judge_joint
from driftgauge.verdicts.quality_verdict import with_quality
from driftgauge.verdicts.standards import Standards
from driftgauge.wording import counted, quoted

# The chance that sampling noise raises any finding in a table, shared out among all its tests (Bonferroni).
FALSE_ALARM_RATE = 0.005
_TESTS_PER_COLUMN = 6
_COUNTS = ("count", "nulls", "infinities", "unparsable")


@dataclass(frozen=True)
class Verdict:
    """The report, and the surveys behind it: of the whole table, and then of each segment."""

    report: Report
    surveys: list[Survey]
    absent: list[SegmentReport]

    def readings(self, *, without_drifted: bool) -> Readings:
        """What later windows can learn from."""
        readings: Readings = {}
        parts = [self.report.columns, *(segment.columns for segment in self.report.segments)]
        for surveyed, columns in zip(self.surveys, parts, strict=True):
            with np.errstate(all="ignore"):
                readings[segment_name(surveyed.segment)] = surveyed.readings()
            for column in columns if without_drifted else ():
                if column.status == "drifted":
                    readings[segment_name(surveyed.segment)].pop(column.column, None)
        parts_of_model = [self.report.quality, *(segment.quality for segment in self.report.segments)]
        for surveyed, quality in zip(self.surveys, parts_of_model, strict=True):
            for metric in quality.metrics if without_drifted and quality and quality.status == "drifted" else ():
                readings[segment_name(surveyed.segment)].get("", {}).pop(metric.metric, None)
        total = self.report.rows.current
        for surveyed, one in zip(self.surveys[1:], self.report.segments, strict=True) if total else ():
            reported = without_drifted and one in self.absent
            readings[segment_name(surveyed.segment)] |= share_reading(one.rows.current, total, reported=reported)
        if without_drifted and any(finding.kind == DUPLICATES for finding in self.report.findings):
            readings[WHOLE_TABLE].get("", {}).pop(DUPLICATES, None)
        return readings


def judge(surveyed: TableSurvey, options: Options, history: History) -> Verdict:
    reference, current, (whole, *segments) = surveyed
    types = reference.layout.types
    # The segments together get as much of the rate as the whole table does, however many they are.
    alpha = FALSE_ALARM_RATE / (_TESTS_PER_COLUMN * max(1, len(types))) / (2 if segments else 1)

    with np.errstate(all="ignore"):  # Values near the largest float overflow, and such figures are left out.
        enough = min(reference.rows, current.rows) >= options.min_rows
        signals = [whole.duplicates] if whole.duplicates and enough else []
        duplicates = Standards(alpha, history, WHOLE_TABLE, "", values=current.rows).findings(signals)
        copies = 1 / (1 - signals[0].size) if duplicates else 1.0
        columns = _judge_columns(whole, types, history, alpha, copies)
        _add_dependence(columns, whole, history, alpha)
        _add_schema_changes(columns, reference, current, options)
        joint = _judge_joint(whole, columns, types, options, history, alpha)
        segment_reports = []
        for part in segments:
            judged = _judge_columns(part, types, history, alpha / len(segments), copies)
            sides = surveyed.summaries(part.segment)
            segment_reports.append(_segment_report(part.segment or (), sides, list(judged.values()), options))
        if options.causes != "none":
            # A fault that a declared segment has told of is not told again.
            told = {one.column for segment in segment_reports for one in segment.columns if one.status == "drifted"}
            scans = {name: scan for name, scan in whole.scans.items() if name not in told}
            explain(columns, reference.whole, current.whole, whole.scans)
            add_diluted(columns, scans, lambda name: Standards(alpha, history, WHOLE_TABLE, name, copies))

    rows, mix = Rows(reference=reference.rows, current=current.rows), _segment_mix(columns, segment_reports, options)
    absent = absent_segments(segment_reports, rows, history, alpha / max(1, len(segments)), copies) if enough else []
    if absent:
        _add_absence(columns, absence_finding(absent, rows), options)
    parts: list[ColumnReport | SegmentReport | JointReport] = [*columns.values(), *segment_reports]
    report = Report(
        status="drifted" if duplicates else overall_status(one.status for one in ([*parts, joint] if joint else parts)),
        rows=rows,
        approximate=not (reference.whole.complete and current.whole.complete),
        columns=list(columns.values()),
        findings=duplicates + mix,
        joint=joint,
        segments=segment_reports,
        history_windows=history.windows if history.windows >= FEWEST_WINDOWS else 0,
        notes=_history_notes(history, options) + _pool_notes(current),
    )
    return Verdict(with_quality(report, reference, current, options, history), surveyed.parts, absent)


def unjudged(current: Profile, reason: str) -> Report:
    """The report on a table that has nothing to be compared with."""
    columns = [
        ColumnReport(column=name, type=current.layout.types[name], status="insufficient_data", current=_counts(column))
        for name, column in current.whole.columns.items()
    ]
    return Report(
        status="insufficient_data", rows=Rows(reference=0, current=current.rows), columns=columns, notes=[reason]
    )


def _counts(column: ColumnSummary) -> Side:
    """Of a column with no baseline no value is shown, since a few rows cannot tell phone numbers from quantities."""
    return Side(**{name: figure for name, figure in column.figures().items() if name in _COUNTS})


def _judge_columns(
    surveyed: Survey, types: Mapping[str, ColumnType], history: History, alpha: float, copies: float
) -> dict[str, ColumnReport]:
    segment = segment_name(surveyed.segment)
    standards = partial(Standards, alpha, history, segment, copies=copies, table=surveyed.current)
    return {
        name: judge_column(name, types[name], measured, surveyed.fill(name), standards(name))
        for name, measured in surveyed.columns.items()
    }


def _add_dependence(columns: dict[str, ColumnReport], whole: Survey, history: History, alpha: float) -> None:
    explained = {name for name, column in columns.items() if column.status != "ok"}
    for block in whole.dependence:
        for name, finding in dependence_findings(block, alpha, history, explained).items():
            columns[name].findings.append(finding)
            columns[name].status = "drifted"


def _add_absence(columns: dict[str, ColumnReport], finding: Finding, options: Options) -> None:
    """To the first segment column, unless one already tells of it. With a `threshold`, a score alone decides."""
    keys = [columns[name] for name in options.segment_by or () if name in columns]
    told = any(one.kind in ("vanished_labels", "renamed_label", "schema") for key in keys for one in key.findings)
    if keys and not told and options.for_column(keys[0].column).threshold is None:
        keys[0].findings.append(finding)
        keys[0].status = "drifted"


def _add_schema_changes(
    columns: dict[str, ColumnReport], reference: Profile, current: Profile, options: Options
) -> None:
    if not current.rows:
        return
    for name, column in columns.items():
        if name in current.whole.columns or column.type == "ignored":
            continue
        # JSON records leave out their nulls, so a column that is mostly null can be absent by chance.
        mostly_null = 2 * reference.whole.columns[name].nulls > reference.whole.columns[name].rows
        if not mostly_null and current.rows >= options.for_column(name).min_rows:
            column.status = "drifted"
        column.findings = [Finding(kind="schema", message="The column is missing")]
        column.notes, column.current = [], None
    for name, summary in current.whole.columns.items():
        kind = current.layout.types[name]
        if name not in columns and name not in timestamp_columns(options.timestamp) and kind != "ignored":
            finding = Finding(kind="schema", message="The column is new: the reference does not have it")
            columns[name] = ColumnReport(
                column=name, type=kind, status="skipped", findings=[finding], current=_counts(summary)
            )


def _judge_joint(
    whole: Survey,
    columns: dict[str, ColumnReport],
    types: Mapping[str, ColumnType],
    options: Options,
    history: History,
    alpha: float,
) -> JointReport | None:
    if whole.joint is None:
        return None
    names = joint_columns(types, options)
    scored = [whole.columns[name].scored for name in names if name in whole.columns]
    p_values = [signal.test() for one in scored if one for signal in one.signals()]
    p_values += [
        columns[name].p_value or 0.0 for name in names if name in columns and columns[name].p_value is not None
    ]
    for block in whole.dependence:
        inside = np.isin(block.names, names)
        strongest = (block.size / block.noise)[np.outer(inside, inside)].max(initial=0)
        p_values.append(math.erfc(strongest / math.sqrt(2)) * len(block.names))
    return judge_joint(names, whole.joint, options, alpha, history, min(p_values, default=1.0))


def _segment_report(
    segment: Segment, sides: list[Summary], columns: list[ColumnReport], options: Options
) -> SegmentReport:
    return SegmentReport(
        segment=dict(zip(options.segment_by or (), segment, strict=True)),
        status=overall_status(column.status for column in columns),
        rows=Rows(reference=sides[0].rows, current=sides[1].rows),
        columns=columns,
    )


def _segment_mix(columns: dict[str, ColumnReport], segments: list[SegmentReport], options: Options) -> list[Finding]:
    drifted = {name for name, column in columns.items() if column.status == "drifted"}
    judged = [segment for segment in segments if segment.status != "insufficient_data"]
    if not (drifted & set(options.segment_by or ())) or not judged or any(one.status == "drifted" for one in judged):
        return []
    totals = sum(one.rows.reference for one in segments), sum(one.rows.current for one in segments)
    if sum(one.rows.current for one in judged) < 0.98 * totals[1]:
        return []
    keys = " and ".join(map(quoted, options.segment_by or ()))
    message = f"Only the mix of segments has changed: within each value of {keys}, no column has drifted"
    return [Finding(kind="segment_mix", message=message)]


def _pool_notes(current: Profile) -> list[str]:
    return [
        f"Some segments are too many or too small to keep apart. Those pooled hold {counted(summary.rows, 'row')}, "
        "which are judged only as part of the whole table."
        for part, summary in current.parts.items()
        if is_pool(part.segment)
    ]


def _history_notes(history: History, options: Options) -> list[str]:
    count = history.windows
    if not options.window or count >= 10:
        return []
    if count >= FEWEST_WINDOWS:
        return [f"There is little history to learn from ({count} windows), so the learned limits are wide."]
    return [
        f"There is too little history to learn the usual variation from: it takes {FEWEST_WINDOWS} windows, "
        "cut by `timestamp`. Ordinary differences between windows may count as drift."
    ]
