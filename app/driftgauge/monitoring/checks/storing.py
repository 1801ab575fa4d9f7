"""Reports as stored checks, with their scores."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import delete, insert, select, update
from sqlalchemy.orm import Session

from driftgauge.monitoring.checks.deciding import Decision
from driftgauge.options import Options
from driftgauge.report import Report
from driftgauge.signals.readings import segment_key
from driftgauge.store.schema import Check, Score, Series
from driftgauge.wording import SegmentLabels

# A segment's key and a column's name.
_SeriesKey = tuple[str, str]


class NewCheck(NamedTuple):
    """The fields of a check and of its scores, made before any lock is taken. `segments` are by their keys."""

    fields: dict[str, Any]
    scores: dict[_SeriesKey, dict[str, Any]]
    segments: dict[str, SegmentLabels | None]


def check_fields(report: Report, options: Options, now: datetime) -> dict[str, Any]:
    stored = options.model_dump(mode="json")
    return {"created_at": now, "status": report.status, "options": stored, "report": report.to_dict()}


def new_checks(decisions: Iterable[Decision], now: datetime) -> dict[datetime, NewCheck]:
    """By their windows' starts, the checks that differ from what is stored."""
    return {
        one.due.start: _new_check(one, one.report, now)
        for one in decisions
        if one.report and (one.report != one.due.earlier or one.readings != one.due.readings)
    }


def store_checks(session: Session, monitor_id: int, by_window: Mapping[int, NewCheck]) -> None:
    """A window has one check. Scoring it again rewrites that check, under the same id."""
    if not by_window:
        return
    ids = dict(session.execute(select(Check.window_id, Check.id).where(Check.window_id.in_(by_window))).all())
    if ids:
        session.execute(delete(Score).where(Score.check_id.in_(ids.values())))
        session.execute(update(Check), [one.fields | {"id": ids[of]} for of, one in by_window.items() if of in ids])
    owner = {"monitor_id": monitor_id}
    if new := [one.fields | owner | {"window_id": of} for of, one in by_window.items() if of not in ids]:
        ids.update(session.connection().execute(insert(Check).returning(Check.window_id, Check.id), new).all())
    series = _series_ids(session, monitor_id, by_window.values())
    scores = [
        {"check_id": ids[window_id], "series_id": series[key], **score}
        for window_id, check in by_window.items()
        for key, score in check.scores.items()
    ]
    if scores:
        session.connection().execute(insert(Score), scores)


def _new_check(decision: Decision, report: Report, now: datetime) -> NewCheck:
    due = decision.due
    fields = {"window_start": due.start, "window_end": due.end, "closed": due.closed, "reference_version": due.version}
    check = NewCheck(check_fields(report, due.options, now) | fields | {"readings": decision.readings}, {}, {})
    for segment, columns in [(None, report.columns), *((one.segment, one.columns) for one in report.segments)]:
        check.segments[key := segment_key(segment)] = segment
        # Lists are newest first, and this gives them the table's order.
        for one in reversed(columns):
            score = {"method": one.method, "score": one.score, "threshold": one.threshold, "status": one.status}
            check.scores[key, one.column] = score
    return check


def _series_ids(session: Session, monitor_id: int, checks: Iterable[NewCheck]) -> dict[_SeriesKey, int]:
    """Of all the monitor's series, after adding those that these checks are the first to have."""
    named = Series.segment_key, Series.column, Series.id
    ids = {(key, name): of for key, name, of in session.execute(select(*named).where(Series.monitor_id == monitor_id))}
    missing = {(key, name): one.segments[key] for one in checks for key, name in one.scores if (key, name) not in ids}
    new = [
        {"monitor_id": monitor_id, "segment_key": key, "column": name, "segment": segment}
        for (key, name), segment in missing.items()
    ]
    added = session.connection().execute(insert(Series).returning(*named), new) if new else ()
    return ids | {(key, name): of for key, name, of in added}


def drop_unused_series(session: Session, monitor_id: int) -> None:
    checks = select(Check.id).where(Check.monitor_id == monitor_id).correlate(None)
    scored = select(Score.check_id).where(Score.check_id.in_(checks), Score.series_id == Series.id).exists()
    session.execute(delete(Series).where(Series.monitor_id == monitor_id, ~scored))
