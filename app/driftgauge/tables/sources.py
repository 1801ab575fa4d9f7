"""Whatever a Python caller holds, as a table."""

from typing import Any

import polars as pl

from driftgauge.tables.reading import Table
from driftgauge.tables.records import series_of, table_of_values


def read_table(source: Any) -> Table:
    """A pandas, polars or Arrow table, a dict of columns, a list of records or a list of values."""
    if isinstance(source, Table):
        return source
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        return Table.of_frame(source)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return Table.of((str(name), series_of(values)) for name, values in source.items())
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema"):
        return Table.of_frame(pl.DataFrame(source))
    return table_of_values(source)
