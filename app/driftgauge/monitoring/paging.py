"""Ranges of time, and lists that are read a page at a time, newest first."""

import base64
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, Select, and_, literal, true, tuple_
from sqlalchemy.orm import InstrumentedAttribute, Session

from driftgauge.errors import InputError
from driftgauge.options import Time
from driftgauge.timing import EPOCH, INSTANT, epoch_micros, in_zone

T = TypeVar("T")
_CURSOR = struct.Struct(">qq")


class Span(BaseModel):
    """A range of time. A time with no offset is in the monitor's time zone."""

    model_config = ConfigDict(extra="forbid")

    since: Time | None = Field(None, description="From this time on, in RFC 3339.")
    until: Time | None = Field(None, description="Before this time, in RFC 3339.")

    def bounds(self, timezone: str) -> tuple[datetime | None, datetime | None]:
        since, until = in_zone(self.since, timezone), in_zone(self.until, timezone)
        if since and until and since > until:
            raise InputError("`since` is after `until`. Swap them.", field="since")
        return since, until

    def covering(self, column: InstrumentedAttribute[Any], timezone: str) -> ColumnElement[bool]:
        since, until = self.bounds(timezone)
        return and_(column >= since if since else true(), column < until if until else true())


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    next: str | None = None


class Paging(Span):
    limit: int = Field(100, ge=1, le=1000, description="The most items to return.")
    cursor: str | None = Field(None, description="The `next` of the page before.")

    def read(
        self,
        session: Session,
        query: Select[T],
        time: InstrumentedAttribute[Any],
        timezone: str = "UTC",
        identity: Any = None,
    ) -> Page[T]:
        """One page of `query`, ordered by `time` and then by id, so that new rows never shift later pages.

        A query of several columns names its `identity`, and gives rows.
        """
        read: Any = session.scalars if identity is None else session.execute
        identity = time.class_.id if identity is None else identity
        query = query.where(self.covering(time, timezone)).order_by(time.desc(), identity.desc())
        if self.cursor is not None:
            last_time, last_id = _decode(self.cursor)
            query = query.where(
                time <= last_time,
                tuple_(time, identity) < tuple_(literal(last_time, time.type), literal(last_id, identity.type)),
            )
        rows = read(query.limit(self.limit + 1)).all()
        if len(rows) <= self.limit:
            return Page(rows)
        last: Any = rows[self.limit - 1]
        position = _CURSOR.pack(epoch_micros(getattr(last, time.key)), last.id)
        return Page(rows[: self.limit], base64.urlsafe_b64encode(position).decode().rstrip("="))


def _decode(cursor: str) -> tuple[datetime, int]:
    try:
        micros, identity = _CURSOR.unpack(base64.urlsafe_b64decode(cursor + "=="))
        return EPOCH + micros * INSTANT, identity
    except (ValueError, OverflowError, struct.error):
        raise InputError(
            "`cursor` is not one that a page gave. Pass on a page's `next` unchanged.", field="cursor"
        ) from None
