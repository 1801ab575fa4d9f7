"""What the client returns. Fields that a newer server adds are kept, and kinds and states are plain text."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from driftgauge.rendering.displayed import DisplayedReport

Segment = dict[str, str | None]


class Reply(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class Monitor(Reply):
    name: str
    created_at: datetime
    reference_version: int | None
    rows_received: int
    last_received_at: datetime | None
    column_types: dict[str, str]
    file_habits: dict[str, Any]

    @property
    def options(self) -> dict[str, Any]:
        """All its options, as `put_monitor` takes them."""
        return dict(self.model_extra or {})


class Reference(Reply):
    version: int
    created_at: datetime
    rows: int
    windows: int
    column_types: dict[str, str]


class Accepted(Reply):
    rows: int
    windows: int
    duplicate: bool


class Check(DisplayedReport):
    model_config = ConfigDict(extra="allow")

    id: int
    monitor: str | None
    window_start: datetime | None
    window_end: datetime | None
    closed: bool
    reference_version: int | None
    created_at: datetime
    options: dict[str, Any]


class Score(Reply):
    column: str
    segment: Segment | None
    window_start: datetime
    method: str | None
    score: float | None
    threshold: float | None
    status: str
    check_id: int


class Alert(Reply):
    id: int
    monitor: str
    column: str | None
    segment: Segment | None
    kind: str
    state: str
    severity: str
    message: str
    started_at: datetime
    fired_at: datetime | None
    resolved_at: datetime | None
    resolution: str | None
    check_id: int | None
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    comment: str | None


class AlertEvent(Reply):
    at: datetime
    window_start: datetime | None
    state: str
    severity: str
    reason: str
    message: str
    check_id: int | None


class AlertWithEvents(Alert):
    events: list[AlertEvent]


class Silence(Reply):
    id: int
    monitor: str
    column: str | None
    starts_at: datetime
    ends_at: datetime
    comment: str
    created_by: str
    created_at: datetime


class Attempt(Reply):
    at: datetime
    ok: bool
    detail: str


class Channel(Reply):
    name: str
    type: str
    service: str
    min_severity: str
    created_at: datetime
    last_result: Attempt | None


class SetChannel(Channel):
    secret: str | None = Field(repr=False)


class Delivery(Reply):
    id: str
    channel: str
    monitor: str
    state: str
    created_at: datetime
    attempts: int
    detail: str | None
    next_attempt_at: datetime | None
    finished_at: datetime | None


class Key(Reply):
    id: int
    name: str
    hint: str
    scope: str
    monitors: list[str] | None
    created_at: datetime
    revoked_at: datetime | None


class IssuedKey(Key):
    key: str = Field(repr=False)


class Method(Reply):
    name: str
    description: str
    use_when: str
    column_types: list[str]
    options: list[str]
    joint: bool
