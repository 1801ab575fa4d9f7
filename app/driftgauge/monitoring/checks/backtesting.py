"""Running the service's own checks and alert rules over history, with no server and no database."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from driftgauge.comparing.profiling import load, reference_profile
from driftgauge.errors import InputError
from driftgauge.monitoring.alerts.alert_rules import AlertKey, Move
from driftgauge.monitoring.checks.baselines import Baseline
from driftgauge.monitoring.checks.deciding import Due, State, decide
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.profiles import Profile, build_window_profiles
from driftgauge.replies import AlertWithEvents
from driftgauge.tables import NO_LIMITS, Table, read_timestamps
from driftgauge.timing import EPOCH, INSTANT, in_zone, parse_length
from driftgauge.verdicts import History, learn
from driftgauge.verdicts.learning import full_windows

_END_OF_HISTORY = datetime(9100, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Backtest:
    """The status of each window and the alerts that fired, both oldest first."""

    statuses: Sequence[str]
    alerts: Sequence[AlertWithEvents]


def backtest(source: Any, options: MonitorOptions, reference_until: datetime | None) -> Backtest:
    """Rows before `reference_until` are the reference, and the rest are samples."""
    if options.timestamp is None or options.window is None:
        raise InputError("A backtest needs `timestamp` and `window`, to cut the history into windows.", field="window")
    if (options.baseline == "reference") != (reference_until is not None):
        raise InputError("Give either --reference-until, or a rolling or seasonal --baseline.", field="reference_until")
    table = load(source, options)
    if isinstance(table, Profile):
        raise InputError("A backtest reads rows, not a profile. Give it the table itself.")
    times = read_timestamps(table, options.timestamp, options.timezone)
    boundary = in_zone(reference_until, options.timezone)
    state = State(None, {}, [EPOCH + (int(times.max(initial=0)) + 1) * INSTANT, *filter(None, [boundary])])
    if boundary:
        rows, table = _split(table, times < (boundary - EPOCH) // INSTANT)
        reference = reference_profile(rows, options).shrink(coarse_windows=True)
        sizes = [summary.rows for summary in full_windows(reference.windows(), options.min_rows).values()]
        state.reference = Baseline(reference.without_windows(), History.of(learn(reference, options)), sizes, 1)
        state.types = reference.layout.types
    profiles = build_window_profiles(table, options.layout(state.types), NO_LIMITS, latest=_END_OF_HISTORY)
    length, zone = parse_length(options.window), options.timezone
    run = (Due(*length.window_at(start, zone), profile.shrink()) for start, profile in profiles.items())
    statuses, stories = [], dict[tuple[AlertKey, datetime], list[Move]]()
    for decision in decide(run, state, options):
        statuses.append(decision.report.status)
        for move in decision.moves:
            stories.setdefault((move.course.key, move.course.started_at), []).append(move)
    fired = [moves for moves in stories.values() if moves[-1].course.fired_at]
    return Backtest(statuses, [_as_alert(number, moves) for number, moves in enumerate(fired, 1)])


def _as_alert(number: int, moves: list[Move]) -> AlertWithEvents:
    events = [
        {"at": course.last_window, "window_start": course.last_window, "state": course.standing.state, "reason": reason}
        | {"severity": course.severity, "message": course.message, "check_id": None}
        for course, reason in moves
        if reason
    ]
    course, reason = moves[-1]
    key, state = course.key, course.standing.state
    return AlertWithEvents.model_validate(
        dict.fromkeys(AlertWithEvents.model_fields)
        | {name: getattr(course, name) for name in ("severity", "message", "started_at", "fired_at")}
        | {"id": number, "monitor": "backtest", "kind": key.kind, "state": state, "events": events}
        | {"column": key.subject, "segment": dict(key.segment) or None}
        | ({"resolved_at": course.last_window, "resolution": reason} if state == "resolved" else {})
    )


def _split(table: Table, before: np.ndarray) -> tuple[Table, Table]:
    if before.all() or not before.any():
        raise InputError("--reference-until must have rows on both sides of it. Choose a time within the file.")
    return table.filtered(before), table.filtered(~before)
