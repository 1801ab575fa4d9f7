"""Verdicts say whether a change is real and large enough to matter, and say it in words."""

from driftgauge.verdicts.column_verdict import SKIPPED_BECAUSE
from driftgauge.verdicts.history import History
from driftgauge.verdicts.learning import learn
from driftgauge.verdicts.table_verdict import Verdict, judge

__all__ = ["SKIPPED_BECAUSE", "History", "Verdict", "judge", "learn"]
