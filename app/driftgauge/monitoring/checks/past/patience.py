"""How long an alert waits before it resolves, so that a lasting or intermittent change is one alert."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby

from driftgauge.monitoring.alerts.alert_rules import USUAL_PATIENCE, AlertKey, Course, Observation
from driftgauge.monitoring.checks.past.lanes import trailed_before
from driftgauge.monitoring.checks.past.trails import Trail
from driftgauge.monitoring.checks.state import Due, State
from driftgauge.report import Report

# A change that has come back before is waited for this many times as long as it stayed away, within these bounds.
_TIMES_THE_GAP, _LEAST, _MOST = 3, 14, 48
# After longer than a day of hours, it is another change.
_LONGEST_GAP = 24
# A creep is near its limit for weeks, and passes it in some windows only.
_AFTER_A_CREEP = 28
# A window is not clear while its score is this many usual deviations up, and this near the one that was told.
_RAISED, _NEARLY = 2.5, 0.65
# Of a column that wanders, these sizes come and go, and these have to grow by more than others do.
_WOBBLING = ("spread", "unit", "out_of_range", "distance up", "distance down", "scale up", "scale down")
_SLACK = {"distance": 2.0, "score": 0.2}


def patiently(
    seen: Mapping[AlertKey, Observation], report: Report, trail: Trail, due: Due, state: State
) -> dict[AlertKey, Observation]:
    """The observations, each with the clear windows that its alert waits for, unless the user has set those."""
    if not (state.courses or any(one.message for one in seen.values())):
        return dict(seen)
    trails = [*(window.trail for window in trailed_before(due, state) if window.trail), trail]
    found = {key: _without_wobble(key, one, trails) if one.message else one for key, one in seen.items()}
    for key, course in state.courses.items() if due.options.resolve_after is None else ():
        if course.state == "firing" and key in seen and not seen[key].message:
            found[key] = seen[key]._replace(patience=_patience(course, trails))
            if _has_only_dipped(course, report, trail):
                del found[key]
    return found


def _has_only_dipped(course: Course, report: Report, trail: Trail) -> bool:
    name = course.key.column
    if name is None or course.key != AlertKey.of_column(name, None) or trail.excess.get(name, 0.0) <= _RAISED:
        return False
    score = next((one.score for one in report.columns if one.column == name), None)
    return (score or 0.0) > _NEARLY * course.known.get("score", math.inf)


def _without_wobble(key: AlertKey, seen: Observation, trails: Sequence[Trail]) -> Observation:
    """A column that wanders shows another side of its change each day. That is news only if it jumped."""
    trail = trails[-1]
    if not (key.column in trail.grouped or _has_crept(key, trails)) or key.column in trail.jumped:
        return seen
    sizes = {name: size for name, size in seen.sizes.items() if name not in _WOBBLING}
    return seen._replace(sizes=sizes | {name: sizes[name] + more for name, more in _SLACK.items() if name in sizes})


def _has_crept(key: AlertKey, trails: Sequence[Trail]) -> bool:
    return not key.segment and any(key.column in trail.crept for trail in trails)


def _patience(course: Course, trails: Sequence[Trail]) -> int:
    key, digest = course.key, course.key.digest
    runs = [(drifted, len(list(run))) for drifted, run in groupby(digest in trail.alerting for trail in trails)]
    gaps = [length for drifted, length in runs[1:-1] if not drifted and length <= _LONGEST_GAP]
    patience = min(_MOST, max(_LEAST, _TIMES_THE_GAP * max(gaps))) if gaps else USUAL_PATIENCE
    # In a column that wanders, a move that took several windows to find is not known to be over any sooner.
    slow = course.since and course.since < course.started_at and key.column in trails[-1].grouped
    patience = max(patience, _LEAST) if slow and "score" in course.known else patience
    return max(patience, _AFTER_A_CREEP * _has_crept(key, trails))
