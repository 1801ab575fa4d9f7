"""Stored reports, and the form that compares two files."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from driftgauge.errors import DriftgaugeError
from driftgauge.estimators import ESTIMATORS
from driftgauge.monitoring.checks import comparisons
from driftgauge.monitoring.paging import Paging
from driftgauge.monitoring.queries import evidence, lists, timelines
from driftgauge.options import Options, validated
from driftgauge.rendering.html import report_html
from driftgauge.report import Report, worst_first
from driftgauge.server.bodies import Form
from driftgauge.server.dashboard.pages import PageRoute, asked, page, redirect
from driftgauge.server.dashboard.search import Search
from driftgauge.server.dashboard.sign_in_guard import Viewer
from driftgauge.server.dashboard.uploads import filled_in, take_file
from driftgauge.server.filters import segment_from
from driftgauge.server.problems import status_of
from driftgauge.server.service import RowId, Served, Service
from driftgauge.verdicts import changed_pair

router = APIRouter(route_class=PageRoute)

_COLUMNS_A_PAGE = 50
_COMPARISONS_A_PAGE = 10


@router.get("/checks/{id}")
def show_check(request: Request, service: Served, viewer: Viewer, id: RowId) -> Response:
    check, search = lists.get_check(service.database, id, viewer), asked(request, Search)
    report, segment = Report.model_validate(check.report), segment_from(request.query_params.get("segment") or None)
    columns = worst_first(timelines.columns_in(report, segment))
    moved = segment is None and changed_pair.moved_together(report)
    return page(
        request,
        "check.html",
        check=check,
        report=report,
        segment=segment,
        search=search,
        listing=search.listing(columns, lambda column: column.column, _COLUMNS_A_PAGE),
        moved=moved,
        pair=evidence.pair_of(service.database, check, report) if moved else None,
    )


@router.get("/checks/{id}/report.html")
def download_check(service: Served, viewer: Viewer, id: RowId) -> Response:
    report = Report.model_validate(lists.get_check(service.database, id, viewer).report)
    return HTMLResponse(report_html(report), headers={"Content-Disposition": f'attachment; filename="check-{id}.html"'})


@router.get("/compare")
def list_comparisons(request: Request, service: Served) -> Response:
    return _compare_page(request, service, 200, given={}, error=None)


@router.post("/compare")
def compare(request: Request, service: Served, form: Form) -> Response:
    fields = filled_in(form)
    try:
        reference, current = take_file(fields, "reference"), take_file(fields, "current")
        options = validated(Options, fields)
        check = comparisons.compare_and_store(
            service.database, reference, current, options, service.clock(), service.settings
        )
    except DriftgaugeError as error:
        return _compare_page(request, service, status_of(error), given=fields, error=str(error))
    return redirect(request, f"/checks/{check.id}")


def _compare_page(request: Request, service: Service, status: int, **values: Any) -> Response:
    paging = Paging(limit=_COMPARISONS_A_PAGE, cursor=request.query_params.get("cursor"))
    earlier = lists.list_comparisons(service.database, paging)
    return page(request, "compare.html", status, earlier=earlier, methods=ESTIMATORS, **values)
