"""The rules of `expect` and `expect_rows`, as they apply to a monitor's windows."""

from statistics import median

from driftgauge.monitoring.checks.state import Baseline, Due
from driftgauge.report import Finding, Report, Rows
from driftgauge.verdicts.rule_verdict import finding_of, row_rules


def usual_rows(due: Due, baseline: Baseline) -> float | None:
    """The rows of a typical window of the baseline. A reference that was not cut into windows counts as one."""
    if baseline.profile is None or baseline.warming_up:
        return None
    if due.reference and due.reference.volumes:
        return due.reference.median_volume
    if baseline.profile.volumes and not due.reference:
        return median(baseline.profile.volumes.values())
    return baseline.profile.rows / (1 if due.options.baseline == "reference" else due.options.baseline.count)


def missed_report(missed: Due, findings: list[Finding]) -> Report | None:
    """The report on a window with no rows, if that breaks a rule or there are other `findings` about it."""
    rules = list(row_rules(0, missed.options.expect_rows, None))
    findings = [*findings, *(finding_of(rule) for rule in rules if rule.status == "drifted")]
    rows = Rows(reference=0, current=0)
    return Report(status="drifted", rows=rows, columns=[], findings=findings, rules=rules) if findings else None
