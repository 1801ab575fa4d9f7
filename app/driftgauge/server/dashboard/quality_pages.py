"""A model's quality over time."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import APIRouter, Request, Response

from driftgauge.monitoring.paging import Paging
from driftgauge.monitoring.queries import lists, timelines
from driftgauge.report import MetricReport, QualityReport
from driftgauge.server.dashboard.alert_pages import active_silences
from driftgauge.server.dashboard.monitor_view import Asked, neighbours, view_of
from driftgauge.server.dashboard.pages import PageRoute, asked, page
from driftgauge.server.dashboard.sign_in_guard import Viewer
from driftgauge.server.dashboard.time_charts import steps
from driftgauge.server.service import MonitorName, Served
from driftgauge.wording import SegmentLabels

router = APIRouter(route_class=PageRoute)

_SERIES = {
    "Measured": "measured", "Estimated": "estimated", "Low": "low", "High": "high",
    "Reference": "reference", "Limit": "limit",
}  # fmt: skip


@router.get("/monitors/{name}/quality")
def quality(request: Request, service: Served, viewer: Viewer, name: MonitorName) -> Response:
    database = service.database
    view = view_of(database, name, asked(request, Asked))
    history: dict[int, QualityReport | None] = {}
    if view.check and view.options.model:
        drifted = {check.id for check in view.checks if check.status == "drifted"}
        reports = timelines.report_samples(database, view.monitor, view.checks, view.check.id, drifted)
        history = {check_id: _quality_in(stored, view.segment) for check_id, stored in reports}
    metrics = [one for found in history.values() if found for one in found.metrics]
    names = list(dict.fromkeys(one.metric for one in metrics))
    worse = (one.metric for one in metrics if one.status == "drifted")
    metric = view.asked.metric if view.asked.metric in names else next(worse, next(iter(names), None))
    return page(
        request,
        "quality_page.html",
        view.status,
        view=view,
        quality=view.check and _quality_in(view.check.report, view.segment),
        choices=names,
        metric=metric,
        metric_chart=metric and _metric_chart(view.checks, history, metric),
        labelled_chart=metric and _labelled_chart(view.checks, history),
        sampled=len(history),
        firing=lists.list_alerts(database, Paging(limit=5), name, state="firing", kind="quality").items,
        silences=active_silences(service, viewer, name),
        neighbours=neighbours(database, view),
    )


def _quality_in(stored: dict[str, Any], segment: SegmentLabels | None) -> QualityReport | None:
    found = timelines.stored_part(stored, segment).get("quality")
    return QualityReport.model_validate(found) if found else None


def _metric_chart(checks: Sequence[Any], history: Mapping[int, QualityReport | None], metric: str) -> dict[str, Any]:
    def point(found: MetricReport) -> list[float | None]:
        judged = found.estimated if found.measured is None else found.measured
        return [*(getattr(found, field) for field in _SERIES.values()), judged if found.status == "drifted" else None]

    values = {
        check_id: next((point(one) for one in found.metrics if one.metric == metric), None) if found else None
        for check_id, found in history.items()
    }
    return {"kind": "quality", "names": [*_SERIES, "Worse"], "data": steps(checks, values, len(_SERIES) + 1)}


def _labelled_chart(checks: Sequence[Any], history: Mapping[int, QualityReport | None]) -> dict[str, Any]:
    values = {check_id: [100 * found.labelled] if found else None for check_id, found in history.items()}
    return {"kind": "shares", "names": ["Labelled"], "data": steps(checks, values, 1)}
