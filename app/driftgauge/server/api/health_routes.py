"""The open routes, for load balancers and orchestrators."""

from typing import Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from driftgauge.monitoring.paging import Paging
from driftgauge.monitoring.queries import lists
from driftgauge.server.problems import described
from driftgauge.server.service import Served

router = APIRouter(tags=["Health"])


class Health(BaseModel):
    status: Literal["ok"]


@router.get("/healthz")
async def health() -> Health:
    """The process is alive."""
    return Health(status="ok")


@router.get("/readyz", responses=described(503))
def readiness(service: Served) -> Health:
    """The database answers and has room, and this process's scheduler is running."""
    if service.scheduler_is_stalled():
        raise HTTPException(503, "The scheduler has stalled. See the log, and restart the server if it lasts.")
    lists.list_monitors(service.database, Paging(limit=1))
    if not service.database.has_room():
        raise HTTPException(503, "The database takes no writes. Its disk is full, or it is read-only.")
    return Health(status="ok")
