"""Alerts, and what can be done about them."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from driftgauge.monitoring.access.permissions import Access
from driftgauge.monitoring.alerts import muting
from driftgauge.monitoring.alerts.muting import Acknowledgement, NewSilence
from driftgauge.monitoring.monitors import accepting, references
from driftgauge.monitoring.monitors.accepting import Acceptance
from driftgauge.monitoring.paging import Paging
from driftgauge.monitoring.queries import evidence, lists, overview
from driftgauge.options import validated
from driftgauge.server.dashboard.pages import PageRoute, asked, page, redirect
from driftgauge.server.dashboard.sign_in_guard import Fields, Viewer
from driftgauge.server.exports import alerts_csv
from driftgauge.server.filters import AlertFilters, AlertSelection
from driftgauge.server.service import MonitorName, RowId, Served, Service
from driftgauge.store.schema import Silence

router = APIRouter(route_class=PageRoute)


class _From(BaseModel):
    alert: RowId


@router.get("/alerts")
def list_alerts(request: Request, service: Served, viewer: Viewer) -> Response:
    filters, database = asked(request, AlertFilters), service.database
    alerts = lists.list_alerts(database, filters, filters.monitor, filters.column, filters.state, filters.kind, viewer)
    silences = active_silences(service, viewer, filters.monitor)
    names = sorted(one.monitor.name for one in overview.overviews(database, viewer, service.clock()))
    return page(request, "alerts.html", alerts=alerts, filters=filters, silences=silences, names=names)


@router.get("/alerts.csv")
def export_alerts(request: Request, service: Served, viewer: Viewer) -> Response:
    return alerts_csv(service.database, viewer, asked(request, AlertSelection))


@router.get("/alerts/{id}")
def show_alert(request: Request, service: Served, viewer: Viewer, id: RowId) -> Response:
    database = service.database
    alert = muting.get_alert(database, id, viewer)
    active = active_silences(service, viewer, alert.monitor.name)
    silences = [silence for silence in active if silence.covers(alert)]
    deliveries = evidence.deliveries_about(database, alert)
    return page(request, "alert.html", alert=alert, silences=silences, deliveries=deliveries)


@router.post("/alerts/{id}/ack")
def acknowledge_alert(request: Request, service: Served, viewer: Viewer, id: RowId, fields: Fields) -> Response:
    muting.acknowledge(service.database, id, validated(Acknowledgement, fields).comment, viewer, service.clock())
    return redirect(request, f"/alerts/{id}", done="acknowledged")


@router.post("/alerts/{id}/unack")
def unacknowledge_alert(request: Request, service: Served, viewer: Viewer, id: RowId, fields: Fields) -> Response:
    muting.unacknowledge(service.database, id, validated(Acknowledgement, fields).comment, viewer, service.clock())
    return redirect(request, f"/alerts/{id}", done="unacknowledged")


@router.post("/alerts/{id}/silence")
def silence_alert(request: Request, service: Served, viewer: Viewer, id: RowId, fields: Fields) -> Response:
    alert = muting.get_alert(service.database, id, viewer)
    column = None if fields.pop("covers", None) == "monitor" else alert.column
    wanted = validated(NewSilence, {**fields, "monitor": alert.monitor.name, "column": column})
    muting.create_silence(service.database, wanted, viewer, service.clock())
    return redirect(request, f"/alerts/{id}", done="silenced")


@router.post("/silences/{id}/end")
def end_silence(request: Request, service: Served, viewer: Viewer, id: RowId) -> Response:
    muting.end_silence(service.database, id, viewer, service.clock())
    return redirect(request, "/alerts", done="unsilenced")


@router.post("/monitors/{name}/references")
def accept_windows_as_reference(
    request: Request, service: Served, viewer: Viewer, name: MonitorName, fields: Fields
) -> Response:
    given: dict[str, Any] = {bound: fields[bound] for bound in ("since", "until") if fields.get(bound)}
    if "alert" in fields:
        given["columns"] = _accepted_columns(service, viewer, validated(_From, fields).alert)
    accepting.accept_windows(service.database, name, validated(Acceptance, given), service.clock())
    return redirect(request, f"/monitors/{name}", done="accepted")


@router.post("/monitors/{name}/references/{version}/restore")
def restore_reference(request: Request, service: Served, name: MonitorName, version: RowId) -> Response:
    references.restore_reference(service.database, name, version, None, service.clock())
    return redirect(request, f"/monitors/{name}", done="restored")


def _accepted_columns(service: Service, viewer: Access, alert_id: int) -> list[str] | None:
    """Only what the alert is about. The joint score and the like rest on every column."""
    alert = muting.get_alert(service.database, alert_id, viewer)
    return [alert.column] if alert.column is not None else [] if alert.subject == "rows" else None


def active_silences(service: Service, viewer: Access, monitor: str | None) -> Sequence[Silence]:
    return muting.list_silences(service.database, Paging(limit=1000), viewer, service.clock(), monitor, True).items
