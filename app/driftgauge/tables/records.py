"""Python and JSON values as a table. Every value decides its column's type, not just the first few."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from driftgauge.errors import InputError, quoted
from driftgauge.tables.reading import Table

BARE_COLUMN = "value"
_SHAPES = 'Send {"column": [values]}, [{"column": value}] or one record.'


def table_of_values(data: Any) -> Table:
    """A dict of columns, one record, a list of records, or a bare list of values."""
    if isinstance(data, Mapping):
        return _of_mapping(data)
    if not _is_column(data):
        raise InputError(f"A value of type {type(data).__name__} is not a table. {_SHAPES}")
    if not len(data):
        return Table({}, 0)
    if isinstance(data, list | tuple) and isinstance(data[0], Mapping | list | tuple):
        return table_of_records(data)
    return Table.of([(BARE_COLUMN, series_of(data))])


def table_of_records(records: Sequence[Any]) -> Table:
    if not all(issubclass(kind, Mapping) for kind in set(map(type, records))):
        row = next(row for row, record in enumerate(records, 1) if not isinstance(record, Mapping))
        raise InputError(f"Row {row} is not a record. {_SHAPES}", row=row)
    names = dict.fromkeys(chain.from_iterable(records))
    return Table.of((str(name), series_of([record.get(name) for record in records])) for name in names)


def series_of(values: Any) -> pl.Series:
    """One column. Values of mixed kinds become text, to be typed as a CSV column would be."""
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "isna"):
        return _of_pandas(values)
    if isinstance(values, np.ndarray):
        if values.ndim != 1:
            raise InputError(f"An array with {values.ndim} dimensions is not a column. {_SHAPES}")
        if values.dtype.kind in "biuf":
            return pl.Series(values)
        values = values.astype("datetime64[us]").tolist() if values.dtype.kind == "M" else values.tolist()
    if hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__"):
        return pl.Series(values)
    kinds = set(map(type, values)) - {type(None)}
    try:
        if kinds == {int, float}:
            return pl.Series(values, dtype=pl.Float64)
        if kinds <= {int} or kinds in ({float}, {str}, {bool}):
            return pl.Series(values)
    except (OverflowError, TypeError):
        pass  # A whole number too large for any dtype.
    except UnicodeError:
        raise InputError("A value is not valid Unicode: it holds half of a surrogate pair. Mend its source.") from None
    return pl.Series([_as_text(value) for value in values], dtype=pl.String)


def _of_mapping(data: Mapping[Any, Any]) -> Table:
    scalars = [name for name, values in data.items() if not _is_column(values)]
    if not scalars:
        return Table.of((str(name), series_of(values)) for name, values in data.items())
    if len(scalars) < len(data):
        name = str(scalars[0])
        raise InputError(
            f"{quoted(name)} holds one value, but other keys hold lists. For columns, give it a list; "
            "for one record, put the record in a list.",
            column=name,
        )
    return table_of_records([data])


def _of_pandas(values: Any) -> pl.Series:
    """Read through numpy where that is possible, so that pandas users do not need pyarrow."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        return pl.Series(values.to_numpy())
    if values.dtype.kind == "M":
        naive = pl.Series(values.to_numpy(dtype="datetime64[us]"))
        return naive.dt.replace_time_zone("UTC") if getattr(values.dtype, "tz", None) else naive
    if hasattr(values.array, "__arrow_array__") and getattr(values.dtype, "storage", None) == "pyarrow":
        return pl.Series(values.array.__arrow_array__())
    return series_of(values.astype(object).to_numpy(na_value=None))


def _is_column(values: Any) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str | bytes | Mapping)


def _as_text(value: Any) -> str | None:
    if value is None or (isinstance(value, float) and value != value):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).isoformat()
    return str(value)
