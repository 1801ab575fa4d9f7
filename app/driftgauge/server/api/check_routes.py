"""Checks and scores."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from driftgauge import replies
from driftgauge.monitoring.checks import checking
from driftgauge.monitoring.paging import Page, Paging, Span
from driftgauge.monitoring.queries import lists
from driftgauge.monitoring.upkeep import erasing
from driftgauge.report import Status
from driftgauge.server import presenting
from driftgauge.server.api.key_guard import Caller
from driftgauge.server.filters import ScoreSelection, segment_from
from driftgauge.server.problems import described
from driftgauge.server.service import MonitorName, RowId, Served

router = APIRouter(tags=["Checks"], responses=described(404))


class CheckFilters(Paging):
    status: Status | None = None


class Checking(Span):
    rescore: bool = Field(
        False, description="Also judge the stored windows again, under today's options and reference."
    )


class ScoreFilters(ScoreSelection, CheckFilters):
    pass


@router.post("/monitors/{name}/checks", responses=described(409))
def check_now(
    service: Served, caller: Caller, name: MonitorName, span: Annotated[Checking, Query()]
) -> replies.Items[replies.Check]:
    """Score every window with unscored rows now, the open one too.

    Returns those checks or, given a range, the check of every window that overlaps it. A pipeline can gate on that,
    even if the scheduler got there first. `rescore` rewrites history, so it needs the scope `admin`.
    """
    if span.rescore:
        caller.require("admin")
    scored = checking.check_now(service.database, name, service.clock(), span if span.rescore else None)
    return presenting.listed(Page(lists.checks_of(service.database, name, scored, span)), presenting.check)


@router.get("/monitors/{name}/checks")
def list_checks(
    service: Served, name: MonitorName, filters: Annotated[CheckFilters, Query()]
) -> replies.Items[replies.Check]:
    """A monitor's checks, by the start of their windows."""
    return presenting.listed(lists.list_checks(service.database, name, filters, filters.status), presenting.check)


@router.get("/monitors/{name}/scores")
def list_scores(
    service: Served, name: MonitorName, filters: Annotated[ScoreFilters, Query()]
) -> replies.Items[replies.Score]:
    """One item for each column and window, by the start of the window."""
    segment = segment_from(filters.segment)
    page = lists.list_scores(service.database, name, filters, filters.column, segment, filters.status)
    return presenting.listed(page, presenting.score)


@router.get("/checks")
def list_comparisons(service: Served, filters: Annotated[CheckFilters, Query()]) -> replies.Items[replies.Check]:
    """The checks that `POST /v1/compare` has stored."""
    return presenting.listed(lists.list_comparisons(service.database, filters, filters.status), presenting.check)


@router.get("/checks/{id}")
def get_check(service: Served, caller: Caller, id: RowId) -> replies.Check:
    """One stored report."""
    return presenting.check(lists.get_check(service.database, id, caller))


@router.delete("/checks/{id}", status_code=204)
def delete_check(service: Served, caller: Caller, id: RowId) -> None:
    """Erase one check, with its scores, the profile that it scored, and any values quoted from it."""
    erasing.erase_check(service.database, id, service.clock(), caller)
