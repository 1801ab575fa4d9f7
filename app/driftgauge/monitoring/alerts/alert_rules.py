"""What a report means for alerts. These rules are pure: they see no database and no clock."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from driftgauge.monitoring.lookup import segment_key
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.replies import AlertState as State
from driftgauge.replies import Severity
from driftgauge.report import ColumnReport, Finding, Report
from driftgauge.wording import SegmentLabels, segment_in_words


class Standing(NamedTuple):
    """`streak` counts the windows in a row that lead to the next state."""

    state: State
    streak: int = 0


class Observation(NamedTuple):
    """What one window showed of a column, or of the whole table. `message` is None if it was clear."""

    column: str | None
    segment: SegmentLabels | None
    message: str | None
    severity: Severity = "warning"


def step(standing: Standing | None, drifted: bool, fire_after: int, resolve_after: int) -> Standing | None:
    """An alert's standing after one more judged window. None means that there is no alert."""
    if standing is None and not drifted:
        return None
    state, streak = standing or Standing("pending")
    if state == "firing":
        if drifted:
            return Standing("firing")
        return Standing("resolved") if streak + 1 >= resolve_after else Standing("firing", streak + 1)
    if not drifted:
        return Standing("resolved")
    return Standing("firing") if streak + 1 >= fire_after else Standing("pending", streak + 1)


def observations(report: Report, options: MonitorOptions) -> Iterator[Observation]:
    """One for everything that was judged. What could not be judged moves no alert, in either direction."""
    judged_rows = report.rows.current >= options.min_rows
    table_findings = report.findings + (report.joint.findings if report.joint else [])
    if table_findings or (report.status != "insufficient_data" and not (report.joint and report.joint.status != "ok")):
        yield Observation(None, None, _in_words(table_findings))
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


def mentioned(report: Report) -> set[tuple[str | None, str]]:
    """The column and segment key of everything that the report covers, judged or not."""
    keys = ["", *(segment_key(one.segment) for one in report.segments)]
    return {(None, ""), *((column.column, key) for column in report.columns for key in keys)}


def _observe(
    column: ColumnReport, segment: SegmentLabels | None, judged_rows: bool, options: MonitorOptions
) -> Iterator[Observation]:
    if not options.alerts_on(column.column):
        return
    if column.status == "drifted":
        critical = options.for_column(column.column).critical_threshold
        # A column that has drifted beyond having a score at all is as bad as any score.
        beyond = column.score is None and column.type in ("numeric", "categorical")
        severe = critical is not None and (beyond or (column.score or 0.0) > critical)
        where = f"Where {segment_in_words(segment)}: " if segment else ""
        yield Observation(
            column.column, segment, f"{where}{_in_words(column.findings)}", "critical" if severe else "warning"
        )
    elif column.status == "ok" or (column.status == "skipped" and judged_rows):
        yield Observation(column.column, segment, None)


def _in_words(findings: list[Finding]) -> str | None:
    return " ".join(finding.message + ("" if finding.message.endswith("?") else ".") for finding in findings) or None
