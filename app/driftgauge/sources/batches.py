"""What every source gives: a sample of its rows, and then all of them in batches."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from driftgauge.errors import InputError
from driftgauge.tables.reading import Table

BATCH_BYTES = 2**24
BATCH_CELLS = 4_000_000
# A file of fewer batches than this is read at once.
FEWEST_BATCHES = 6


@dataclass(frozen=True)
class Batches:
    """`sample` holds runs of rows from all over the file. `rows` may be off if lines are blank or fields span lines."""

    sample: Table
    rows: int
    read: Callable[[], Iterator[Table]]


@contextmanager
def counting_from(rows: int) -> Iterator[None]:
    """Have an error about a batch's row give that row's number in the whole, of which `rows` came before."""
    try:
        yield
    except InputError as error:
        if error.row:
            message = str(error).replace(f"Row {error.row}", f"Row {error.row + rows}", 1)
            error.args = (re.sub(r"\(([\d,]+) such rows in all\)", r"(\1 such rows or more)", message),)
            error.row += rows
        raise
