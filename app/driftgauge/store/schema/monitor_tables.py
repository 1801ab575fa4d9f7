"""Monitors, their references, and the rows that they have taken."""

from datetime import datetime
from typing import Any

from sqlalchemy import (
    ForeignKey,
    Index,
    UniqueConstraint,
    text,
)
from sqlalchemy.orm import Mapped, mapped_column, relationship

from driftgauge.store.column_types import Packed
from driftgauge.store.schema.base import NEW_IDS, Base, Id, MonitorId

_WAITING = text("waiting_since IS NOT NULL")


class Monitor(Base):
    __tablename__ = "monitors"
    __table_args__ = NEW_IDS

    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    options: Mapped[dict[str, Any]]
    # How batches are typed: as the reference is, and each further column as enough of its values showed.
    types: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # Each column that batches have brought, with the first and the last window that has it, in seconds since 1970.
    seen_columns: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # What one window is too small to tell: the segments of its baseline, and the columns with very many labels.
    known_segments: Mapped[list[Any] | None] = mapped_column(Packed)
    large_vocabularies: Mapped[list[Any] | None]
    # What the newest check could not judge, as pairs of a column and the reason.
    unjudged: Mapped[list[Any] | None]
    # The ignored columns whose stored values are still to be erased.
    forgetting: Mapped[list[Any] | None]
    # The first and last windows of each erasure, in seconds since 1970. Windows are not missed there.
    erased_spans: Mapped[list[Any] | None]
    # A window whose last rows arrived before this is kept only as a baseline. Its own baseline may have expired.
    expired_before: Mapped[datetime | None]
    # The windows up to this one move no alert any more, since retention has removed what they did to the alerts.
    settled_until: Mapped[datetime | None]
    # By the digest of a key, the last window of its newest alert that retention removed, in seconds since 1970.
    expired_alerts: Mapped[dict[str, Any] | None]
    # What the reference's file showed about how files are written, for reading later ones that are ambiguous.
    file_habits: Mapped[dict[str, Any]] = mapped_column(default=dict)
    reference_version: Mapped[int | None]
    # Goes up with each change of options or reference, which voids the checks that are being computed.
    revision: Mapped[int] = mapped_column(default=0)
    rows_received: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime]
    last_received_at: Mapped[datetime | None]
    # The time of the newest row, and when that last moved on.
    newest_event_at: Mapped[datetime | None]
    advanced_at: Mapped[datetime | None]
    # Windows are decided in passes, from the oldest that has changed to the newest. `pass_at` is the last one that
    # the pass has reached, and the alerts have yet to follow the windows from `pass_from` on.
    pass_at: Mapped[datetime | None]
    pass_from: Mapped[datetime | None]
    # Goes up with each run of decisions that is stored, which voids any other that is being computed.
    runs: Mapped[int] = mapped_column(default=0)
    # When the scheduler should next look at this monitor, and, after a failure, the earliest next try.
    due_at: Mapped[datetime | None] = mapped_column(index=True)
    retry_at: Mapped[datetime | None]


class Reference(Base):
    __tablename__ = "reference_versions"
    __table_args__ = (UniqueConstraint("monitor_id", "version"), NEW_IDS)

    id: Mapped[Id]
    monitor_id: Mapped[MonitorId]
    version: Mapped[int]
    name: Mapped[str | None]
    created_at: Mapped[datetime]
    rows: Mapped[int]
    types: Mapped[dict[str, Any]]
    window_rows: Mapped[list[Any]]
    profile: Mapped[bytes] = mapped_column(deferred=True)
    # The same with its windows. It is read only to learn `history`, which is kept until `history_key` changes.
    windowed_profile: Mapped[bytes | None] = mapped_column(deferred=True)
    history: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    history_key: Mapped[str | None]
    # The variation that it takes over from an earlier version, where its own windows are too few to show any.
    inherited: Mapped[dict[str, Any] | None] = mapped_column(Packed, deferred=True)
    # Pairs of a window's start, in seconds since 1970, and its rows. If null, `windowed_profile` has them.
    volumes: Mapped[list[Any] | None] = mapped_column(Packed, deferred=True)
    # The monitor's own row counts are usual from this version on. If null, from this one.
    volumes_since: Mapped[int | None]
    parts: Mapped[list["ReferencePart"]] = relationship(order_by="ReferencePart.id", passive_deletes="all")


