"""What every route is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated

from fastapi import Depends, Path, Request

from driftgauge.monitoring.monitor_options import NAME_PATTERN
from driftgauge.settings import Settings
from driftgauge.store import Database


@dataclass(frozen=True)
class Service:
    database: Database
    settings: Settings
    clock: Callable[[], datetime]
    admin_key: str = field(repr=False)
    scheduler_is_stalled: Callable[[], bool]


async def _service(request: Request) -> Service:
    return request.app.state.service  # type: ignore[no-any-return]


Served = Annotated[Service, Depends(_service)]
MonitorName = Annotated[
    str, Path(pattern=NAME_PATTERN, description="Letters, digits, `_`, `.` and `-`.", examples=["flights"])
]
ChannelName = Annotated[str, Path(pattern=NAME_PATTERN, description="As for a monitor.", examples=["on-call"])]
MessageId = Annotated[str, Path(pattern=r"^\w{1,100}$")]
RowId = Annotated[int, Path(ge=0, lt=2**63, examples=[1])]
