"""A model's metrics over time, read from its checks."""

from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import select

from driftgauge.errors import ConflictError
from driftgauge.monitoring import lookup
from driftgauge.monitoring.lookup import options_of
from driftgauge.monitoring.paging import Page, Paging
from driftgauge.monitoring.queries.timelines import stored_part
from driftgauge.replies import QualityScore
from driftgauge.report import QualityWindow, Report
from driftgauge.store import Database
from driftgauge.store.schema import Check
from driftgauge.verdicts.quality_verdict import MOST_CHARTED
from driftgauge.wording import SegmentLabels, quoted

# No task has more.
MOST_METRICS = 8


def list_quality(
    database: Database, name: str, paging: Paging, metric: str | None = None, segment: SegmentLabels | None = None
) -> Page[QualityScore]:
    """An item for each window and metric. A page holds whole windows."""
    windows = paging.limit if metric else max(1, paging.limit // MOST_METRICS)
    with database.read() as session:
        monitor = lookup.find(session, name)
        options = options_of(monitor)
        if options.model is None:
            raise ConflictError(
                f"Monitor {quoted(name)} has no `model`. Set that option, and send its reference again."
            )
        query: Any = select(Check.id, Check.window_start, Check.window_end, Check.report).where(
            Check.monitor_id == monitor.id
        )
        page: Page[Any] = paging.model_copy(update={"limit": windows}).read(
            session, query, Check.window_start, options.timezone, Check.id
        )
    scores = (score for check in page.items for score in _scores_in(check, segment))
    return Page([score for score in scores if metric in (None, score.metric)], page.next)


def with_history(database: Database, check: Check, report: Report) -> Report:
    """The report of a monitor's check, with its model's figures in the windows up to that one."""
    if not (report.quality and check.monitor):
        return report
    earlier = select(Check.window_start, Check.report).where(
        Check.monitor_id == check.monitor_id, Check.window_start <= check.window_start
    )
    zone = ZoneInfo(options_of(check.monitor).timezone)
    with database.read() as session:
        windows = [
            QualityWindow(start=start.astimezone(zone), labelled=quality["labelled"], metrics=quality["metrics"])
            for start, stored in session.execute(earlier.order_by(Check.window_start.desc()).limit(MOST_CHARTED))
            if start and (quality := stored.get("quality"))
        ]
    return report.model_copy(update={"quality": report.quality.model_copy(update={"windows": windows[::-1]})})


def _scores_in(check: Any, segment: SegmentLabels | None) -> list[QualityScore]:
    quality = stored_part(check.report, segment).get("quality") or {}
    window = {"window_start": check.window_start, "window_end": check.window_end, "check_id": check.id}
    return [
        QualityScore(
            **metric, **window, segment=segment, labelled=quality["labelled"], approximate=quality["approximate"]
        )
        for metric in quality.get("metrics", ())
    ]
