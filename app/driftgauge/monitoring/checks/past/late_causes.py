"""The causes of changes that only the windows before showed, and that the comparison itself let pass."""

from driftgauge.monitoring.checks.past.dating import OF_THE_PAST
from driftgauge.monitoring.checks.state import Due
from driftgauge.report import Report
from driftgauge.verdicts.cause_verdict import explain


def add_late_causes(report: Report, due: Due) -> None:
    """Only against a reference, since a baseline of past windows has crept along."""
    drifted = (column for column in report.columns if column.status == "drifted")
    late = [one.column for one in drifted if all(finding.kind in OF_THE_PAST for finding in one.findings)]
    if late and due.options.causes != "none" and due.reference and due.profile:
        reference, current = due.reference.baseline().profile, due.profile()
        if reference and current:
            explain({one.column: one for one in report.columns}, reference.whole, current.whole, only=late)
