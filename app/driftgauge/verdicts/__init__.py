"""Verdicts say whether a change is real and large enough to matter, and say it in words."""

from driftgauge.verdicts.history import History, Readings
from driftgauge.verdicts.learning import learn
from driftgauge.verdicts.report import ColumnReport, Finding, Report, Status
from driftgauge.verdicts.table import Verdict, judge

__all__ = ["ColumnReport", "Finding", "History", "Readings", "Report", "Status", "Verdict", "judge", "learn"]
