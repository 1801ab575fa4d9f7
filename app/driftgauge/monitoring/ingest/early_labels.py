"""Labels that wait for their rows. A window claims its own when it is checked."""

from collections.abc import Mapping
from datetime import datetime

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from driftgauge.monitoring.ingest.ledgers import ledger_of
from driftgauge.profiles.kinds.column_summary import Counts
from driftgauge.profiles.model.outcomes import Labels
from driftgauge.store import Database
from driftgauge.store.schema import Monitor, WaitingLabels, Window
from driftgauge.timing import DAY

# The labels of rows outside a large window's sample wait in vain, so the oldest must make room.
MOST_WAITING = 1_000_000
# Small requests share a record, so that a check need not read thousands.
_SHARED = 10_000


def keep_waiting(session: Session, monitor: Monitor, labels: Labels, now: datetime) -> int:
    """Returns how many labels had to be given up."""
    own = select(WaitingLabels).where(WaitingLabels.monitor_id == monitor.id).order_by(WaitingLabels.id)
    records = list(session.scalars(own))
    if records and records[-1].count < _SHARED and records[-1].created_at > now - DAY:
        labels = Labels.joined([Labels.from_bytes(records[-1].labels), labels])
    else:
        records.append(WaitingLabels(monitor_id=monitor.id))
        session.add(records[-1])
    records[-1].created_at, records[-1].count, records[-1].labels = now, len(labels), labels.to_bytes()
    excess = given_up = max(0, sum(record.count for record in records) - MOST_WAITING)
    for record in records:
        if excess <= 0:
            break
        # The lowest hashes stay, as they do in a window.
        kept, excess = Labels.from_bytes(record.labels)[: max(0, record.count - excess)], excess - record.count
        _rewrite(session, record, kept)
    return given_up


def claim(database: Database, monitor_id: int, ids_by_window: Mapping[int, Counts]) -> None:
    """Move the labels that wait for each window's ids into its ledger."""
    if not ids_by_window:
        return
    with database.read() as session:
        waiting = _waiting(session, monitor_id)
    holding = {window_id: own for window_id, ids in ids_by_window.items() if (own := _holding(waiting, ids))}
    if not holding:
        return
    with database.write() as session:
        session.get(Monitor, monitor_id, with_for_update=True)
        for window_id in session.scalars(select(Window.id).where(Window.id.in_(holding)).order_by(Window.start)).all():
            claimed = _take(session, holding[window_id], ids_by_window[window_id])
            # They correct any that the ledger has kept from rows that were replaced. See `drop_corrected`.
            ledger = ledger_of(session, window_id)
            ledger.labels = Labels.joined([Labels.from_bytes(ledger.labels), *claimed]).to_bytes()
            session.flush()


def drop_corrected(session: Session, monitor_id: int, newer: Labels) -> None:
    """Labels that found their rows take the place of unclaimed ones. So a label that waits is always the newest."""
    if len(newer):
        _take(session, _holding(_waiting(session, monitor_id), newer.ids), newer.ids)


def _waiting(session: Session, monitor_id: int) -> dict[int, Labels]:
    """By the id of their record, oldest first."""
    own = select(WaitingLabels.id, WaitingLabels.labels).where(WaitingLabels.monitor_id == monitor_id)
    return {record_id: Labels.from_bytes(data) for record_id, data in session.execute(own.order_by(WaitingLabels.id))}


def _holding(waiting: Mapping[int, Labels], ids: Counts) -> list[int]:
    """The records that have a label for any of `ids`."""
    return [record_id for record_id, labels in waiting.items() if len(labels.among(ids))]


def _take(session: Session, record_ids: list[int], ids: Counts) -> list[Labels]:
    taken = []
    for record in filter(None, (session.get(WaitingLabels, record_id) for record_id in record_ids)):
        labels = Labels.from_bytes(record.labels)
        places = labels.among(ids)
        taken.append(labels[places])
        _rewrite(session, record, labels[np.delete(np.arange(len(labels)), places)])
    return taken


def _rewrite(session: Session, record: WaitingLabels, labels: Labels) -> None:
    if len(labels):
        record.count, record.labels = len(labels), labels.to_bytes()
    else:
        session.delete(record)
