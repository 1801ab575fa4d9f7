"""Whatever a Python caller holds, as a table."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from driftgauge.errors import InputError
from driftgauge.tables.formats.columnar import table_of_arrow
from driftgauge.tables.formats.records import table_of_columns, table_of_frame, table_of_values
from driftgauge.tables.limits import Limits
from driftgauge.tables.reading import BARE_COLUMN, Table
from driftgauge.wording import quoted


def read_table(held: Any, limits: Limits) -> Table:
    """A data frame, a series, an array, a dict of columns, a list of records or a list of values."""
    try:
        return _read(held, limits)
    except (InputError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        # Reading runs the container's own code, which may raise anything.
        reason = quoted(str(error).partition("\n")[0], 200)
        raise InputError(
            f"The {type(held).__name__} cannot be read as a table ({type(error).__name__}: {reason}). "
            "Give a data frame, an array, a dict of columns or a list of records."
        ) from error


def _read(held: Any, limits: Limits) -> Table:
    if hasattr(type(held), "__dask_graph__"):
        held = held.compute()
    kind = type(held)  # Frames answer for their columns' names as attributes.
    if isinstance(held, pl.LazyFrame):
        held = held.collect()
    if isinstance(held, pl.DataFrame):
        return table_of_frame(zip(held.columns, held.get_columns(), strict=True), limits)
    if hasattr(kind, "mapInArrow"):
        raise InputError("A Spark DataFrame is read where it lives. Give it to driftgauge.engines.profile first.")
    if hasattr(kind, "iloc") and held.ndim == 2:
        return table_of_frame([*_index_of(held, held.columns), *held.items()], limits)
    if isinstance(held, pl.Series) or hasattr(kind, "iloc"):
        return _of_series(held, limits)
    if hasattr(kind, "tocsc"):
        return _of_array(held.toarray(order="F"), limits)
    if hasattr(kind, "__arrow_c_stream__") and (hasattr(kind, "schema") or hasattr(kind, "columns")):
        import pyarrow as pa

        return table_of_arrow(pa.table(held), limits)
    if hasattr(kind, "__array__") and not hasattr(kind, "to_pylist"):
        return _of_array(held if np.ma.isMaskedArray(held) else np.asarray(held), limits)
    return table_of_values(held, limits)


def _index_of(frame: Any, taken: Any) -> list[tuple[Any, Any]]:
    """The levels of a pandas index, under the names that Parquet gives them. Unnamed row numbers are left out."""
    levels = [(name, frame.index.get_level_values(place)) for place, name in enumerate(frame.index.names)]
    return [
        (f"__index_level_{place}__" if name is None else name, values)
        for place, (name, values) in enumerate(levels)
        if (values.dtype.kind not in "iu" if name is None else name not in taken)
    ]


def _of_series(series: Any, limits: Limits) -> Table:
    name = BARE_COLUMN if series.name is None or series.name == "" else str(series.name)
    table = table_of_columns([(name, series)], limits)
    index = table_of_frame([] if isinstance(series, pl.Series) else _index_of(series, [series.name]), limits)
    return replace(table, spare=index.columns | index.spare, unnamed=(name,))


def _of_array(array: np.ndarray, limits: Limits) -> Table:
    if array.dtype.names and array.ndim == 1:
        return table_of_columns(((name, array[name]) for name in array.dtype.names), limits)
    if array.ndim == 1:
        return table_of_values(array.tolist() if array.dtype == object else array, limits)
    if array.ndim != 2:
        raise InputError(f"An array with {array.ndim} dimensions is not a table. Give it rows and columns.")
    table = table_of_columns(enumerate(array.T), limits)
    return replace(table, unnamed=tuple(table.columns))
