"""Sending tables to a monitor, and erasing them."""

from typing import Annotated

from fastapi import APIRouter, Header, Query
from pydantic import BaseModel, Field

from driftgauge import replies
from driftgauge.errors import InputError
from driftgauge.monitoring.ingest import group_commit
from driftgauge.monitoring.monitors import references
from driftgauge.monitoring.monitors.references import TITLE_PATTERN
from driftgauge.monitoring.paging import Span
from driftgauge.monitoring.upkeep import erasing
from driftgauge.replies import Accepted
from driftgauge.server import presenting
from driftgauge.server.api.documenting import table_body
from driftgauge.server.bodies import Body
from driftgauge.server.problems import described
from driftgauge.server.service import MonitorName, Served
from driftgauge.tables import Habits, parse_json

router = APIRouter(prefix="/monitors/{name}", tags=["Samples"], responses=described(404))

_TABLE_BODY = table_body(
    records=[
        {"time_hour": "2013-02-08T10:00:00Z", "dep_time": 458, "carrier": "US"},
        {"time_hour": "2013-02-08T23:00:00Z", "dep_time": None, "carrier": "UA"},
    ],
    columns={
        "time_hour": ["2013-02-08T10:00:00Z", "2013-02-08T23:00:00Z"],
        "dep_time": [458, None],
        "carrier": ["US", "UA"],
    },
)


class Sending(Span):
    """With `replace`, `since` and `until` name the windows to replace. Rows outside them are added."""

    replace: bool = Field(False, description="Replace the windows that these rows touch, for corrected data.")


class Erased(BaseModel):
    windows: int = Field(description="How many windows were erased.")


@router.put("/reference", status_code=201, responses=described(409), openapi_extra=_TABLE_BODY)
def put_reference(
    service: Served,
    name: MonitorName,
    body: Body,
    title: Annotated[
        str | None, Query(alias="name", pattern=TITLE_PATTERN, description="A name for this version.")
    ] = None,
    file_habits: Annotated[
        str,
        Header(max_length=200, description="With a profile: what its file showed, as in a monitor's `file_habits`."),
    ] = "{}",
) -> replies.Reference:
    """Make a new reference version, and the monitor if it is missing. The reference fixes the column types."""
    shown = Habits.told(parse_json(file_habits.encode()))
    return presenting.reference(
        references.put_reference(service.database, name, body, service.clock(), service.settings, shown, title)
    )


@router.post("/samples", responses=described(409), openapi_extra=_TABLE_BODY)
async def send_samples(
    service: Served,
    name: MonitorName,
    sending: Annotated[Sending, Query()],
    body: Body,
    idempotency_key: Annotated[
        str | None, Header(pattern=r"^[ -~]{1,255}$", description="A key repeated within a week counts once.")
    ] = None,
) -> replies.Replaced | Accepted:
    """Store a batch of rows. The answer comes once they are durable; a refused batch stores nothing."""
    if (sending.since or sending.until) and not sending.replace:
        raise InputError(
            "`since` and `until` name the windows to replace. Add replace=true, or leave them out.", field="replace"
        )
    return await group_commit.ingest_grouped(
        service.database,
        name,
        body,
        service.clock(),
        replace=sending if sending.replace else None,
        key=idempotency_key,
        limits=service.settings,
    )


@router.delete("/samples")
def erase_samples(service: Served, name: MonitorName, span: Annotated[Span, Query()]) -> Erased:
    """Erase the windows that start in a range, with their checks and any values quoted from them."""
    return Erased(windows=erasing.erase_windows(service.database, name, span, service.clock()))
