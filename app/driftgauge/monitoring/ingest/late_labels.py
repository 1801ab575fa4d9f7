"""Taking in labels that come apart from their rows. They are stored whole and durably, or not at all."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

import numpy as np
from sqlalchemy import exists, select
from sqlalchemy.orm import Session, undefer

from driftgauge.comparing.profiling import load
from driftgauge.errors import ConflictError, InputError
from driftgauge.monitoring import lookup
from driftgauge.monitoring.ingest import early_labels, ledgers, windows
from driftgauge.monitoring.lookup import options_of
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.profiles import Profile
from driftgauge.profiles.kinds.column_summary import Counts
from driftgauge.profiles.model.outcomes import Labels
from driftgauge.profiles.model.roles import label_columns
from driftgauge.profiles.model.stable_hashes import NO_ID, class_codes, hashed_ids, is_word
from driftgauge.replies import Labelled
from driftgauge.store import Database
from driftgauge.store.schema import Batch, Check, Ledger, Monitor, Window
from driftgauge.tables import NO_LIMITS, Habits, Limits, Table, timestamp_columns
from driftgauge.wording import quoted

_WINDOWS_AT_ONCE = 64


def store_labels(database: Database, name: str, table: Any, now: datetime, limits: Limits = NO_LIMITS) -> Labelled:
    """Each label goes to the newest window that has its id, which is then judged again. The others wait."""
    seen = lookup.get_monitor(database, name)
    labels, rows, skipped = _read(seen, table, limits)
    with database.read() as session:
        versions = _versions(session, seen)
        found, left = _find(session, labels, versions)
    with database.write() as session:
        monitor = lookup.lock_again(session, seen)
        if _columns(monitor) != _columns(seen):
            raise ConflictError("The monitor's `model` was changed while the labels were being read. Send them again.")
        if len(left) and monitor.rows_received != seen.rows_received:
            grown = [
                window_id
                for window_id, now_at in _versions(session, monitor).items()
                if now_at != versions.get(window_id)
            ]
            more, left = _find(session, left, grown)
            found += more
        unchecked = set(session.scalars(select(Window.id).where(Window.monitor_id == monitor.id, Window.unscored)))
        newer = Labels.joined([own for window_id, own in found if window_id in unchecked])
        early_labels.drop_corrected(session, monitor.id, newer)
        taken = _add(session, monitor, found, now)
        given_up = early_labels.keep_waiting(session, monitor, left, now) if len(left) else 0
    matched = sum(count for _, count in taken)
    return Labelled(
        rows=rows,
        matched=matched,
        waiting=len(left),
        too_late=len(labels) - matched - len(left),
        skipped=skipped,
        given_up=given_up,
        windows=len(dict(taken)),
    )


def refuse_as_samples(monitor: Monitor, table: Table | Profile) -> None:
    """Labels that were stored as rows would double the count, and pass for rows that lost every feature."""
    if isinstance(table, Table) and "model" in monitor.options:
        options = options_of(monitor)
        own = set(options.model.roles.unscored if options.model else ())
        if len(own) == 2 and table.columns.keys() - set(timestamp_columns(options.timestamp)) == own:
            raise InputError(
                f"These are labels, not samples. Send them to POST /v1/monitors/{monitor.name}/labels, "
                "with `send_labels`, or with `send --labels`."
            )


def _columns(monitor: Monitor) -> tuple[str, str]:
    return label_columns(options_of(monitor).layout().model, monitor.name)


def _read(monitor: Monitor, source: Any, limits: Limits) -> tuple[Labels, int, int]:
    """The labels, the rows, and how many of those lack an id or a target."""
    options, (id_column, target) = options_of(monitor), _columns(monitor)
    table = load(source, options, limits, Habits.from_json(monitor.file_habits).expecting(lookup.columns_of(monitor)))
    if isinstance(table, Profile):
        raise InputError("Labels are a table of ids and targets, not a profile. Send the table itself.")
    if not table.rows:
        return Labels.from_bytes(None), 0, 0
    ids = hashed_ids(table.require(id_column, "model.id"))
    table.require(target, "model.target")
    targets = class_codes(table, target)
    model = options.model
    numeric = model and model.positive is None and monitor.types.get(model.prediction or "") == "numeric"
    if numeric and len(words := np.flatnonzero(is_word(targets))):
        row = int(words[0]) + 1
        problem = (
            f"Row {row} has a word in {quoted(target)}, where the model predicts numbers. Correct it, or leave it null."
        )
        raise InputError(problem, column=target, row=row)
    filled = (ids != NO_ID) & ~np.isnan(targets)
    return Labels.of(ids[filled], targets[filled]), table.rows, table.rows - int(filled.sum())


def _versions(session: Session, monitor: Monitor) -> dict[int, tuple[int, int]]:
    """By the id of each window that may have ids, newest first, what changes when it takes rows."""
    holding = (Window.unfolded_batches > 0) | exists().where(Ledger.window_id == Window.id)
    query = select(Window.id, Window.rows, Window.revision).where(Window.monitor_id == monitor.id, holding)
    return {row.id: (row.rows, row.revision) for row in session.execute(query.order_by(Window.start.desc()))}


def _find(session: Session, labels: Labels, window_ids: Collection[int]) -> tuple[list[tuple[int, Labels]], Labels]:
    """The labels that each of these windows has rows for, and those that none has."""
    found, is_left = [], np.ones(len(labels), bool)
    left = len(labels)
    for window_id, ids in _ids_by_window(session, list(window_ids)):
        places = labels.among(ids)
        if len(places := places[is_left[places]]):
            found.append((window_id, labels[places]))
            is_left[places], left = False, left - len(places)
        if not left:
            break
    return found, labels[is_left]


def _ids_by_window(session: Session, window_ids: list[int]) -> Iterator[tuple[int, Counts]]:
    """Most labels are for recent windows, so few are read at first."""
    first = 0
    while some := window_ids[first : first + min(_WINDOWS_AT_ONCE, 4 + first)]:
        first += len(some)
        parts = defaultdict(list)
        # Batches come before ledgers, into which they may be folded meanwhile.
        for window_id, data in session.execute(select(Batch.window_id, Batch.profile).where(Batch.window_id.in_(some))):
            parts[window_id].append(ledgers.ids_of(Profile.from_bytes(data)))
        for window_id, data in session.execute(select(Ledger.window_id, Ledger.ids).where(Ledger.window_id.in_(some))):
            parts[window_id].append(np.frombuffer(data, "<i8"))
        for window_id in filter(parts.__contains__, some):
            own = parts[window_id]
            yield window_id, np.unique(np.concatenate(own)) if own[1:] else own[0]


def _add(session: Session, monitor: Monitor, found: list[tuple[int, Labels]], now: datetime) -> list[tuple[int, int]]:
    """Returns the ids of the windows that took their labels, with how many. The others can no longer be judged."""
    judgeable = Window.profile.is_not(None) | exists().where(Check.window_id == Window.id)
    query = select(Window, Ledger, judgeable).outerjoin_from(Window, Ledger).options(undefer(Ledger.labels))
    options, taken = options_of(monitor), []
    for first in range(0, len(found), _WINDOWS_AT_ONCE):
        some = found[first : first + _WINDOWS_AT_ONCE]
        rows = {row[0].id: row for row in session.execute(query.where(Window.id.in_(dict(some))))}
        kept = {window_id: row[1] or Ledger(window_id=window_id, labels=None) for window_id, row in rows.items()}
        for window_id, labels in (one for one in some if one[0] in rows):
            (window, _, can_be_judged), ledger = rows[window_id], kept[window_id]
            if not window.unfolded_batches and (ledger.expired or not can_be_judged):
                continue
            taken.append((window_id, len(labels)))
            joined = Labels.joined([Labels.from_bytes(ledger.labels), labels]).to_bytes()
            if joined != ledger.labels:
                ledger.labels = joined
                session.add(ledger)
                _await_check(monitor, options, window, now)
    return taken


def _await_check(monitor: Monitor, options: MonitorOptions, window: Window, now: datetime) -> None:
    window.label_arrivals += 1
    # A closed window keeps its verdicts on drift, which no label can change.
    window.unscored, window.waiting_since = window.unscored or not window.closed, window.waiting_since or now
    monitor.due_at = min(filter(None, [monitor.due_at, windows.due_at(window, options)]), default=None)
