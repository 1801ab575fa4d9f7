"""A report as a stored check, with its scores."""

from datetime import datetime
from functools import cached_property
from typing import Any

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from driftgauge.options import Options
from driftgauge.report import Report
from driftgauge.signals.readings import segment_key
from driftgauge.store.schema import Check, Score, Series, Window
from driftgauge.wording import SegmentLabels


def check_fields(report: Report, options: Options, now: datetime) -> dict[str, Any]:
    stored = options.model_dump(mode="json")
    return {"created_at": now, "status": report.status, "options": stored, "report": report.to_dict()}


class CheckWriter:
    """Stores one monitor's checks, in a transaction that holds its lock."""

    def __init__(self, session: Session, monitor_id: int) -> None:
        self._session, self._monitor_id = session, monitor_id

    def write(self, window: Window, fields: dict[str, Any], report: Report) -> None:
        """A window has one check. Scoring it again rewrites that check, under the same id."""
        session = self._session
        check = session.scalar(select(Check).where(Check.window_id == window.id))
        if check is None:
            check = Check(
                monitor_id=window.monitor_id, window_id=window.id, window_start=window.start, window_end=window.end
            )
            session.add(check)
        else:
            session.execute(delete(Score).where(Score.check_id == check.id))
        for name, value in fields.items():
            setattr(check, name, value)
        session.flush()
        scores = []
        for segment, columns in [(None, report.columns), *((one.segment, one.columns) for one in report.segments)]:
            key = segment_key(segment)
            # Lists are newest first, and this gives them the table's order.
            for column in reversed(columns):
                ids = {"check_id": check.id, "series_id": self._series_id(column.column, segment, key)}
                scores.append(
                    ids | {name: getattr(column, name) for name in ("method", "score", "threshold", "status")}
                )
        if scores:
            session.execute(insert(Score).execution_options(render_nulls=True), scores)

    def _series_id(self, column: str, segment: SegmentLabels | None, key: str) -> int:
        if (key, column) not in self._series:
            new = insert(Series).values(monitor_id=self._monitor_id, column=column, segment_key=key, segment=segment)
            self._series[key, column] = self._session.scalars(new.returning(Series.id)).one()
        return self._series[key, column]

    @cached_property
    def _series(self) -> dict[tuple[str, str], int]:
        query = select(Series.segment_key, Series.column, Series.id).where(Series.monitor_id == self._monitor_id)
        return {(key, column): series_id for key, column, series_id in self._session.execute(query)}


def drop_unused_series(session: Session, monitor_id: int) -> None:
    checks = select(Check.id).where(Check.monitor_id == monitor_id).correlate(None)
    scored = select(Score.check_id).where(Score.check_id.in_(checks), Score.series_id == Series.id).exists()
    session.execute(delete(Series).where(Series.monitor_id == monitor_id, ~scored))
