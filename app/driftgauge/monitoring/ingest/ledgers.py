"""A window's ledger: the predictions that late labels can find, and the labels that have found them.

Labels are kept apart from the profile and applied whenever it is read, so they outlast rows that are replaced.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple, Self

import numpy as np
from sqlalchemy import delete, select
from sqlalchemy.orm import Session, undefer

from driftgauge.profiles import Profile
from driftgauge.profiles.kinds.column_summary import Counts
from driftgauge.profiles.model.model_summary import MODEL_SAMPLED_ROWS, MOST_JOINED_ROWS
from driftgauge.profiles.model.outcomes import Labels
from driftgauge.store import Database
from driftgauge.store.schema import Ledger, WaitingLabels, Window

_MOST_LABELS = MOST_JOINED_ROWS + MODEL_SAMPLED_ROWS


class Entries(NamedTuple):
    """What a window's profile gives its ledger."""

    ids: Counts
    profile: bytes

    @classmethod
    def of(cls, profile: Profile) -> Self | None:
        if not len(ids := ids_of(profile)):
            return None
        bare = profile.without_columns(profile.layout.types).tallying_only(lambda rule: False)
        parts = {part: replace(summary, distinct=None) for part, summary in bare.parts.items()}
        return cls(ids, Profile(bare.layout, parts).to_bytes())


def ids_of(profile: Profile) -> Counts:
    return profile.whole.model.ids if profile.whole.model else np.empty(0, np.int64)


def ledger_of(session: Session, window_id: int) -> Ledger:
    if (ledger := session.get(Ledger, window_id)) is None:
        session.add(ledger := Ledger(window_id=window_id, expired=False, labels=None))
    return ledger


def store_entries(session: Session, by_window: Mapping[int, Entries]) -> None:
    if not by_window:
        return
    query = select(Window.id, Window.unfolded_batches, Ledger).outerjoin_from(Window, Ledger)
    found = session.execute(query.where(Window.id.in_(by_window)).options(undefer(Ledger.labels)))
    for window_id, unfolded_batches, stored in found.all():
        ledger, entries = stored or Ledger(window_id=window_id, labels=None), by_window[window_id]
        ledger.ids, ledger.profile, ledger.expired = entries.ids.astype("<i8").tobytes(), entries.profile, False
        # As a large window grows, rows leave its sample.
        if not unfolded_batches and len(labels := Labels.from_bytes(ledger.labels)) > _MOST_LABELS:
            ledger.labels = labels[labels.among(entries.ids)].to_bytes()
        session.add(ledger)


def labels_of(database: Database, window_ids: Collection[int]) -> dict[int, bytes | None]:
    """The labels that have come for these windows, as they are stored."""
    if not window_ids:
        return {}
    with database.read() as session:
        query = select(Ledger.window_id, Ledger.labels).where(Ledger.window_id.in_(window_ids))
        return dict(session.execute(query).all())


def takes_labels(profile: Profile) -> bool:
    return profile.layout.model is not None and profile.layout.model.id is not None


def labelled(profile: Profile, stored: bytes | None) -> Profile:
    return profile.with_labels(Labels.from_bytes(stored)) if takes_labels(profile) else profile


def read_predictions(database: Database, monitor_id: int, start: datetime) -> Profile | None:
    """The labelled profile, with no columns, of the window that starts then."""
    query = (
        select(Ledger.profile, Ledger.labels).join(Window).where(Window.monitor_id == monitor_id, Window.start == start)
    )
    with database.read() as session:
        data, labels = session.execute(query).first() or (None, None)
    return Profile.from_bytes(data).with_labels(Labels.from_bytes(labels)) if data else None


def drop_all(session: Session, monitor_id: int) -> None:
    session.execute(
        delete(Ledger).where(Ledger.window_id.in_(select(Window.id).where(Window.monitor_id == monitor_id)))
    )
    session.execute(delete(WaitingLabels).where(WaitingLabels.monitor_id == monitor_id))
