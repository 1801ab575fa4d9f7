"""Work that belongs to no monitor. Whichever process claims a chore does it."""

from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import update
from sqlalchemy.orm import Session

from driftgauge.store import Database
from driftgauge.store.database import insert_if_missing
from driftgauge.store.schema import Chore

Name = Literal["retention", "compaction"]


def request(session: Session, name: Name, due_at: datetime) -> None:
    """Have the chore done by `due_at`, and once more if it is being done just now."""
    insert_if_missing(session, Chore, name=name, requests=0)
    chore = session.query(Chore).filter_by(name=name).with_for_update().one()
    chore.due_at, chore.requests = min(chore.due_at or due_at, due_at), chore.requests + 1


def find(database: Database, name: Name) -> Chore | None:
    with database.read() as session:
        return session.query(Chore).filter_by(name=name).one_or_none()


def claim(database: Database, name: Name, now: datetime, lasts: timedelta) -> Chore | None:
    """Take the chore if it is due. It falls due again after `lasts`, unless it is marked `done`."""
    chore = find(database, name)
    if chore is None or chore.due_at is None or chore.due_at > now:
        return None
    unclaimed = update(Chore).where(Chore.id == chore.id, Chore.due_at == chore.due_at)
    with database.write() as session:
        return session.scalar(unclaimed.values(due_at=now + lasts).returning(Chore))


def done(database: Database, chore: Chore) -> None:
    with database.write() as session:
        session.execute(update(Chore).where(Chore.id == chore.id, Chore.requests == chore.requests).values(due_at=None))
