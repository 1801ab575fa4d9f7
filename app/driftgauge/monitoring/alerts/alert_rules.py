"""How observations move alerts. These rules are pure: they see no report, database or clock."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from types import MappingProxyType
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from driftgauge.alert_kinds import AlertKind
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.replies import AlertState as State
from driftgauge.replies import Reason, Severity
from driftgauge.report import Cause
from driftgauge.wording import SegmentLabels

# A change is news again once it is this many times as large as people were told. Ordinary wobble stays well below.
_MUCH_LARGER = 2.5
USUAL_PATIENCE = 2
# The size of each way in which something has changed, by name.
Sizes = Mapping[str, float]


@dataclass(frozen=True)
class AlertKey:
    """A monitor has at most one open alert for each key. A `subject` is "column", or something of the whole table."""

    kind: AlertKind
    subject: str
    column: str | None = None
    segment: tuple[tuple[str, str | None], ...] = ()

    @classmethod
    def of_column(cls, column: str, segment: SegmentLabels | None) -> "AlertKey":
        return cls("drift", "column", column, tuple((segment or {}).items()))

    @property
    def digest(self) -> str:
        """What is stored in its place, since a key can hold a segment's labels."""
        return hashlib.blake2s(repr(self).encode(), digest_size=4).hexdigest()

    def is_watched_by(self, options: MonitorOptions) -> bool:
        return options.watches(self.column) and (self.kind != "quality" or options.model is not None)


class Observation(NamedTuple):
    """What one window showed of a key. `message` is None if it was clear. `rank` is its place there, worst first."""

    message: str | None
    sizes: Sizes = MappingProxyType({})
    severity: Severity = "warning"
    rank: int = 0
    since: datetime | None = None
    cause: Cause | None = None
    quoted: frozenset[str] = frozenset()
    # The clear windows in a row that resolve its alert, where `resolve_after` is not set.
    patience: int = USUAL_PATIENCE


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
    """An alert as it stands after the window `last_window`. `known` is what it has told people of.

    `since` is when its change began, and `incident_start` when its incident did. Where they are None, that is when it
    started. `quoted` are the other columns whose values any of its messages has quoted.
    """

    key: AlertKey
    state: State
    streak: int
    started_at: datetime
    last_window: datetime
    first_message: str
    message: str
    message_window: datetime | None
    severity: Severity
    known: Sizes
    rank: int = 0
    fired_at: datetime | None = None
    resolved_at: datetime | None = None
    resolution: Reason | None = None
    since: datetime | None = None
    cause: Cause | None = None
    incident_start: datetime | None = None
    quoted: tuple[str, ...] = ()

    def ended(self, reason: Reason, at: datetime) -> "Course":
        return replace(self, state="resolved", streak=0, resolution=reason, resolved_at=at)


_COURSES = TypeAdapter(list[Course])


def courses_to_json(courses: list[Course]) -> list[Any] | None:
    return _COURSES.dump_python(courses, mode="json") or None


def courses_from_json(stored: list[Any] | None) -> list[Course]:
    return _COURSES.validate_python(stored or [])


def still_open(courses: Iterable[Course]) -> dict[AlertKey, Course]:
    return {course.key: course for course in courses if course.state != "resolved"}


def follow(
    courses: Mapping[AlertKey, Course], seen: Mapping[AlertKey, Observation], window: datetime, options: MonitorOptions
) -> list[Course]:
    """Every open alert, and every new one, after one more window."""
    moved = (_moved(key, courses.get(key), seen.get(key), window, options) for key in dict.fromkeys([*seen, *courses]))
    drifted = {key for key, one in seen.items() if one.message}
    # A fault that begins late in a window shows in some columns only in the next.
    spreading = (one.started_at for key, one in courses.items() if _began_an_incident(one) and key in drifted)
    incident_start = next(spreading, window)
    return [
        course if course.key in courses else replace(course, incident_start=incident_start)
        for course in moved
        if course
    ]


def _began_an_incident(course: Course) -> bool:
    """Whether its incident began in the last window."""
    return course.last_window == (course.incident_start or course.started_at)


def as_observed(course: Course) -> Observation | None:
    """What its last window must have shown. None if that moved it neither way."""
    if course.message_window == course.last_window:
        shown = course.message, course.known, course.severity, course.rank, None, course.cause
        return Observation(*shown, frozenset(course.quoted))
    was_clear = course.resolution == "cleared" or (course.state == "firing" and course.streak > 0)
    return Observation(None, rank=course.rank, patience=course.streak + 1) if was_clear else None


def goes_on_from(before: Course | None, course: Course) -> bool:
    """Whether it is the next step of the same alert or, where there was none, the first step of one."""
    return course.started_at == (before.started_at if before else course.last_window)


def stories_in(windows: Iterable[Iterable[Course]]) -> list[list[Course]]:
    """From the courses of each window, the courses of each alert."""
    stories: dict[tuple[AlertKey, datetime], list[Course]] = {}
    for courses in windows:
        for course in courses:
            stories.setdefault((course.key, course.started_at), []).append(course)
    return list(stories.values())


def event_between(before: Course | None, after: Course) -> Reason | None:
    """Why the step from one to the other is an event, if it is one."""
    if before is None or before.state != after.state:
        return after.resolution or ("rescored" if before and after.state == "pending" else "drifted")
    if after.state == "resolved":
        return None
    if before.severity != after.severity:
        return "severity_changed"
    return "worsened" if has_worsened(before, after) else None


def has_worsened(before: Course, after: Course) -> bool:
    # With nothing known, as of an alert from before sizes were kept, nothing can be told to be new.
    return after.state == "firing" and bool(before.fired_at and before.known) and _is_news(after.known, before.known)


def _is_news(sizes: Sizes, known: Sizes) -> bool:
    return any(name not in known or size > _MUCH_LARGER * known[name] for name, size in sizes.items())


def _moved(
    key: AlertKey, before: Course | None, seen: Observation | None, window: datetime, options: MonitorOptions
) -> Course | None:
    if seen is None:
        assert before is not None
        before = replace(before, last_window=window)
        return before if key.is_watched_by(options) else before.ended("options_changed", window)
    was = Standing(before.state, before.streak) if before else None
    standing = step(was, bool(seen.message), options.fire_after, options.resolve_after or seen.patience)
    if standing is None:
        return None
    course = before or Course(key, *standing, window, window, seen.message or "", "", window, seen.severity, {})
    course = replace(course, state=standing.state, streak=standing.streak, last_window=window, rank=seen.rank)
    if seen.message:
        course = replace(course, message=seen.message, message_window=window, severity=seen.severity)
        # A slice's bounds wobble from window to window, so the first stands until the change becomes another.
        cause = seen.cause if _is_news(seen.sizes, course.known) else course.cause or seen.cause
        since = min(filter(None, [seen.since, course.since, course.started_at]))
        course = replace(course, cause=cause, since=since, quoted=tuple(sorted(seen.quoted.union(course.quoted))))
    if not course.fired_at:
        course = replace(course, known=dict(seen.sizes), fired_at=window if course.state == "firing" else None)
    elif _is_news(seen.sizes, course.known):
        larger = {name: max(size, course.known.get(name, 0)) for name, size in seen.sizes.items()}
        course = replace(course, known={**course.known, **larger})
    return course.ended("cleared", window) if course.state == "resolved" else course
