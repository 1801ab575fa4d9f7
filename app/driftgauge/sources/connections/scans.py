"""Parquet files and Delta tables, through polars' scanners, which pass over row groups and files of other times."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

import polars as pl

from driftgauge.sources import batches
from driftgauge.sources.connections.failures import SourceError, require_driver
from driftgauge.sources.connections.file_times import Sieve
from driftgauge.sources.connections.stores import Store
from driftgauge.sources.connections.wanted import MOST_PREVIEWED, TELLING_ROWS, Period, Wanted
from driftgauge.sources.large_parquet import width_of
from driftgauge.tables import NO_LIMITS, Table, read_table


def read_parquet(store: Store, file: PurePosixPath, wanted: Wanted, sift: Sieve) -> Iterator[Table]:
    import pyarrow.parquet

    footer = pyarrow.parquet.read_metadata(str(store.confined(file)), filesystem=store.system)
    # Spark, Hive and Impala store instants as INT96, and name no zone.
    instants = [column.path for column in footer.schema if column.physical_type == "INT96"]

    def scanned(row_index: str | None = None) -> pl.LazyFrame:
        scan = pl.scan_parquet(
            store.address(file),
            row_index_name=row_index,
            glob=False,
            hive_partitioning=False,
            storage_options=store.options,
            credential_provider=None,
        )
        return scan.with_columns(pl.selectors.by_name(instants, require_all=False).dt.replace_time_zone("UTC"))

    scan = scanned()
    runs, name = _runs_of_groups(footer), _time_column(scan, wanted)
    # Opening a small file is most of the cost of reading it, so its times are worth learning.
    if name and len(runs) == 1:
        times = read_table(scan.select(pl.selectors.by_name(name)).collect(), NO_LIMITS)
        if not list(sift([times])):
            return
    kept = _in_period(scan, name, wanted.period)
    if len(runs) > 1 and wanted.period:
        # No column's name may hold a NUL.
        ends = scanned("\0").filter(kept).select(first=pl.col("\0").min(), last=pl.col("\0").max()).collect().row(0)
        runs = [run for run in runs if ends[0] is not None and run.start <= ends[1] and ends[0] < run.stop]
    # Given the whole file, polars would read ahead by several row groups for each core.
    for run in runs:
        yield from _tables(scan.slice(run.start, len(run)).filter(kept), wanted)


def _runs_of_groups(footer: Any) -> list[range]:
    """The rows of whole row groups, as many as go into a batch, or else of one."""
    runs, width = [range(0)], width_of(footer)
    for group in range(footer.num_row_groups):
        last, rows = runs[-1], footer.row_group(group).num_rows
        if last and (len(last) + rows) * width > batches.PULLED_CELLS:
            runs.append(range(last.stop, last.stop + rows))
        else:
            runs[-1] = range(last.start, last.stop + rows)
    return runs


def read_delta(store: Store, folder: PurePosixPath, wanted: Wanted) -> Iterator[Table]:
    deltalake = require_driver("deltalake", "delta")
    for entry in store.within(folder / "_delta_log"):
        store.confined(folder / "_delta_log" / entry.base_name)
    table = deltalake.DeltaTable(store.address(folder), storage_options=store.options)
    # A log can name any file at all.
    for uri in table.file_uris():
        place = uri.removeprefix("s3://" if store.options else "file://")
        if "://" in place:
            raise SourceError(f"The Delta table {store.shown(folder)} has files outside the connection.")
        for spelling in {place, unquote(place)}:
            store.confined(PurePosixPath(spelling))
    scan = pl.scan_delta(table, credential_provider=None)
    return _tables(scan.filter(_in_period(scan, _time_column(scan, wanted), wanted.period)), wanted)


def _time_column(scan: pl.LazyFrame, wanted: Wanted) -> str | None:
    empty = Table.of((name, pl.Series(dtype=kind)) for name, kind in scan.collect_schema().items())
    return wanted.period.name_in(empty, wanted.reading) if wanted.period else None


def _in_period(scan: pl.LazyFrame, name: str | None, period: Period | None) -> pl.Expr:
    if period is None or name is None:
        return pl.lit(True)
    time, like = pl.selectors.by_name(name).as_expr(), pl.Series(dtype=scan.collect_schema()[name])
    if not like.dtype.is_temporal():
        like = scan.select(time).drop_nulls().head(TELLING_ROWS).collect().to_series()
    if (bounds := period.bounds(like)) is None:
        return pl.lit(True)
    since, until = (pl.lit(end).cast(like.dtype) if like.dtype.is_temporal() else end for end in bounds)
    return (time >= since) & (time < until)


def _tables(scan: pl.LazyFrame, wanted: Wanted) -> Iterator[Table]:
    # A list may be a vector.
    width = sum(getattr(kind, "size", 256 if kind == pl.List else 1) for kind in scan.collect_schema().dtypes())
    rows = -(-batches.PULLED_CELLS // max(1, width))
    for frame in (scan if wanted.period else scan.head(MOST_PREVIEWED)).collect_batches(chunk_size=rows):
        yield read_table(frame, NO_LIMITS)
