"""When each change began."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import numpy as np

from driftgauge.monitoring.alerts.alert_rules import AlertKey
from driftgauge.monitoring.checks.past.trails import VALUES, Trail, aspect_of
from driftgauge.monitoring.checks.state import State
from driftgauge.report import Finding
from driftgauge.verdicts.suspicions import Suspicions

OF_THE_PAST = ("gradual", "sudden")
# A score under this many of its usual deviations says nothing about when a change began.
_RAISED = 2.0
# Noise brings some windows over halfway. Together they must be as far past it as one that is 90% of the way.
_CLEAR_LEAD = 0.4
# Three clear windows lose this much of the lead. What lies before those was another change.
_PARTING = 1.5
# The start of the rows that a check judged, and its trail.
Trailed = tuple[datetime, Trail]


def _known_dates(name: str, windows: Sequence[Trailed], state: State) -> dict[str, datetime]:
    """A change keeps its date while the window before showed it. One that flickers does while its alert is open."""
    alert = state.courses.get(AlertKey.of_column(name, None))
    known: dict[str, datetime] = {}
    for start, trail in windows[:-1]:
        if name in trail.since and alert and start >= (alert.since or alert.started_at):
            known |= {what: since for what, since in trail.since[name].items() if what in (VALUES, "gradual")}
    return known | (windows[-2][1].since.get(name, {}) if windows[1:] else {})


def date_findings(findings: Iterable[Finding], name: str, windows: Sequence[Trailed], state: State) -> None:
    """Give each finding its `since`, and keep those in the last window's trail."""
    expected = _expected_windows(name, windows, state)
    windows = windows[expected:]
    known, dates = _known_dates(name, windows, state), windows[-1][1].since.setdefault(name, {})
    for finding in findings:
        what = finding.kind if finding.kind in OF_THE_PAST else aspect_of(finding)
        if what not in dates:
            since = known.get(what) or finding.since or _start_of(finding, name, windows)
            dates[what] = max(since, windows[0][0]) if expected else since
        finding.since = dates[what]


def _expected_windows(name: str, windows: Sequence[Trailed], state: State) -> int:
    """How many there are up to the last whose change was expected. What goes beyond that is another change."""
    key = AlertKey.of_column(name, None)
    marks = [lesson.after for lesson in state.lessons if lesson.key == key and lesson.after < windows[-1][0]]
    for count, (start, trail) in reversed(list(enumerate(windows[:-1], 1))) if marks else ():
        if name in trail.since and (start <= max(marks) or key.digest not in trail.alerting):
            return count
    return 0


def _start_of(finding: Finding, name: str, windows: Sequence[Trailed]) -> datetime:
    """A change may have been there, within its limit, long before it first passed it."""
    trail, scored = windows[-1][1], [(start, one.excess[name]) for start, one in windows if name in one.excess]
    twice = name in Suspicions(trail.suspected, trail.suspects).repeated()
    start = windows[-2 if twice and windows[1:] and not windows[-2][1].since.get(name) else -1][0]
    # The score says nothing about a change that it does not show, as that of one slice.
    if aspect_of(finding) != VALUES or finding.kind == "slice" or trail.excess.get(name, 0.0) < _RAISED:
        return start
    return min(start, scored[-1 - _windows_before([size for _, size in scored])][0])


def _windows_before(sizes: Sequence[float]) -> int:
    """How many sizes just before the last were nearer to it than to 0, on the whole."""
    leads = np.append(0, (np.clip(np.array(sizes[-2::-1]) / sizes[-1], 0, 1) - 0.5).cumsum())
    leads = leads[np.logical_and.accumulate(np.maximum.accumulate(leads) - leads < _PARTING)]
    return int(leads.argmax()) if leads.max() >= _CLEAR_LEAD else 0
