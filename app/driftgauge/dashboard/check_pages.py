"""Stored reports, and the form that compares two files."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from driftgauge.api.bodies import Form
from driftgauge.api.filters import segment_from
from driftgauge.api.problems import status_of
from driftgauge.api.service import RowId, Served, Service
from driftgauge.dashboard.guard import Viewer
from driftgauge.dashboard.listing import Search
from driftgauge.dashboard.pages import PageRoute, asked, page, redirect
from driftgauge.dashboard.uploads import filled_in, take_file
from driftgauge.errors import DriftgaugeError
from driftgauge.estimators import ESTIMATORS
from driftgauge.monitoring import checks, evidence, history, timelines
from driftgauge.monitoring.paging import Paging
from driftgauge.options import Options, validated
from driftgauge.verdicts.report import Report, worst_first

router = APIRouter(route_class=PageRoute)

_COLUMNS_A_PAGE = 50
_COMPARISONS_A_PAGE = 10


@router.get("/checks/{id}")
def show_check(request: Request, service: Served, viewer: Viewer, id: RowId) -> Response:
    check, search = history.get_check(service.database, id, viewer), asked(request, Search)
    report, segment = Report.model_validate(check.report), segment_from(request.query_params.get("segment") or None)
    columns = worst_first(timelines.columns_in(report, segment))
    moved = segment is None and evidence.moved_together(report)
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
    report = Report.model_validate(history.get_check(service.database, id, viewer).report)
    return HTMLResponse(report.to_html(), headers={"Content-Disposition": f'attachment; filename="check-{id}.html"'})


@router.get("/compare")
def list_comparisons(request: Request, service: Served) -> Response:
    return _compare_page(request, service, 200, given={}, error=None)


@router.post("/compare")
def compare(request: Request, service: Served, form: Form) -> Response:
    fields = filled_in(form)
    try:
        reference, current = take_file(fields, "reference"), take_file(fields, "current")
        options = validated(Options, fields)
        check = checks.compare_and_store(
            service.database, reference, current, options, service.clock(), service.settings
        )
    except DriftgaugeError as error:
        return _compare_page(request, service, status_of(error), given=fields, error=str(error))
    return redirect(request, f"/checks/{check.id}")


def _compare_page(request: Request, service: Service, status: int, **values: Any) -> Response:
    paging = Paging(limit=_COMPARISONS_A_PAGE, cursor=request.query_params.get("cursor"))
    earlier = history.list_comparisons(service.database, paging)
    return page(request, "compare.html", status, earlier=earlier, methods=ESTIMATORS, **values)
