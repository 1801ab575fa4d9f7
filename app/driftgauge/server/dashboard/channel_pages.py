"""Channels, with their last results and the messages that failed."""

from fastapi import APIRouter, Request, Response

from driftgauge.monitoring.notify import channel_setup, deliveries
from driftgauge.monitoring.paging import Paging
from driftgauge.monitoring.queries import lists
from driftgauge.server import presenting
from driftgauge.server.dashboard.pages import PageRoute, asked, page, redirect
from driftgauge.server.service import ChannelName, MessageId, Served

router = APIRouter(route_class=PageRoute, tags=["Channels"])
_FAILED_SHOWN = 20


@router.get("/channels")
def list_channels(request: Request, service: Served) -> Response:
    channels = presenting.listed(
        channel_setup.list_channels(service.database, asked(request, Paging)), presenting.channel
    )
    failed = lists.list_deliveries(service.database, Paging(limit=_FAILED_SHOWN), state="failed")
    test_failed = request.query_params.get("done") == "test_failed"
    return page(request, "channels.html", channels=channels, failed=failed, test_failed=test_failed)


@router.post("/channels/{name}/test")
def test_channel(request: Request, service: Served, name: ChannelName) -> Response:
    outcome = channel_setup.send_test(service.database, name, service.settings, service.clock())
    return redirect(request, "/channels", done="tested" if outcome.verdict == "delivered" else "test_failed")


@router.post("/channels/deliveries/{id}/retry")
def retry_delivery(request: Request, service: Served, id: MessageId) -> Response:
    deliveries.send_again(service.database, id, service.clock())
    return redirect(request, "/channels", done="queued")
