"""Receipts, by which a batch that is sent again counts once."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from driftgauge.errors import InputError
from driftgauge.profiles import Profile
from driftgauge.replies import RETRY_KEY, Accepted
from driftgauge.store.schema import Monitor, Receipt
from driftgauge.tables import Table

KEYS_LAST = timedelta(weeks=1)
# No idempotency key begins so, since those are ASCII.
BY_CONTENT = "§"
_FEWEST_ROWS, _FEWEST_CHANGES = 20, 10


@dataclass(frozen=True)
class Ticket:
    """What a request is known by: its idempotency `key`, if it has one, and the `digest` of its body."""

    key: str | None
    digest: str
    replace: bool = False

    @classmethod
    def of(cls, body: bytes, key: str | None, *, replace: bool = False) -> "Ticket":
        return cls(key, hashlib.sha256(body).hexdigest(), replace)

    @property
    def content_key(self) -> str | None:
        """A sender who gives keys has said which batches are the same. One that is only for retries says nothing."""
        return BY_CONTENT + self.digest if self.key is None or self.key.startswith(RETRY_KEY) else None

    @property
    def request(self) -> str:
        return self.digest + ("-replace" if self.replace else "")


def cannot_recur(batch: Table | Profile) -> bool:
    """Whether other rows could not come out the same by chance, as a few rows or uniform ones can."""
    if batch.rows < _FEWEST_ROWS or isinstance(batch, Profile):
        return batch.rows >= _FEWEST_ROWS
    plain = (
        cells.head(1000) for cells in batch.columns.values() if not (cells.dtype.is_nested() or cells.dtype.is_object())
    )
    return any(cells.ne_missing(cells.shift()).sum() > _FEWEST_CHANGES for cells in plain)


def earlier_receipt(session: Session, monitor: Monitor, ticket: Ticket, now: datetime) -> Receipt | None:
    receipt = session.get(Receipt, (monitor.id, ticket.key)) if ticket.key else None
    if receipt is None or receipt.created_at < now - KEYS_LAST:
        by_content = None if ticket.replace else ticket.content_key
        return session.get(Receipt, (monitor.id, by_content)) if by_content else None
    if receipt.digest != ticket.request:
        raise InputError(
            "This Idempotency-Key was already used with another body, whose rows are stored. "
            "If these are other rows, give them a key of their own.",
            field="Idempotency-Key",
        )
    return receipt


def as_duplicate(receipt: Receipt) -> Accepted:
    return Accepted.model_validate({**receipt.answer, "duplicate": True})


def was_erased(receipt: Receipt, start: datetime | None) -> bool:
    return start is not None and any(first <= start.timestamp() <= last for first, last in receipt.erased_spans or ())


def new_receipt(
    monitor: Monitor, key: str, ticket: Ticket, answer: Accepted, starts: Sequence[datetime], now: datetime
) -> Receipt:
    span = {"first_window": starts[0], "last_window": starts[-1]} if starts else {}
    receipt = Receipt(monitor_id=monitor.id, key=key, digest=ticket.request, created_at=now, erased_spans=None, **span)
    receipt.answer = answer.model_dump()
    return receipt


def note_removal(
    session: Session, monitor: Monitor, first: datetime, last: datetime, *only: ColumnElement[bool]
) -> None:
    """The windows from `first` to `last` were erased, so the rows that batches had in them may be sent again."""
    touched = Receipt.first_window <= last, Receipt.last_window >= first, *only
    for receipt in session.scalars(select(Receipt).where(Receipt.monitor_id == monitor.id, *touched)).all():
        assert receipt.first_window and receipt.last_window
        if first <= receipt.first_window and receipt.last_window <= last:
            session.delete(receipt)
        else:
            receipt.erased_spans = [*(receipt.erased_spans or ()), [first.timestamp(), last.timestamp()]]
