"""Running the service's own checks and alert rules over history, with no server and no database."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache
from typing import Any

import numpy as np
from pydantic import BaseModel

from driftgauge.comparing.profiling import load, reference_profile
from driftgauge.errors import InputError
from driftgauge.monitoring.alerts.alert_rules import Course, event_between, stories_in
from driftgauge.monitoring.checks.deciding import decide
from driftgauge.monitoring.checks.state import Baseline, Due, FixedReference, State
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.options import Time, validated
from driftgauge.profiles import Profile, build_window_profiles
from driftgauge.replies import AlertEvent, AlertWithEvents
from driftgauge.sources.many_files import as_paths
from driftgauge.tables import NO_LIMITS, Table, read_timestamps
from driftgauge.timing import EPOCH, INSTANT, epoch_micros, in_zone, parse_length
from driftgauge.verdicts import History, learn
from driftgauge.verdicts.learning import reference_levels
from driftgauge.wording import counted

_END_OF_HISTORY = datetime(9100, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Backtest:
    """The start and the status of each window, and the alerts that fired, all oldest first."""

    starts: Sequence[datetime]
    statuses: Sequence[str]
    alerts: Sequence[AlertWithEvents]

    def __repr__(self) -> str:
        return f"<Backtest of {counted(len(self.statuses), 'window')}, with {counted(len(self.alerts), 'alert')}>"

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, as `driftgauge backtest --json` prints it."""
        alerts = [alert.model_dump(mode="json") for alert in self.alerts]
        return {"windows": len(self.statuses), "statuses": dict(Counter(self.statuses)), "alerts": alerts}


class _Boundary(BaseModel):
    reference_until: Time | None


def backtest(table: Any, reference_until: datetime | date | str | None = None, **options: Any) -> Backtest:
    """The alerts that a monitor with these options would have fired over the history in `table`.

    Rows before `reference_until` are the reference; leave it out for a rolling or seasonal `baseline`. A time with no
    offset is in `timezone`. The table is anything that `compare` takes, but a profile. Bad input raises `InputError`.
    """
    return replay(as_paths(table), validated(MonitorOptions, options), reference_until)


def replay(source: Any, options: MonitorOptions, until: datetime | date | str | None) -> Backtest:
    reference_until = validated(_Boundary, {"reference_until": until}).reference_until
    if options.timestamp is None or options.window is None:
        raise InputError("A backtest needs `timestamp` and `window`, to cut the history into windows.", field="window")
    rules_alone = options.has_rules and reference_until is None
    if (options.baseline == "reference") != (reference_until is not None) and not rules_alone:
        raise InputError("Give either `reference_until`, or a rolling or seasonal `baseline`.", field="reference_until")
    table = load(source, options)
    if isinstance(table, Profile):
        raise InputError("A backtest reads rows, not a profile. Give it the table itself.")
    times = read_timestamps(table, options.timestamp, options.timezone)
    boundary = in_zone(reference_until, options.timezone)
    cuts = [EPOCH + (int(times.max(initial=0)) + 1) * INSTANT, *filter(None, [boundary])]
    reference, layout = None, options.layout(known_segments=())
    if boundary:
        rows, table = _split(table, times < epoch_micros(boundary))
        profile = reference_profile(rows, options).shrink(coarse_windows=True)
        baseline = Baseline(
            profile.without_windows(), History.of(learn(profile, options)), levels=reference_levels(profile, options)
        )
        reference = FixedReference(1, lambda: baseline, dict(sorted(profile.volumes.items())), 1)
        layout = options.layout(profile.layout.types, known_segments=profile.segments)
    profiles = build_window_profiles(table, layout, NO_LIMITS, latest=_END_OF_HISTORY)
    length, zone = parse_length(options.window), options.timezone
    run = (
        Due(*length.window_at(start, zone), profile.rows, options, reference, cache(profile.shrink))
        for start, profile in profiles.items()
    )
    starts, statuses, courses = [], [], []
    for decision in decide(run, State(layout.types, cuts)):
        assert decision.report is not None
        starts.append(decision.due.start)
        statuses.append(decision.report.status)
        courses.append(decision.courses)
    fired = [story for story in stories_in(courses) if story[-1].fired_at]
    incidents = {story[0].incident_start: number for number, story in reversed(list(enumerate(fired, 1)))}
    alerts = [_as_alert(number, incidents[story[0].incident_start], story) for number, story in enumerate(fired, 1)]
    return Backtest(starts, statuses, alerts)


def _as_alert(number: int, incident: int, story: list[Course]) -> AlertWithEvents:
    """What only a stored alert has, such as its checks' ids, is null."""
    events = [
        dict.fromkeys(AlertEvent.model_fields)
        | {name: getattr(course, name) for name in ("state", "severity", "message")}
        | {"at": course.last_window, "window_start": course.last_window, "reason": reason}
        for before, course in zip([None, *story], story, strict=False)
        if (reason := event_between(before, course))
    ]
    course = story[-1]
    fields = {name: getattr(course, name, getattr(course.key, name, None)) for name in AlertWithEvents.model_fields}
    own = {"id": number, "incident": incident, "monitor": "backtest", "segment": dict(course.key.segment) or None}
    own["events"] = events
    return AlertWithEvents.model_validate(fields | own)


def _split(table: Table, before: np.ndarray) -> tuple[Table, Table]:
    if before.all() or not before.any():
        raise InputError("`reference_until` must have rows on both sides of it. Choose a time within the table.")
    return table.filtered(before), table.filtered(~before)
