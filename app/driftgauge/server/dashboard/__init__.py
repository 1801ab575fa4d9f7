"""The dashboard: server-rendered pages over the same use cases, keys and scopes as the API."""

from fastapi import APIRouter, Depends, FastAPI

from driftgauge.server.dashboard import (
    alert_pages,
    channel_pages,
    check_pages,
    monitor_pages,
    overview_pages,
    pages,
    sign_in_pages,
)
from driftgauge.server.dashboard.sign_in_guard import admit


def add_dashboard(app: FastAPI) -> None:
    guarded = APIRouter(dependencies=[Depends(admit)])
    for routes in (overview_pages, monitor_pages, check_pages, alert_pages, channel_pages):
        guarded.include_router(routes.router)
    for router in (guarded, sign_in_pages.router, pages.router):
        app.include_router(router, include_in_schema=False)
