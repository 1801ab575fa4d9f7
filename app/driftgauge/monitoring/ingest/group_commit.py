"""Committing single rows in groups.

A row costs little to store, and a batch and a commit cost much. So the rows that arrive while one group is being
stored form the next. Nobody waits for a group to fill, and nobody is answered before their row is durable.
A group takes one thread. Its other requests wait in the event loop, where they do not compete with that thread.
"""

import asyncio
import threading
from collections.abc import Hashable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from anyio import to_thread

from driftgauge.comparing.profiling import Upload
from driftgauge.errors import DriftgaugeError
from driftgauge.monitoring.ingest import samples
from driftgauge.monitoring.ingest.samples import Row
from driftgauge.monitoring.paging import Span
from driftgauge.replies import Accepted
from driftgauge.store import Database
from driftgauge.tables import Limits, parse_json

_LARGEST_ROW_BYTES = 2**16


@dataclass
class _Group:
    rows: list[Row] = field(default_factory=list)
    finished: Future[None] = field(default_factory=Future)
    stored: bool = False
    failure: BaseException | None = None

    async def wait(self) -> None:
        # Shielded, so that a request that is cancelled does not cancel the others' wait.
        await asyncio.shield(asyncio.wrap_future(self.finished))


_lock = threading.Lock()
# The newest group for each monitor and set of columns, and whether it still takes rows.
_newest: dict[Hashable, tuple[_Group, bool]] = {}


async def ingest_grouped(
    database: Database,
    name: str,
    upload: Upload,
    now: datetime,
    *,
    replace: Span | None,
    key: str | None,
    limits: Limits,
) -> Accepted:
    """`ingest`, sharing the work with other requests if the body is one flat JSON record."""
    record = None if replace else _single_record(upload, limits)
    if record and await _store_in_group(database, name, Row(record, upload, key), now, limits):
        return Accepted(rows=1, windows=1)
    alone = partial(samples.ingest, database, name, upload, now, replace=replace, idempotency_key=key, limits=limits)
    return await to_thread.run_sync(alone)


async def _store_in_group(database: Database, name: str, row: Row, now: datetime, limits: Limits) -> bool:
    """False if the group stored nothing. Each of its requests then goes alone, and gets an answer of its own."""
    place = (database, name, tuple(row.record))
    with _lock:
        previous, is_open = _newest.get(place, (None, False))
        group = previous if previous and is_open else _Group()
        group.rows.append(row)
        _newest[place] = group, True
    if group is not previous:
        try:
            if previous:
                await previous.wait()
            with _lock:
                _newest[place] = group, False
            with suppress(DriftgaugeError):
                group.stored = await to_thread.run_sync(samples.ingest_rows, database, name, group.rows, now, limits)
        except BaseException as failure:
            group.failure = failure  # The commit may have happened, so no row may be tried again unasked.
        with _lock:
            if _newest[place][0] is group:
                del _newest[place]
        group.finished.set_result(None)
    else:
        await group.wait()
    if group.failure:
        raise group.failure
    return group.stored


def _single_record(upload: Upload, limits: Limits) -> dict[str, Any] | None:
    if len(upload.data) > _LARGEST_ROW_BYTES or "json" not in upload.media_type:
        return None
    try:
        parsed = parse_json(upload.data, limits)
    except DriftgaugeError:
        return None
    record = parsed[0] if isinstance(parsed, list) and len(parsed) == 1 else parsed
    return record if isinstance(record, dict) and {list, dict}.isdisjoint(map(type, record.values())) else None