class ReferencePart(Base):
    """Columns that were accepted from the monitor's windows, and stand in place of the reference's own."""

    __tablename__ = "reference_parts"
    __table_args__ = NEW_IDS

    id: Mapped[Id]
    reference_id: Mapped[int] = mapped_column(ForeignKey("reference_versions.id", ondelete="CASCADE"), index=True)
    columns: Mapped[list[Any]]
    profile: Mapped[bytes]


class Window(Base):
    __tablename__ = "windows"
    __table_args__ = (
        UniqueConstraint("monitor_id", "start"),
        Index(None, "monitor_id", "waiting_since"),
        # These find the next to check, and the next to fold, without reading all that wait or all that are done.
        Index("ix_windows_waiting", "monitor_id", "start", sqlite_where=_WAITING, postgresql_where=_WAITING),
        Index(None, "monitor_id", "closed", "start"),
        Index(None, "monitor_id", "unfolded_batches"),
        NEW_IDS,
    )

    id: Mapped[Id]
    monitor_id: Mapped[MonitorId]
    start: Mapped[datetime]
    # Null while a monitor with no `window` is still filling it.
    end: Mapped[datetime | None]
    # A window with no rows stands for one that was missed.
    rows: Mapped[int] = mapped_column(default=0)
    unfolded_batches: Mapped[int] = mapped_column(default=0)
    # Goes up with each arrival of late labels, so that a check can tell whether it has seen them all.
    label_arrivals: Mapped[int] = mapped_column(default=0, server_default="0")
    # By metric, how much worse its model was than in the baseline. Later windows look for a fall that lasts.
    shortfalls: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    # Goes up when `profile` is rewritten. New batches leave it alone, so that they cannot starve a check.
    revision: Mapped[int] = mapped_column(default=0)
    # Whether it has rows that no check covers, and whether it has been checked since its end.
    unscored: Mapped[bool] = mapped_column(default=True)
    closed: Mapped[bool] = mapped_column(default=False)
    # Whether its check found that it had far more or fewer rows than usual.
    odd_size: Mapped[bool] = mapped_column(default=False)
    # Since when it has needed a closing check; null if it needs none.
    waiting_since: Mapped[datetime | None]
    last_arrival_at: Mapped[datetime]
    reference_version: Mapped[int | None]
    # Of the rows that a pull found, so that the next can tell whether they have changed.
    digest: Mapped[str | None]
    # The alerts that were open after it, or that it resolved, each as it then stood.
    courses: Mapped[list[Any] | None] = mapped_column(Packed, deferred=True)
    # What later windows are judged by: a few figures of each column, and what was found or suspected.
    trail: Mapped[dict[str, Any] | None] = mapped_column(Packed, deferred=True)
    # It must stay the last column: SQLite pages through all of a large value to reach any that follows it.
    profile: Mapped[bytes | None] = mapped_column(deferred=True)


class Batch(Base):
    """The profile of rows that have arrived, until it is folded into its window's."""

    __tablename__ = "batches"
    __table_args__ = NEW_IDS

    id: Mapped[Id]
    window_id: Mapped[int] = mapped_column(ForeignKey("windows.id", ondelete="CASCADE"), index=True)
    profile: Mapped[bytes]


class Receipt(Base):
    """The answer to a batch, under its idempotency key or, if it had none, under its content."""

    __tablename__ = "receipts"

    monitor_id: Mapped[MonitorId] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str]
    answer: Mapped[dict[str, Any]]
    # The starts of the oldest and newest windows that it touched. Erasing them all frees its key.
    first_window: Mapped[datetime | None]
    last_window: Mapped[datetime | None]
    # The spans of those windows that have been erased since, as in `Monitor.erased_spans`.
    erased_spans: Mapped[list[Any] | None]
    created_at: Mapped[datetime] = mapped_column(index=True)
