"""How observations move alerts. These rules are pure: they see no report, database or clock."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from driftgauge.alert_kinds import AlertKind
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.replies import AlertState as State
from driftgauge.replies import Reason, Severity
from driftgauge.wording import SegmentLabels


class AlertKey(NamedTuple):
    """A monitor has at most one open alert for each key. `subject` is a column, or None for the whole table."""

    kind: AlertKind
    subject: str | None
    segment: tuple[tuple[str, str | None], ...] = ()

    @classmethod
    def of(cls, kind: AlertKind, subject: str | None, segment: SegmentLabels | None) -> "AlertKey":
        return cls(kind, subject, tuple((segment or {}).items()))


class Observation(NamedTuple):
    """What one window showed of a key. `message` is None if it was clear. `rank` is its place there, worst first."""

    message: str | None
    severity: Severity = "warning"
    rank: int = 0


class Standing(NamedTuple):
    """`streak` counts the windows in a row that lead to the next state."""

    state: State
    streak: int = 0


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


@dataclass(frozen=True)
class Course:
    """An alert as it stands after the window `last_window`. Its other times are the starts of windows too."""

    key: AlertKey
    standing: Standing
    started_at: datetime
    last_window: datetime
    message: str
    message_window: datetime | None
    severity: str
    rank: int = 0
    fired_at: datetime | None = None


class Move(NamedTuple):
    """What one window did to an alert. It is an event if it has a `reason`."""

    course: Course
    reason: Reason | None


def follow(
    courses: Mapping[AlertKey, Course], seen: Mapping[AlertKey, Observation], window: datetime, options: MonitorOptions
) -> Iterator[Move]:
    """Move the open alerts by one window, and start new ones."""
    for key, (message, severity, rank) in seen.items():
        before = courses.get(key)
        standing = step(before.standing if before else None, bool(message), options.fire_after, options.resolve_after)
        if standing is None:
            continue
        after = before or Course(key, standing, window, window, "", window, severity)
        after = replace(after, standing=standing, last_window=window, rank=rank)
        if message:
            after = replace(after, message=message, message_window=window, severity=severity)
        if standing.state == "firing" and not after.fired_at:
            after = replace(after, fired_at=window)
        yield Move(after, reason_between(before, after))


def reason_between(before: Course | None, after: Course) -> Reason | None:
    if before is None or before.standing.state != after.standing.state:
        return "drifted" if after.message_window == after.last_window else "cleared"
    return None if before.severity == after.severity else "severity_changed"
