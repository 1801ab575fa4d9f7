"""A Parquet file that is too large to read at once."""

from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from driftgauge.sources import batches
from driftgauge.sources.batches import Batches
from driftgauge.tables import Reading, Table
from driftgauge.tables.formats.columnar import POLARS_ERRORS, damaged
from driftgauge.tables.formats.detecting import is_columnar
from driftgauge.tables.formats.records import table_of_frame

_SAMPLED_RUNS = 16
_COLUMN_TURNS = 64


def open_parquet(path: Path, reading: Reading, advance: Callable[[float], None]) -> Batches | None:
    with path.open("rb") as file:
        head = file.read(2**20)
    if not (head.startswith(b"PAR1") and is_columnar(head)):
        return None

    def collect(query: pl.LazyFrame) -> pl.DataFrame:
        try:
            return query.collect()
        except POLARS_ERRORS as error:
            raise damaged("Parquet", error) from None

    scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False, low_memory=True)
    rows = collect(scan.select(pl.len())).item()
    empty = collect(scan.head(0))
    width = len(table_of_frame(empty, reading.limits).columns)
    # Read whole, Parquet is many times faster and needs far less memory than text does, so it goes further.
    if rows * max(width, 6) <= 2.5 * batches.FEWEST_BATCHES * batches.BATCH_CELLS:
        return None
    size = max(_SAMPLED_RUNS, batches.BATCH_CELLS // width)
    # For a slice polars may load its whole row group, which can be the whole file. So columns take turns.
    step = -(-empty.width // _COLUMN_TURNS)
    turns = [scan.select(pl.nth(range(first, min(first + step, empty.width)))) for first in range(0, empty.width, step)]

    def sliced(start: int, length: int) -> pl.DataFrame:
        return pl.concat([collect(turn.slice(start, length)) for turn in turns], how="horizontal")

    def read() -> Iterator[Table]:
        return (table_of_frame(sliced(start, size), reading.limits) for start in range(0, rows, size))

    starts = sorted({rows * run // _SAMPLED_RUNS for run in range(_SAMPLED_RUNS)})
    runs = [sliced(start, size // _SAMPLED_RUNS) for start in starts]
    return Batches(table_of_frame(pl.concat(runs, rechunk=True), reading.limits), rows, read)
