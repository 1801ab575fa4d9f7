"""Alert history."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from driftgauge.api import replies
from driftgauge.api.problems import described
from driftgauge.api.service import RowId, Served
from driftgauge.monitoring import history
from driftgauge.monitoring.alert_rules import State
from driftgauge.monitoring.alerts import Kind
from driftgauge.monitoring.monitors import NAME_PATTERN
from driftgauge.monitoring.paging import Paging
from driftgauge.options import ColumnName

router = APIRouter(prefix="/alerts", tags=["Alerts"])


class AlertFilters(Paging):
    monitor: str | None = Field(None, pattern=NAME_PATTERN)
    column: ColumnName | None = None
    state: State | None = None
    kind: Kind | None = None


@router.get("")
def list_alerts(service: Served, filters: Annotated[AlertFilters, Query()]) -> replies.Items[replies.Alert]:
    """Alerts, by when they started."""
    page = history.list_alerts(service.database, filters, filters.monitor, filters.column, filters.state, filters.kind)
    return replies.listed(page, replies.Alert.of)


@router.get("/{id}", responses=described(404))
def get_alert(service: Served, id: RowId) -> replies.AlertWithEvents:
    """One alert, with every transition that it has made."""
    return replies.AlertWithEvents.of(history.get_alert(service.database, id))
