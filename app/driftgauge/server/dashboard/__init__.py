"""The dashboard: server-rendered pages over the same use cases, keys and scopes as the API."""

from fastapi import Depends, FastAPI

from driftgauge.server.dashboard import (
    alert_pages,
    channel_pages,
    check_pages,
    column_pages,
    incident_pages,
    key_pages,
    message_pages,
    monitor_pages,
    new_monitor_pages,
    option_pages,
    overview_pages,
    pages,
    quality_pages,
    reference_pages,
    sample_pages,
    sign_in_pages,
)
from driftgauge.server.dashboard.sign_in_guard import admit

_GUARDED = (
    *(overview_pages, new_monitor_pages, monitor_pages, column_pages, sample_pages, option_pages, reference_pages),
    *(quality_pages, check_pages, alert_pages, incident_pages, channel_pages, message_pages, key_pages),
)


def add_dashboard(app: FastAPI) -> None:
    for routes in _GUARDED:
        app.include_router(routes.router, dependencies=[Depends(admit)], include_in_schema=False)
    for router in (sign_in_pages.router, pages.router):
        app.include_router(router, include_in_schema=False)
    pages.answer_browsers_with_pages(app)
