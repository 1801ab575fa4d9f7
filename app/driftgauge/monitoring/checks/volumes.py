"""How many rows a monitor's windows usually have."""

from datetime import datetime
from itertools import dropwhile

from driftgauge.monitoring.checks.baselines import Baseline, Past
from driftgauge.monitoring.monitor_options import MonitorOptions, Seasonal
from driftgauge.report import Finding
from driftgauge.timing import parse_length
from driftgauge.verdicts.history import FEWEST_WINDOWS
from driftgauge.verdicts.row_count import row_count_findings

RECENT_WINDOWS = 28
_RECENT_PERIODS = 8
# A week of days, so that the monitor has seen a weekend before its own windows take over from the reference's.
_FEWEST_OWN_WINDOWS = 7


def volume_findings(
    start: datetime, rows: int, past: Past, baseline: Baseline, options: MonitorOptions
) -> list[Finding]:
    own = [window for window in reversed(past.values()) if window.reference_version == baseline.reference_version]
    # An incident that is still going on is not usual. Under a reference it never is, until one accepts it.
    before = list(dropwhile(lambda window: window.odd_size, own))
    if before and (options.baseline == "reference" or len(own) - len(before) < options.baseline.count):
        own = before
    starts = set(alike_starts(start, options))
    alike = [window.rows for window in own if window.start in starts]
    if len(alike) >= FEWEST_WINDOWS:
        return row_count_findings(rows, alike)
    if len(own) >= _FEWEST_OWN_WINDOWS or not baseline.reference_rows:
        return row_count_findings(rows, [window.rows for window in own[:RECENT_WINDOWS]])
    # A reference is often a sample of the traffic, so having more rows than its windows tells nothing.
    return row_count_findings(rows, baseline.reference_rows) if rows < max(baseline.reference_rows) else []


def alike_starts(start: datetime, options: MonitorOptions) -> list[datetime]:
    """The same time in the last weeks, or seasonal periods."""
    period = options.baseline.period if isinstance(options.baseline, Seasonal) else "1w"
    shorter = options.window and parse_length(options.window).span < parse_length(period).span
    return options.same_phases(start, period, _RECENT_PERIODS) if shorter else []
