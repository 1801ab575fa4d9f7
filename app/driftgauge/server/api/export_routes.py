"""The CSV exports."""

from typing import Annotated

from fastapi import APIRouter, Query

from driftgauge.server.api.key_guard import Caller
from driftgauge.server.exports import CsvResponse, alerts_csv, scores_csv
from driftgauge.server.filters import AlertSelection, ScoreSelection
from driftgauge.server.problems import described
from driftgauge.server.service import MonitorName, Served

router = APIRouter(prefix="/exports", tags=["Exports"])


@router.get("/monitors/{name}/scores.csv", response_class=CsvResponse, responses=described(404))
def export_scores(service: Served, name: MonitorName, filters: Annotated[ScoreSelection, Query()]) -> CsvResponse:
    """Every score in the range, newest first. No cell can run as a formula."""
    return scores_csv(service.database, name, filters)


@router.get("/alerts.csv", response_class=CsvResponse)
def export_alerts(service: Served, caller: Caller, filters: Annotated[AlertSelection, Query()]) -> CsvResponse:
    """Every alert that started in the range, newest first. No cell can run as a formula."""
    return alerts_csv(service.database, caller, filters)
