"""One column of a monitor, and its own options."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from driftgauge.errors import NotFoundError
from driftgauge.monitoring import lookup
from driftgauge.monitoring.access.permissions import Access
from driftgauge.monitoring.checks.unwatched import unwatched
from driftgauge.monitoring.paging import Paging, Span
from driftgauge.monitoring.queries import evidence, holdings, lists, timelines
from driftgauge.profiles import NumericSummary
from driftgauge.rendering.shapes import Shape
from driftgauge.report import ColumnReport, Report
from driftgauge.server.dashboard import time_charts as drawn
from driftgauge.server.dashboard.alert_pages import active_silences
from driftgauge.server.dashboard.changing import Change
from driftgauge.server.dashboard.forms import Fields
from driftgauge.server.dashboard.monitor_view import Asked, neighbours, view_of
from driftgauge.server.dashboard.pages import PageRoute, asked, page, redirect
from driftgauge.server.dashboard.sign_in_guard import Viewer
from driftgauge.server.service import MonitorName, Served, Service
from driftgauge.store import Database
from driftgauge.store.schema import Alert
from driftgauge.verdicts import changed_pair
from driftgauge.wording import quoted

router = APIRouter(route_class=PageRoute)

_ALERTS_SHOWN = 5


@router.get("/monitors/{name}/column")
def show_column(request: Request, service: Served, viewer: Viewer, name: MonitorName) -> Response:
    return _column_page(request, service, viewer, name)


@router.post("/monitors/{name}/column")
def update_column(request: Request, service: Served, viewer: Viewer, name: MonitorName, fields: Fields) -> Response:
    view = view_of(service.database, name, asked(request, Asked))
    change = Change(view.monitor, view.asked.name)
    saved = redirect(request, f"/monitors/{name}/column", name=view.asked.name, done="saved", **view.kept)
    return change.answer(request, service, viewer, fields, partial(_column_page, request, service, viewer, name), saved)


def _column_page(request: Request, service: Service, viewer: Access, name: str, **values: Any) -> Response:
    database = service.database
    view = view_of(database, name, asked(request, Asked))
    monitor, checks, wanted, segment = view.monitor, view.checks, view.asked.name, view.segment
    column = _column_in(view.report, wanted, segment) if view.report else None
    scores = timelines.scores_of(database, monitor, checks, wanted, segment) if checks else {}
    if not (column or scores or wanted in lookup.columns_of(monitor) or wanted in view.options.columns):
        raise NotFoundError(f"Monitor {quoted(name)} has no column {quoted(wanted)}. Its page lists the columns.")
    score_chart = value_chart = exact = pair = None
    if scores:
        firing = timelines.firing_periods(database, monitor, checks, wanted, segment)
        score_chart = drawn.score_chart(checks, scores, firing)
    if column and view.check and view.report:
        if scores:
            drifted = {check_id for check_id, score in scores.items() if score.status == "drifted"}
            reports = timelines.report_samples(database, monitor, checks, view.check.id, drifted)
            samples = {check_id: _stored_column(stored, wanted, segment) for check_id, stored in reports}
            value_chart = drawn.value_chart(checks, samples, column)
        if column.histogram.edges is not None and (sides := evidence.summaries_of(database, view.check, segment)):
            found = [side.of_kind(NumericSummary).get(wanted) for side in sides]
            exact = [Shape.of_summary(one) for one in found if one and one.count]
            if any(finding.kind == "dependence" for finding in column.findings):
                pair = changed_pair.changed_pair(view.report, sides, wanted)
    return page(
        request,
        "column.html",
        view.status,
        view=view,
        column=column,
        open=_open_alerts(database, name, wanted, segment),
        alerts_shown=_ALERTS_SHOWN,
        past=lists.list_alerts(database, Paging(limit=_ALERTS_SHOWN), name, wanted, "resolved").items,
        silences=active_silences(service, viewer, name),
        neighbours=neighbours(database, view),
        score_chart=score_chart,
        value_chart=value_chart,
        exact=exact if exact and len(exact) == 2 else None,
        pair=pair,
        change=Change(monitor, wanted),
        stored=holdings.stored_windows(database, monitor, Span()),
        unwatched=dict(unwatched(monitor)).get(wanted),
        **values,
    )


def _column_in(report: Report, name: str, segment: dict[str, Any] | None) -> ColumnReport | None:
    return next((one for one in timelines.columns_in(report, segment) if one.column == name), None)


def _stored_column(stored: dict[str, Any], name: str, segment: dict[str, Any] | None) -> ColumnReport | None:
    columns = timelines.stored_part(stored, segment).get("columns", ())
    return next((ColumnReport.model_validate(one) for one in columns if one["column"] == name), None)


def _open_alerts(database: Database, name: str, column: str, segment: dict[str, Any] | None) -> list[Alert]:
    """That of the chosen segment comes first."""
    pages = [lists.list_alerts(database, Paging(limit=1000), name, column, state) for state in ("firing", "pending")]
    return sorted((alert for one in pages for alert in one.items), key=lambda alert: alert.segment != segment)
