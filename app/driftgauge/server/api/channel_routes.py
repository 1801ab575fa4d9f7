"""Channels, and sending a message again."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from driftgauge import replies
from driftgauge.monitoring.notify import channel_setup, deliveries
from driftgauge.monitoring.notify.channel_setup import ChannelOptions
from driftgauge.monitoring.paging import Paging
from driftgauge.server import presenting
from driftgauge.server.api.documenting import json_body
from driftgauge.server.bodies import Body, parsed
from driftgauge.server.problems import described
from driftgauge.server.service import ChannelName, MessageId, Served

router = APIRouter(tags=["Channels"], responses=described(404))


@router.get("/channels")
def list_channels(service: Served, paging: Annotated[Paging, Query()]) -> replies.Items[replies.Channel]:
    """All channels, each with its last result."""
    return presenting.listed(channel_setup.list_channels(service.database, paging), presenting.channel)


@router.put(
    "/channels/{name}",
    responses={201: {"model": replies.SetChannel, "description": "The channel is new."}},
    openapi_extra=json_body(
        ChannelOptions,
        webhook={"type": "webhook", "url": "https://example.com/hooks/drift"},
        email={"type": "apprise", "url": "mailtos://me:pass@example.com?to=ml@example.com", "min_severity": "critical"},
    ),
)
def put_channel(service: Served, name: ChannelName, body: Body, response: Response) -> replies.SetChannel:
    """Make a channel, or replace it. Monitors send to it once it is in their `channels`."""
    options = parsed(ChannelOptions, body, service.settings)
    channel, created, generated = channel_setup.put_channel(service.database, name, options, service.clock())
    response.status_code = 201 if created else 200
    response.headers["Cache-Control"] = "no-store"
    return replies.SetChannel(**dict(presenting.channel(channel)), secret=channel.secret if generated else None)


@router.get("/channels/{name}")
def get_channel(service: Served, name: ChannelName) -> replies.Channel:
    """One channel, with its last result."""
    return presenting.channel(channel_setup.get_channel(service.database, name))


@router.delete("/channels/{name}", status_code=204, responses=described(409))
def delete_channel(service: Served, name: ChannelName) -> None:
    """Delete a channel that no monitor uses, with its unsent messages."""
    channel_setup.delete_channel(service.database, name)


@router.post("/channels/{name}/test")
def test_channel(service: Served, name: ChannelName) -> replies.Attempt:
    """Send a test message now, once. `ok` says whether the receiver took it."""
    now = service.clock()
    outcome = channel_setup.send_test(service.database, name, service.settings, now)
    return replies.Attempt(at=now, ok=outcome.verdict == "delivered", detail=outcome.detail)


@router.post("/deliveries/{id}/retry", responses=described(409))
def retry_delivery(service: Served, id: MessageId) -> replies.Delivery:
    """Send a failed message again, or a pending one now. It keeps its id."""
    return presenting.delivery(deliveries.send_again(service.database, id, service.clock()))
