"""How times and large documents are stored."""

import zlib
from datetime import UTC, datetime
from typing import Any

import pydantic_core
from sqlalchemy import (
    DateTime,
    Dialect,
    LargeBinary,
    TypeDecorator,
)


class UtcTime(TypeDecorator[datetime]):
    """SQLite drops offsets, so every time goes in as UTC and comes out marked so."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Packed(TypeDecorator[Any]):
    """JSON that is only ever read whole, deflated. That takes a sixth of the room, and any text fits in it."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> bytes | None:
        return None if value is None else zlib.compress(pydantic_core.to_json(value), 3)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        return None if value is None else pydantic_core.from_json(zlib.decompress(value))
