"""Channels, with their last results."""

from fastapi import APIRouter, Request, Response

from driftgauge.api.service import ChannelName, Served
from driftgauge.dashboard.pages import PageRoute, asked, page, redirect
from driftgauge.monitoring import channels
from driftgauge.monitoring.paging import Paging

router = APIRouter(route_class=PageRoute, tags=["Channels"])


@router.get("/channels")
def list_channels(request: Request, service: Served) -> Response:
    return page(request, "channels.html", channels=channels.list_channels(service.database, asked(request, Paging)))


@router.post("/channels/{name}/test")
def test_channel(request: Request, service: Served, name: ChannelName) -> Response:
    channels.send_test(service.database, name, service.settings, service.clock())
    return redirect(request, "/channels", done="tested")
