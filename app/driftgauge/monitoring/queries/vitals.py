"""How the monitors, the scheduler and the deliveries stand. It is read from the database, so all replicas agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import case, exists, func, select

from driftgauge.monitoring.access.permissions import Access
from driftgauge.store import Database
from driftgauge.store.schema import Alert, Channel, Check, Delivery, Monitor, Score, Series, Silence, Window


@dataclass(frozen=True)
class Vitals:
    """Each is a list of rows, with the fields that its query in `read_vitals` names."""

    monitors: Sequence[Any]
    scores: Sequence[Any]
    firing: Sequence[Any]
    deliveries: Sequence[Any]
    channels: Sequence[Any]


def read_vitals(database: Database, access: Access, now: datetime) -> Vitals:
    covered, monitor = access.limiting(Monitor.id), Monitor.name.label("monitor")
    newest = select(Check.id).where(Check.monitor_id == Monitor.id, Check.closed).order_by(Check.window_start.desc())
    newest = newest.limit(1).correlate(Monitor)
    waiting = select(func.count()).where(Window.monitor_id == Monitor.id, Window.waiting_since.is_not(None))
    monitors = select(
        monitor,
        Monitor.rows_received,
        Monitor.due_at,
        func.coalesce(Monitor.last_received_at, Monitor.created_at).label("received_at"),
        newest.with_only_columns(Check.window_end).scalar_subquery().label("checked_until"),
        waiting.scalar_subquery().label("waiting"),
    )
    latest = select(monitor, newest.scalar_subquery().label("check_id")).where(covered).subquery()
    scores = select(latest.c.monitor, Series.column, Score.method, Score.score, Score.threshold, Score.status)
    scores = scores.join_from(latest, Score, Score.check_id == latest.c.check_id)
    scores = scores.join(Series, Series.id == Score.series_id).where(Series.segment_key == "")
    silenced = exists().where(Silence.covers(Alert), Silence.in_force(now))
    muted = (Alert.acknowledged_at.is_not(None) | silenced).label("muted")
    firing = select(monitor, Alert.column, Alert.kind, Alert.severity, muted).join_from(Alert, Monitor)
    deliveries = (
        select(
            Channel.name.label("channel"),
            func.count(case((Delivery.state == "pending", 1))).label("pending"),
            func.count(case((Delivery.state == "failed", 1))).label("failed"),
            func.min(case((Delivery.state == "pending", Delivery.created_at))).label("oldest"),
        )
        .join_from(Delivery, Channel)
        .where(Delivery.state.in_(["pending", "failed"]), access.limiting(Delivery.monitor_id))
        .group_by(Channel.name)
    )
    with database.read() as session:
        return Vitals(
            session.execute(monitors.where(covered)).all(),
            session.execute(scores.order_by(Series.id.desc())).all(),
            session.execute(firing.where(Alert.state == "firing", covered).order_by(Alert.id)).all(),
            session.execute(deliveries).all(),
            session.execute(select(Channel.name, Channel.last_ok)).all() if access.covers(None) else [],
        )
