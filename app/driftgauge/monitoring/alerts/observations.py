"""What a report shows of each thing that can have an alert."""

from collections import Counter
from collections.abc import Collection, Iterator

from driftgauge.monitoring.alerts.alert_rules import AlertKey, Observation
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.profiles.kinds import KINDS
from driftgauge.report import ColumnReport, Finding, Report, worst_first
from driftgauge.wording import SegmentLabels, segment_in_words


def observe(report: Report, options: MonitorOptions, open_keys: Collection[AlertKey]) -> dict[AlertKey, Observation]:
    """One for everything that was judged. What could not be judged moves no alert, in either direction."""
    ranks: dict[str | None, int] = {one.column: rank for rank, one in enumerate(worst_first(report.columns), 1)}
    seen = {key: one._replace(rank=ranks.get(key.subject, 0)) for key, one in _observations(report, options)}
    # What is gone from both the window and its baseline can never be judged again, and has nothing left to differ in.
    if open_keys and report.status != "insufficient_data":
        segments = [None, *(one.segment for one in report.segments)]
        covered = {AlertKey.of("drift", column.column, one) for column in report.columns for one in segments}
        seen |= {key: Observation(None) for key in open_keys if key.subject is not None and key not in covered}
    return seen


def _observations(report: Report, options: MonitorOptions) -> Iterator[tuple[AlertKey, Observation]]:
    judged_rows = report.rows.current >= options.min_rows
    table_findings = report.findings + (report.joint.findings if report.joint else [])
    if table_findings or (report.status != "insufficient_data" and not (report.joint and report.joint.status != "ok")):
        yield AlertKey("drift", None), Observation(_in_words(table_findings))
    for column in report.columns:
        yield from _observe(column, None, judged_rows, options)

    in_segments = [column for segment in report.segments for column in segment.columns]
    drifted = Counter(column.column for column in in_segments if column.status == "drifted")
    clear = Counter(column.column for column in in_segments if column.status == "ok")
    # A fault in most segments is the column's own, and its one alert says so.
    everywhere = {
        c.column for c in report.columns if c.status == "drifted" and drifted[c.column] > max(1, clear[c.column])
    }
    for segment in report.segments:
        for column in segment.columns:
            if column.status != "drifted" or column.column not in everywhere:
                yield from _observe(column, segment.segment, segment.rows.current >= options.min_rows, options)


def _observe(
    column: ColumnReport, segment: SegmentLabels | None, judged_rows: bool, options: MonitorOptions
) -> Iterator[tuple[AlertKey, Observation]]:
    if not options.alerts_on(column.column):
        return
    key = AlertKey.of("drift", column.column, segment)
    if column.status == "drifted":
        critical = options.for_column(column.column).critical_threshold
        # A column that has drifted beyond having a score at all is as bad as any score.
        beyond = column.score is None and KINDS[column.type].keeps_values
        severe = critical is not None and (beyond or (column.score or 0.0) > critical)
        where = f"Where {segment_in_words(segment)}: " if segment else ""
        yield key, Observation(f"{where}{_in_words(column.findings)}", "critical" if severe else "warning")
    elif column.status == "ok" or (column.status == "skipped" and judged_rows):
        yield key, Observation(None)


def _in_words(findings: list[Finding]) -> str | None:
    return " ".join(finding.message + ("" if finding.message.endswith("?") else ".") for finding in findings) or None
