"""What the API returns."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from driftgauge.channels import ChannelType
from driftgauge.channels.message import Severity
from driftgauge.monitoring.access.permissions import Scope
from driftgauge.monitoring.alerts.alert_rules import State
from driftgauge.monitoring.alerts.transitions import Kind, Reason
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.monitoring.notify.deliveries import DeliveryState
from driftgauge.monitoring.paging import Page
from driftgauge.report import Report, Status
from driftgauge.store import schema
from driftgauge.tables import ColumnType

T = TypeVar("T")
Segment = dict[str, str | None]


class Reply(BaseModel):
    model_config = ConfigDict(from_attributes=True, json_schema_serialization_defaults_required=True)

    @classmethod
    def of(cls, row: Any) -> Self:
        return cls.model_validate(row)

    @classmethod
    def _with(cls, row: Any, **given: Any) -> Self:
        return cls.model_validate({name: getattr(row, name) for name in cls.model_fields.keys() - given.keys()} | given)


class Items(Reply, Generic[T]):
    items: list[T] = Field(description="Newest first.")
    next: str | None = Field(description="Pass this as `cursor` for the next page. Null on the last page.")


def listed(page: Page[Any], present: Callable[[Any], T]) -> Items[T]:
    return Items(items=[present(row) for row in page.items], next=page.next)


class Monitor(MonitorOptions):
    """A monitor's options, and how it stands."""

    name: str = Field(examples=["flights"])
    created_at: datetime
    reference_version: int | None = Field(examples=[1])
    rows_received: int = Field(description="All the rows ever accepted, with those since replaced or erased.")
    last_received_at: datetime | None
    column_types: dict[str, ColumnType] = Field(examples=[{"dep_time": "numeric", "carrier": "categorical"}])
    file_habits: dict[str, Any] = Field(description="What its files have settled, for a client that reads them itself.")

    @classmethod
    def of(cls, row: schema.Monitor) -> Self:
        own = {name: getattr(row, name) for name in ("name", "created_at", "reference_version", "rows_received")}
        return cls(
            **row.options,
            **own,
            last_received_at=row.last_received_at,
            column_types=row.types,
            file_habits=row.file_habits,
        )


class Reference(Reply):
    version: int = Field(examples=[1])
    created_at: datetime
    rows: int = Field(examples=[27004])
    windows: int = Field(description="How many windows it has to learn the usual variation from.", examples=[31])
    column_types: dict[str, ColumnType] = Field(examples=[{"dep_time": "numeric", "carrier": "categorical"}])

    @classmethod
    def of(cls, row: schema.Reference) -> Self:
        windows = len(row.window_rows)
        return cls(
            version=row.version, created_at=row.created_at, rows=row.rows, windows=windows, column_types=row.types
        )


class Check(Report):
    """A stored report. One from `POST /v1/compare` has no monitor and no window."""

    id: int
    monitor: str | None = Field(examples=["flights"])
    window_start: datetime | None
    window_end: datetime | None
    closed: bool = Field(description="False if the window was still open. Such a check moves no alert.")
    reference_version: int | None
    created_at: datetime = Field(description="When it was last scored.")
    options: dict[str, Any] = Field(description="The options that it was scored with.")

    @classmethod
    def of(cls, row: schema.Check) -> Self:
        own = {name: getattr(row, name) for name in cls.model_fields.keys() - Report.model_fields.keys() - {"monitor"}}
        return cls(**row.report, **own, monitor=row.monitor.name if row.monitor else None)


class Score(Reply):
    column: str = Field(examples=["dep_time"])
    segment: Segment | None = Field(examples=[None])
    window_start: datetime
    method: str | None = Field(examples=["js"])
    score: float | None = Field(examples=[0.45])
    threshold: float | None = Field(examples=[0.15])
    status: Status
    check_id: int


class Alert(Reply):
    id: int
    monitor: str = Field(examples=["flights"])
    column: str | None = Field(description="Null if it is about the whole table or monitor.", examples=["dep_time"])
    segment: Segment | None = Field(examples=[None])
    kind: Kind
    state: State
    severity: Severity
    message: str = Field(description="Its latest findings.", examples=["Nulls rose from 1.9% to 50.8%."])
    started_at: datetime = Field(description="For drift, the start of the first drifted window.")
    fired_at: datetime | None = Field(description="Null if it has only been pending.")
    resolved_at: datetime | None = Field(
        description="For drift that cleared, the start of the window that resolved it."
    )
    resolution: Reason | None
    check_id: int | None = Field(description="The check that the message comes from.")
    acknowledged_at: datetime | None
    acknowledged_by: str | None = Field(description="The name of the key.")
    comment: str | None = Field(description="The acknowledgement's.")

    @classmethod
    def of(cls, row: schema.Alert) -> Self:
        return cls._with(row, monitor=row.monitor.name)


class AlertEvent(Reply):
    at: datetime = Field(description="When the transition was made.")
    window_start: datetime | None = Field(description="The window that caused it.")
    state: State
    severity: Severity
    reason: Reason
    message: str
    check_id: int | None


class AlertWithEvents(Alert):
    events: list[AlertEvent] = Field(description="Every transition, oldest first.")


class Silence(Reply):
    id: int
    monitor: str = Field(examples=["flights"])
    column: str | None = Field(description="Null for every alert of the monitor.", examples=["dep_time"])
    starts_at: datetime
    ends_at: datetime
    comment: str
    created_by: str = Field(description="The name of the key.")
    created_at: datetime

    @classmethod
    def of(cls, row: schema.Silence) -> Self:
        return cls._with(row, monitor=row.monitor.name)


class Attempt(Reply):
    at: datetime
    ok: bool
    detail: str = Field(examples=["The receiver answered 200."])


class Channel(Reply):
    """A channel, without its URL or secret."""

    name: str = Field(examples=["on-call"])
    type: ChannelType
    service: str = Field(examples=["Slack"])
    min_severity: Severity
    created_at: datetime
    last_result: Attempt | None = Field(description="Of the latest attempt or test.")

    @classmethod
    def of(cls, row: schema.Channel, **more: Any) -> Self:
        last = {"at": row.last_attempt_at, "ok": row.last_ok, "detail": row.last_detail}
        return cls._with(row, last_result=last if row.last_attempt_at else None, **more)


class SetChannel(Channel):
    secret: str | None = Field(description="The signing secret, if this call made one. It is never shown again.")


class Delivery(Reply):
    id: str = Field(description="The same on every attempt. A webhook gets it as `webhook-id`.")
    channel: str = Field(examples=["on-call"])
    monitor: str = Field(examples=["flights"])
    state: DeliveryState
    created_at: datetime
    attempts: int
    detail: str | None = Field(description="How the latest attempt went.", examples=["The receiver answered 200."])
    next_attempt_at: datetime | None = Field(description="At the earliest: it also waits for those before it.")
    finished_at: datetime | None

    @classmethod
    def of(cls, row: schema.Delivery) -> Self:
        due = row.due_at if row.state == "pending" else None
        return cls._with(
            row, id=row.message_id, channel=row.channel.name, monitor=row.monitor.name, next_attempt_at=due
        )


class Key(Reply):
    id: int
    name: str = Field(examples=["model-server"])
    hint: str = Field(description="The key's first characters.", examples=["dg_k3Xq"])
    scope: Scope
    monitors: list[str] | None = Field(description="Null if it covers them all.")
    created_at: datetime
    revoked_at: datetime | None


class IssuedKey(Key):
    key: str = Field(description="The key itself. It is never shown again.")

    @classmethod
    def issued(cls, row: schema.Key, token: str) -> Self:
        return cls._with(row, key=token)
