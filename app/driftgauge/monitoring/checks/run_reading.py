"""Reading a run's windows, all together, as the dues that deciding is given."""

import json
from collections.abc import Iterator
from datetime import datetime
from functools import cache, lru_cache, partial
from typing import Any

from sqlalchemy import select

from driftgauge.monitoring.alerts.alert_rules import courses_from_json
from driftgauge.monitoring.checks import passes
from driftgauge.monitoring.checks.committing import Run
from driftgauge.monitoring.checks.past.trails import trail_from_json
from driftgauge.monitoring.checks.recalling import stored_profile
from driftgauge.monitoring.checks.state import Due, FixedReference, ReadProfile, Record
from driftgauge.monitoring.checks.stored_references import reference_for
from driftgauge.monitoring.ingest import early_labels, ledgers, windows
from driftgauge.monitoring.lookup import is_only_a_baseline, options_of
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.report import Report
from driftgauge.store import Database
from driftgauge.store.schema import Check, Monitor, Window

_MOST_HELD_REFERENCES = 4
# What an earlier check of a window left, if it had one.
_LEFT = (
    select(Window.id, Window.courses, Window.trail, Window.shortfalls, Window.profile.is_not(None).label("has_profile"))
    .add_columns(Check.report, Check.readings, Check.options, Check.reference_version)
    .outerjoin_from(Window, Check)
)


class RunReader:
    """For one revision of a monitor. Its runs share their references, so that each is read and prepared once."""

    def __init__(self, database: Database, monitor: Monitor) -> None:
        self._database, self._monitor = database, monitor
        self.options = options_of(monitor)
        self._today = json.dumps(self.options.model_dump(mode="json"))
        self._options = {self._today: self.options}
        self._reference = lru_cache(_MOST_HELD_REFERENCES)(partial(_reference, database, monitor, self._options))

    def dues(self, run: Run, now: datetime) -> Iterator[Due]:
        """A window whose rows have changed gets today's options. The others keep those that they were checked with."""
        database, monitor, chosen = self._database, run.monitor, run.windows.values()
        with database.read() as session:
            found = session.execute(_LEFT.where(Window.id.in_([window.id for window in chosen])))
            left = {row.id: row for row in found}
        chosen_due = [window for window in chosen if run.is_due(window)]
        checked = {window_id for window_id, row in left.items() if row.report}
        relabelled = {window.id for window in chosen_due if _has_only_new_labels(window)} & checked
        folds = windows.read_folds(database, monitor, [one.id for one in chosen_due if one.id not in relabelled])
        run.folds = {fold.window.start: fold for fold in folds}
        ids = {fold.window.id: fold.entries.ids for fold in run.folds.values() if fold.entries}
        early_labels.claim(database, monitor.id, ids)
        labels = ledgers.labels_of(database, [fold.window.id for fold in folds if ledgers.takes_labels(fold.profile)])
        for window in chosen:
            own = left.get(window.id), labels.get(window.id)
            yield self._due(run, window, *own, now, only_labels=window.id in relabelled)

    def _due(
        self, run: Run, window: Window, left: Any, labels: bytes | None, now: datetime, *, only_labels: bool
    ) -> Due:
        assert window.end is not None
        database, monitor, fold = self._database, run.monitor, run.folds.get(window.start)
        check = left if left and left.report and not fold else None
        stored_options = json.dumps(check.options) if check else self._today
        if stored_options not in self._options:
            self._options[stored_options] = MonitorOptions.model_validate(left.options)
        options, reference, version = self._options[stored_options], None, window.reference_version
        rules_alone = options.has_rules and not monitor.reference_version
        if options.baseline == "reference" and (fold or check) and not rules_alone:
            reference = self._reference(version or monitor.reference_version, stored_options)
        # If the version that it had has been deleted, another stands in. That says nothing about its alerts.
        used = check.reference_version if check else reference and reference.version
        earlier = Report.model_validate(check.report) if check else None
        read: ReadProfile | None = None
        if fold:
            read = cache(partial(ledgers.labelled, fold.profile, labels))
        elif check and check.has_profile:
            read = cache(partial(stored_profile, database, window.id))
        return Due(
            window.start,
            window.end,
            fold.profile.rows if fold else earlier.rows.current if earlier else window.rows,
            options,
            None if check and reference and reference.version != used else reference,
            read,
            passes.has_ended(window, monitor, now),
            earlier,
            check and check.readings,
            courses_from_json(left and left.courses),
            bool(fold or check) and (version is None or used in (None, version)),
            trail_from_json(left and left.trail),
            record=Record(version, window.odd_size, left and left.shortfalls),
            only_a_baseline=bool(check) and is_only_a_baseline(window, monitor),
            predictions=partial(ledgers.read_predictions, database, monitor.id) if only_labels else None,
            missed_since=partial(self._missed, window.start),
        )

    def _missed(self, until: datetime, since: datetime) -> list[Due]:
        empty = select(Window.start, Window.end, Window.courses).filter_by(monitor_id=self._monitor.id, rows=0)
        with self._database.read() as session:
            found = session.execute(empty.where(Window.start >= since, Window.start < until).order_by(Window.start))
            return [
                Due(start, end, 0, self.options, None, None, recorded=courses_from_json(courses), observed=False)
                for start, end, courses in found
                if end
            ]


def _reference(
    database: Database, monitor: Monitor, known: dict[str, MonitorOptions], version: int | None, stored_options: str
) -> FixedReference:
    return reference_for(database, monitor, version, known[stored_options])


def _has_only_new_labels(window: Window) -> bool:
    return bool(window.label_arrivals) and window.closed and not window.unscored
