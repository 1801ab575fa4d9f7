"""The overview, and the form that makes a monitor."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from driftgauge.errors import ConflictError, DriftgaugeError, NotFoundError
from driftgauge.monitoring import lookup
from driftgauge.monitoring.access.permissions import Access
from driftgauge.monitoring.monitor_options import MonitorOptions, Name
from driftgauge.monitoring.monitors import lifecycle, references
from driftgauge.monitoring.queries import overview
from driftgauge.options import validated
from driftgauge.server.bodies import Form
from driftgauge.server.dashboard.pages import PageRoute, asked, page, redirect
from driftgauge.server.dashboard.search import Search
from driftgauge.server.dashboard.sign_in_guard import Viewer
from driftgauge.server.dashboard.time_charts import stretched, trend
from driftgauge.server.dashboard.uploads import filled_in, take_file
from driftgauge.server.problems import status_of
from driftgauge.server.service import Served, Service
from driftgauge.wording import quoted

router = APIRouter(route_class=PageRoute)

_MONITORS_A_PAGE = 25


class Named(BaseModel):
    name: Name


@router.get("/")
def show_overview(request: Request, service: Served, viewer: Viewer) -> Response:
    overviews, search = overview.overviews(service.database, viewer, service.clock()), asked(request, Search)
    if not overviews:
        return page(request, "new_monitor.html", first=True, given={}, error=None)
    listing = search.listing(overviews, lambda one: one.monitor.name, _MONITORS_A_PAGE)
    recents = [overview.recent(service.database, one.monitor) for one in listing.shown]
    trends = [trend(stretched(recent.checks, recent.options)) for recent in recents]
    rows = list(zip(listing.shown, recents, trends, strict=True))
    return page(request, "overview.html", overviews=overviews, listing=listing, rows=rows, search=search)


@router.get("/new-monitor")
def new_monitor_form(request: Request) -> Response:
    return page(request, "new_monitor.html", first=False, given={}, error=None)


@router.post("/new-monitor")
def create_monitor(request: Request, service: Served, viewer: Viewer, form: Form) -> Response:
    fields = filled_in(form)
    try:
        name = _create(service, viewer, dict(fields))
    except DriftgaugeError as error:
        return page(request, "new_monitor.html", status_of(error), first=False, given=fields, error=str(error))
    return redirect(request, f"/monitors/{name}", done="created")


def _create(service: Service, viewer: Access, fields: dict[str, Any]) -> str:
    name = validated(Named, {"name": fields.pop("name", "")}).name
    viewer.require_monitor(name)
    reference, options = take_file(fields, "reference"), validated(MonitorOptions, fields)
    with suppress(NotFoundError):
        lookup.get_monitor(service.database, name)
        raise ConflictError(f"There is already a monitor named {quoted(name)}. Choose another name.")
    _, created = lifecycle.put_monitor(service.database, name, options, service.clock())
    try:
        references.put_reference(service.database, name, reference, service.clock(), service.settings)
    except DriftgaugeError:
        if created:
            lifecycle.delete_monitor(service.database, name, service.clock())
        raise
    return name
