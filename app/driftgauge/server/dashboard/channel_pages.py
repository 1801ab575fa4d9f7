"""Channels, with their last results."""

from fastapi import APIRouter, Request, Response

from driftgauge.monitoring.notify import channel_setup
from driftgauge.monitoring.paging import Paging
from driftgauge.server.dashboard.pages import PageRoute, asked, page, redirect
from driftgauge.server.service import ChannelName, Served

router = APIRouter(route_class=PageRoute, tags=["Channels"])


@router.get("/channels")
def list_channels(request: Request, service: Served) -> Response:
    return page(
        request, "channels.html", channels=channel_setup.list_channels(service.database, asked(request, Paging))
    )


@router.post("/channels/{name}/test")
def test_channel(request: Request, service: Served, name: ChannelName) -> Response:
    channel_setup.send_test(service.database, name, service.settings, service.clock())
    return redirect(request, "/channels", done="tested")
