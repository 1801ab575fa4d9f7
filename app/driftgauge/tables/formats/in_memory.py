"""Whatever a Python caller holds, as a table."""

from typing import Any

import polars as pl

from driftgauge.tables.formats.records import table_of_columns, table_of_frame, table_of_values
from driftgauge.tables.limits import Limits
from driftgauge.tables.reading import Table


def read_table(source: Any, limits: Limits) -> Table:
    """A pandas, polars or Arrow table, a dict of columns, a list of records or a list of values."""
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        return table_of_frame(source, limits)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return table_of_columns(source.items(), limits)
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema"):
        return table_of_frame(pl.DataFrame(source), limits)
    return table_of_values(source, limits)
