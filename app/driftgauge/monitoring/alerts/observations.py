"""What a report shows of each thing that can have an alert."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from driftgauge.monitoring.alerts.alert_rules import AlertKey, Course, Observation, Sizes
from driftgauge.monitoring.alerts.quality_observations import observe_quality
from driftgauge.monitoring.alerts.rule_observations import ROW_RULES, kept_rules, size_name
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.profiles.kinds import KINDS
from driftgauge.replies import Severity
from driftgauge.report import BARELY_USED, Cause, ColumnReport, Finding, Mix, Report, worst_first
from driftgauge.signals.numeric_signals import WILD_RANGES
from driftgauge.wording import SegmentLabels, segment_in_words

ROWS = AlertKey("drift", "rows")
_JOINT = AlertKey("drift", "joint")
_CLEAR = Observation(None)
# These findings are not about where a column's values lie.
NOT_OF_VALUES = ("nulls", "infinities", "type", "schema", "dependence", "duplicates", "rule")
# These only say that the values moved, and take each other's place from one window to the next.
_PLAIN_MOVES = ("shift", "distribution", "label_share", "gradual")
# Each further new label with this share of the rows is news.
_COMMON_SHARE = 0.05


def observe(
    report: Report, options: MonitorOptions, courses: Mapping[AlertKey, Course], *, counted: bool
) -> dict[AlertKey, Observation]:
    """One for everything that was judged, but for clear columns with no alert, of which there is nothing to say.

    What could not be judged moves no alert, in either direction. `counted` says whether the number of rows was judged.
    """
    seen = dict.fromkeys(kept_rules(report, courses), _CLEAR) | dict(_of_table(report, options))
    if counted:
        seen.setdefault(ROWS, _CLEAR)
    seen |= _of_columns(report, options, courses)
    if courses and any(
        column.status in ("ok", "drifted") and not column.breaks_only_rules for column in report.columns
    ):
        # What is gone from both the window and its baseline has nothing left to differ in.
        segments = [None, *(one.segment for one in report.segments)]
        alerting = {column.column for column in report.columns} & {key.column for key in courses}
        covered = {AlertKey.of_column(name, one) for name in alerting for one in segments}
        covered |= {ROWS, ROW_RULES, _JOINT} if report.joint else {ROWS, ROW_RULES}
        seen = {key: _CLEAR for key in courses if key not in covered and key.kind == "drift"} | seen
    return seen | dict(observe_quality(report, courses))


def _of_table(report: Report, options: MonitorOptions) -> Iterator[tuple[AlertKey, Observation]]:
    """Each kind of finding has an alert of its own."""
    mixed = (
        one.column for one in report.columns if one.status == "drifted" and one.column in (options.segment_by or ())
    )
    for kind in dict.fromkeys(finding.kind for finding in report.findings):
        if kind != "segment_mix" or any(map(options.alerts_on, mixed)):
            findings = [finding for finding in report.findings if finding.kind == kind]
            yield AlertKey("drift", kind), _of_findings(findings)
    if report.joint and report.joint.status != "insufficient_data":
        yield _JOINT, _of_findings(report.joint.findings)


def _of_findings(findings: list[Finding]) -> Observation:
    return Observation(_in_words(findings), _sizes_of(findings), since=_began(findings))


def _of_columns(
    report: Report, options: MonitorOptions, courses: Iterable[AlertKey]
) -> Iterator[tuple[AlertKey, Observation]]:
    alerting = {key.column for key in courses}
    parts = [(None, report.rows, report.columns), *((one.segment, one.rows, one.columns) for one in report.segments)]
    notable = [
        (segment, rows, column)
        for segment, rows, columns in parts
        for column in columns
        if (column.status == "drifted" or column.column in alerting) and options.watches(column.column)
    ]
    if not notable:
        return
    ranks = {one.column: rank for rank, one in enumerate(worst_first(report.columns), 1)}
    in_segments = [column for segment in report.segments for column in segment.columns]
    drifted = Counter(column.column for column in in_segments if column.status == "drifted")
    clear = Counter(column.column for column in in_segments if column.status == "ok")
    # A fault in most segments is the column's own, and its one alert says so.
    everywhere = {
        c.column for c in report.columns if c.status == "drifted" and drifted[c.column] > max(1, clear[c.column])
    }
    for segment, rows, column in notable:
        key, rank = AlertKey.of_column(column.column, segment), ranks.get(column.column, 0)
        if column.status == "ok" or (column.status == "skipped" and rows.current >= options.min_rows):
            yield key, Observation(None, rank=rank)
        elif column.status == "drifted" and (segment is None or column.column not in everywhere):
            yield key, _of_drifted(column, segment, rank, options)


def _of_drifted(column: ColumnReport, segment: SegmentLabels | None, rank: int, options: MonitorOptions) -> Observation:
    critical = options.for_column(column.column).critical_threshold
    # A column that has drifted beyond having a score at all is as bad as any score.
    beyond = column.score is None and KINDS[column.type].keeps_values
    severe = critical is not None and (beyond or (column.score or 0.0) > critical)
    where = f"Where {segment_in_words(segment)}: " if segment else ""
    message = f"{where}{_in_words([*column.findings, *filter(None, [column.cause or column.mix])])}"
    message += f" {BARELY_USED}" if BARELY_USED in column.notes else ""
    severity: Severity = "critical" if severe else "warning"
    # Its charts stay in the check.
    cause = column.cause and column.cause.model_copy(update={"inside": None, "rest": None})
    quoted = frozenset(column.explained_by)
    return Observation(message, _sizes_in(column), severity, rank, _began(column.findings), cause, quoted)


def _sizes_in(column: ColumnReport) -> Sizes:
    return {**_sizes_of(one for one in column.findings if one.kind not in _PLAIN_MOVES), **dict(_extent(column))}


def _began(findings: list[Finding]) -> datetime | None:
    return min((finding.since for finding in findings if finding.since), default=None)


def _sizes_of(findings: Iterable[Finding]) -> Sizes:
    return {size_name(finding): finding.value or 1.0 for finding in findings}


def _extent(column: ColumnReport) -> Iterator[tuple[str, float]]:
    """Most sizes level off once the two sides no longer overlap. These go on growing."""
    before, after, kinds = column.reference, column.current, {finding.kind for finding in column.findings}
    if after and "nulls" in kinds:
        yield "lost", 0.3 + math.log((after.count + after.nulls + 1) / (after.count + 1))
    if kinds.issubset(NOT_OF_VALUES):
        return
    yield "score", max(column.score or 0.0, column.threshold or 0.0)
    if before and after and before.median is not None and after.median is not None:
        unit = before.std or abs(before.median) or 1.0
        moves = {
            "distance": (after.median - before.median) / unit,
            "scale": math.log(after.std or unit) - math.log(unit),
        }
        for name, move in moves.items():
            yield name, min(1 + abs(move), 1e300)
            # A clear move the other way is news, however large the first one was.
            yield f"{name} up", 0.3 + min(max(move, 0), 0.7)
            yield f"{name} down", 0.3 + min(max(-move, 0), 0.7)
    if before and after and before.min is not None and after.min is not None:
        # Such as -9999, which a column that has merely wandered off does not reach.
        low, high = before.min, before.max or 0.0
        if max(low - after.min, (after.max or 0.0) - high) > WILD_RANGES * (high - low) and "out_of_range" in kinds:
            yield "wild", 1.0
    if after and "new_labels" in kinds:
        cells = zip(column.histogram.labels or (), column.histogram.reference, column.histogram.current, strict=False)
        new = sum(label is not None and not then and now >= _COMMON_SHARE * after.count for label, then, now in cells)
        yield from ((f"new label {number}", 1.0) for number in range(1, new + 1))


def _in_words(parts: Iterable[Finding | Cause | Mix]) -> str | None:
    return " ".join(part.message + ("" if part.message.endswith("?") else ".") for part in parts) or None
