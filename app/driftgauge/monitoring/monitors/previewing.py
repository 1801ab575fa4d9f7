"""Which past alerts a change of options would have raised or spared. Nothing is stored.

The newest windows whose profiles are kept are decided twice, under today's options and under the changed ones. So only
the change can make a difference, whatever else has changed since they were checked.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from sqlalchemy import func, select

from driftgauge.monitoring import lookup
from driftgauge.monitoring.alerts.alert_rules import Course, stories_in
from driftgauge.monitoring.checks import passes
from driftgauge.monitoring.checks.deciding import decide
from driftgauge.monitoring.checks.recalling import state_before, stored_profile
from driftgauge.monitoring.checks.state import Due, FixedReference
from driftgauge.monitoring.checks.stored_references import WITH_ALL_DATA, as_fixed, baseline_of
from driftgauge.monitoring.lookup import find_reference, options_of
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.monitoring.monitors.lifecycle import refuse_unfit
from driftgauge.monitoring.monitors.patching import patched
from driftgauge.profiles import Profile
from driftgauge.report import Report
from driftgauge.store import Database
from driftgauge.store.schema import Alert, Check, Monitor, Window
from driftgauge.tables import ReadOptions

# Someone is waiting for the page, so the wider the table, the fewer windows are decided.
_MOST_SCORES, _FEWEST_WINDOWS, _MOST_WINDOWS = 6000, 5, 400
# No stored window would be judged in another way for a change in these.
_NOT_JUDGING = {"channels", "schedule", "delay", "stale_after", "retention", "source", *ReadOptions.model_fields}


@dataclass(frozen=True)
class Preview:
    """`windows` are the starts of those decided. Each alert is as it ended.

    `erased` are the newly ignored columns. `spared_earlier` counts the alerts from before those windows whose columns
    would raise none. Of the `untried` columns, the stored profiles lack what the change needs.
    """

    today: MonitorOptions
    changed: MonitorOptions
    bears_on_alerts: bool
    erased: Sequence[str]
    spared_earlier: int
    windows: Sequence[datetime] = ()
    raised: Sequence[Course] = ()
    spared: Sequence[Course] = ()
    kept: int = 0
    untried: Sequence[str] = ()


class _Replay(NamedTuple):
    """The alerts that fired, and the columns that were skipped, or had a rule that was not checked, in any window."""

    alerts: list[Course]
    skipped: set[str]
    unchecked_rules: set[str]


def preview(database: Database, name: str, patch: dict[str, Any]) -> Preview:
    """Refuses what `update_monitor` would."""
    with database.read() as session:
        monitor = lookup.find(session, name)
        today, changed = options_of(monitor), patched(monitor.options, patch)
        refuse_unfit(session, monitor, changed)
        columns = lookup.columns_of(monitor)
        stored = select(Window).where(lookup.rescorable(monitor))
        most = min(_MOST_WINDOWS, max(_FEWEST_WINDOWS, _MOST_SCORES // lookup.width_of(monitor)))
        windows = session.scalars(stored.where(Window.rows > 0).order_by(Window.start.desc()).limit(most)).all()[::-1]
        muted = [one for one in columns if today.watches(one) and not changed.watches(one)]
        fired = select(func.count()).where(
            Alert.monitor_id == monitor.id, Alert.column.in_(muted), Alert.fired_at.is_not(None)
        )
        fired = fired.where(Alert.resolution.is_distinct_from("rescored"))
        earlier = session.scalar(fired.where(Alert.message_window < windows[0].start) if windows else fired) or 0
    erased = [one for one in columns if changed.ignores(one) and not today.ignores(one)]
    found = Preview(today, changed, not patch.keys() <= _NOT_JUDGING, erased, earlier)
    if not (found.bears_on_alerts and windows):
        return found
    before, after = (_replay(database, monitor, windows, options) for options in (today, changed))
    spared = _without(before.alerts, after.alerts)
    retyped = {one for one in columns if _type_of(one, changed) != _type_of(one, today)}
    untried = (after.unchecked_rules - before.unchecked_rules) | (after.skipped & retyped)
    return replace(
        found,
        windows=[window.start for window in windows],
        raised=_without(after.alerts, before.alerts),
        spared=spared,
        kept=len(before.alerts) - len(spared),
        untried=sorted(untried.difference(erased)),
    )


def _type_of(column: str, options: MonitorOptions) -> str | None:
    own = options.columns.get(column)
    return "ignored" if options.ignores(column) else own.type if own else None


def _replay(database: Database, monitor: Monitor, run: Sequence[Window], options: MonitorOptions) -> _Replay:
    types, as_stored = options.layout(monitor.types).types, options.model_dump(mode="json")

    @cache
    def reference(version: int | None) -> FixedReference | None:
        with database.read() as session:
            found = (
                find_reference(session, monitor, one, *WITH_ALL_DATA) for one in (version, monitor.reference_version)
            )
            row = next(filter(None, found), None) if options.baseline == "reference" else None
        return as_fixed(row, cache(partial(baseline_of, row, options))) if row else None

    # Windows are read a run ahead, and the next ones look back at them.
    @lru_cache(2 * passes.longest_run(monitor))
    def profile(window: Window) -> Profile | None:
        stored = stored_profile(database, window.id)
        return stored and stored.retyped(types)

    # A check that was made with these very options need not be made again.
    checks = select(Check.window_id, Check.options).where(Check.window_id.in_([window.id for window in run]))
    with database.read() as session:
        alike = [window_id for window_id, used in session.execute(checks) if used == as_stored]
        reports = dict(session.execute(select(Check.window_id, Check.report).where(Check.window_id.in_(alike))).all())
    dues = (
        Due(
            one.start,
            one.end,
            one.rows,
            options,
            reference(one.reference_version or monitor.reference_version),
            partial(profile, one),
            earlier=Report.model_validate(reports.pop(one.id)) if one.id in reports else None,
        )
        for one in run
        if one.end
    )
    state = replace(state_before(database, monitor, run, options), types=types, courses={})
    courses, skipped, unchecked_rules = [], set[str](), set[str]()
    for decision in decide(dues, state):
        courses.append(decision.courses)
        if report := decision.report:
            skipped |= {one.column for one in report.columns if one.status == "skipped"}
            unchecked_rules |= {one.column for one in report.rules if one.column and one.status == "insufficient_data"}
    return _Replay([story[-1] for story in stories_in(courses) if story[-1].fired_at], skipped, unchecked_rules)


def _without(alerts: Sequence[Course], others: Sequence[Course]) -> list[Course]:
    """Those that none of `others` is about at the same time, newest first."""
    by_key: dict[Any, list[Course]] = {}
    for other in others:
        by_key.setdefault(other.key, []).append(other)
    return [
        one
        for one in reversed(alerts)
        if not any(
            other.started_at <= (one.message_window or one.started_at)
            and one.started_at <= (other.message_window or other.started_at)
            for other in by_key.get(one.key, ())
        )
    ]
