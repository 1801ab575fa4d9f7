"""The open routes, for load balancers and orchestrators."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel
from sqlalchemy import select

from driftgauge.api.problems import described
from driftgauge.api.service import Served
from driftgauge.store.schema import Monitor

router = APIRouter(tags=["Health"])


class Health(BaseModel):
    status: Literal["ok"]


@router.get("/healthz")
async def health() -> Health:
    """The process is alive."""
    return Health(status="ok")


@router.get("/readyz", responses=described(503))
def readiness(service: Served) -> Health:
    """The database answers."""
    with service.database.read() as session:
        session.execute(select(Monitor.id).limit(1))
    return Health(status="ok")
