"""Getting erased data out of SQLite's files.

Deleted rows are overwritten with zeros, but older copies stay in the write-ahead log, and now and then in the
unused part of a page that a row was moved from. Only rewriting the file is sure to leave none.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from sqlalchemy.orm import Session

from driftgauge.store import Database, chores
from driftgauge.store.database import OUTAGES
from driftgauge.store.schema import Chore

log = logging.getLogger(__name__)

# Writers wait while the file is rewritten. A larger one is rewritten a little later, once for many erasures.
REWRITTEN_AT_ONCE = 64 * 2**20
_LATER = timedelta(minutes=1)
_RETRY_AFTER = timedelta(minutes=15)


@contextmanager
def erasing(database: Database, now: datetime) -> Iterator[Session]:
    """A `write()` that leaves no trace of what it deletes, even if the process dies just after it."""
    with database.write() as session:
        yield session
        if database.is_sqlite:
            chores.request(session, "compaction", now + _LATER)
    if database.is_sqlite:
        try:
            if database.file_size() > REWRITTEN_AT_ONCE:
                database.empty_log()
            else:
                _compact(database, chores.find(database, "compaction"))
        except OUTAGES as error:
            log.warning("The database file will be rewritten later: %s", type(error).__name__)


def compact_if_due(database: Database, now: datetime) -> None:
    _compact(database, chores.claim(database, "compaction", now, _RETRY_AFTER))


def _compact(database: Database, chore: Chore | None) -> None:
    if chore:
        database.rewrite_file()
        if database.empty_log():
            chores.done(database, chore)
