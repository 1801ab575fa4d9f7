"""Rows that are read in batches, from where they live."""

from collections.abc import Callable
from typing import Any

from driftgauge.sources.batches import Batches
from driftgauge.sources.dask_frame import open_dask
from driftgauge.sources.large_csv import open_csv
from driftgauge.sources.large_parquet import open_parquet
from driftgauge.sources.many_files import open_files
from driftgauge.tables import Reading

# Each is asked in turn, and gives None for what is not its own or is small enough to be read at once.
SOURCES = (open_files, open_parquet, open_csv, open_dask)


def open_batches(where: Any, reading: Reading, advance: Callable[[float], None]) -> Batches | None:
    """`where` is a `Path`, or whatever else the caller gave. `advance` is told what share has been looked through."""
    return next(filter(None, (open_source(where, reading, advance) for open_source in SOURCES)), None)
