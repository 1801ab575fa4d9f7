"""Running the service's own checks and alert rules over history, with no server."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sqlalchemy import URL, select
from sqlalchemy.orm import joinedload

from driftgauge.comparing.profiling import load
from driftgauge.errors import InputError
from driftgauge.monitoring.checks import checking
from driftgauge.monitoring.ingest import samples
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.monitoring.monitors import lifecycle, references
from driftgauge.monitoring.paging import Span
from driftgauge.profiles import Profile
from driftgauge.store import Database, migrate
from driftgauge.store.schema import Alert, Check
from driftgauge.tables import Table, read_timestamps
from driftgauge.timing import EPOCH, INSTANT

_NAME = "backtest"
# Later than any timestamp, so that every window is closed.
_END_OF_HISTORY = datetime(9100, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Backtest:
    """The status of each window and the alerts that fired, both oldest first."""

    statuses: Sequence[str]
    alerts: Sequence[Alert]


def backtest(source: Any, options: MonitorOptions, reference_until: datetime | None) -> Backtest:
    """Rows before `reference_until` are the reference, and the rest are samples."""
    if options.timestamp is None or options.window is None:
        raise InputError("A backtest needs `timestamp` and `window`, to cut the history into windows.", field="window")
    if (options.baseline == "reference") != (reference_until is not None):
        raise InputError("Give either --reference-until, or a rolling or seasonal --baseline.", field="reference_until")
    table = load(source, options)
    if isinstance(table, Profile):
        raise InputError("A backtest reads rows, not a profile. Give it the table itself.")
    times = read_timestamps(table, options.timestamp, options.timezone)
    boundary = Span(until=reference_until).bounds(options.timezone)[1]
    cuts = [EPOCH + (int(times.max(initial=0)) + 1) * INSTANT, *filter(None, [boundary])]
    with TemporaryDirectory() as folder:
        database = Database(URL.create("sqlite", database=str(Path(folder) / "backtest.db")))
        try:
            migrate(database)
            lifecycle.put_monitor(database, _NAME, options.model_copy(update={"channels": []}), _END_OF_HISTORY)
            if boundary:
                reference, table = _split(table, times < (boundary - EPOCH) // INSTANT)
                references.put_reference(database, _NAME, reference, _END_OF_HISTORY)
            samples.ingest(database, _NAME, table, _END_OF_HISTORY)
            checking.check_now(database, _NAME, _END_OF_HISTORY, cuts)
            fired = select(Alert).where(Alert.fired_at.is_not(None)).order_by(Alert.started_at, Alert.id)
            with database.read() as session:
                return Backtest(
                    session.scalars(select(Check.status).order_by(Check.window_start)).all(),
                    session.scalars(fired.options(joinedload(Alert.monitor), joinedload(Alert.events))).unique().all(),
                )
        finally:
            database.close()


def _split(table: Table, before: np.ndarray) -> tuple[Table, Table]:
    if before.all() or not before.any():
        raise InputError("--reference-until must have rows on both sides of it. Choose a time within the file.")
    return table.filtered(before), table.filtered(~before)
