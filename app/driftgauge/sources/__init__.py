"""Rows that are read in batches, from where they live."""

from collections.abc import Callable
from pathlib import Path

from driftgauge.sources.batches import Batches
from driftgauge.sources.large_csv import open_csv
from driftgauge.sources.large_parquet import open_parquet
from driftgauge.tables import Reading

# Each is asked in turn, and gives None for what is not its own or is small enough to be read at once.
SOURCES = (open_parquet, open_csv)


def open_batches(path: Path, reading: Reading, advance: Callable[[float], None]) -> Batches | None:
    """`advance` is told what share of the rows has been looked through."""
    return next(filter(None, (open_source(path, reading, advance) for open_source in SOURCES)), None)
