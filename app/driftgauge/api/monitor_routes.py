"""Monitors and their references."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from driftgauge.api import replies
from driftgauge.api.bodies import Body, json_body, parsed
from driftgauge.api.guard import Caller
from driftgauge.api.problems import described
from driftgauge.api.service import MonitorName, RowId, Served
from driftgauge.monitoring import history, monitors, references
from driftgauge.monitoring.options import MonitorOptions
from driftgauge.monitoring.paging import Paging, Span

router = APIRouter(prefix="/monitors", tags=["Monitors"], responses=described(404))


@router.get("")
def list_monitors(
    service: Served, caller: Caller, paging: Annotated[Paging, Query()]
) -> replies.Items[replies.Monitor]:
    """The monitors that the key covers, by when they were made."""
    return replies.listed(history.list_monitors(service.database, paging, caller), replies.Monitor.of)


@router.put(
    "/{name}",
    responses={201: {"model": replies.Monitor, "description": "The monitor is new."}, **described(409)},
    openapi_extra=json_body(
        MonitorOptions,
        daily={"timestamp": "time_hour", "window": "1d", "timezone": "America/New_York"},
        rolling={"window": "1h", "baseline": {"type": "rolling", "count": 24}, "columns": {"note": {"ignore": True}}},
    ),
)
def put_monitor(service: Served, name: MonitorName, body: Body, response: Response) -> replies.Monitor:
    """Make a monitor, or replace its options. They apply from now on."""
    options = parsed(MonitorOptions, body, service.settings)
    monitor, created = monitors.put_monitor(service.database, name, options, service.clock())
    response.status_code = 201 if created else 200
    return replies.Monitor.of(monitor)


@router.get("/{name}")
def get_monitor(service: Served, name: MonitorName) -> replies.Monitor:
    """A monitor's options, its column types, and how much it has received."""
    return replies.Monitor.of(monitors.get_monitor(service.database, name))


@router.delete("/{name}", status_code=204)
def delete_monitor(service: Served, name: MonitorName) -> None:
    """Erase a monitor with its references, samples, checks, alerts and unsent messages."""
    monitors.delete_monitor(service.database, name, service.clock())


@router.get("/{name}/reference")
def get_reference(service: Served, name: MonitorName) -> replies.Reference:
    """The current reference version."""
    return replies.Reference.of(references.get_reference(service.database, name))


@router.get("/{name}/references")
def list_references(
    service: Served, name: MonitorName, paging: Annotated[Paging, Query()]
) -> replies.Items[replies.Reference]:
    """Every reference version that is kept."""
    return replies.listed(history.list_references(service.database, name, paging), replies.Reference.of)


@router.post(
    "/{name}/references",
    status_code=201,
    responses=described(409),
    openapi_extra=json_body(Span, fortnight={"since": "2013-03-01", "until": "2013-03-15"}),
)
def accept_windows_as_reference(service: Served, name: MonitorName, body: Body) -> replies.Reference:
    """Make the stored windows that start in a range the new reference version."""
    span = parsed(Span, body, service.settings)
    return replies.Reference.of(references.accept_windows(service.database, name, span, service.clock()))


@router.delete("/{name}/references/{version}", status_code=204, responses=described(409))
def delete_reference(service: Served, name: MonitorName, version: RowId) -> None:
    """Erase an old reference version. Late rows for its windows are then scored against the current one."""
    references.delete_reference(service.database, name, version, service.clock())
