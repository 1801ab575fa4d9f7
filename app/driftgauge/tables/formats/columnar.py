"""Parquet and Arrow."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from driftgauge.errors import InputError
from driftgauge.tables.formats.converting import converted
from driftgauge.tables.formats.records import table_of_frame
from driftgauge.tables.limits import Limits
from driftgauge.tables.reading import Reading, Table
from driftgauge.wording import quoted

COLUMNAR_MAGIC = (b"PAR1", b"ARROW1\0\0", b"\xff\xff\xff\xff")
_PERIODS = {"Y": "Y", "A": "Y", "Q": "3M", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "s": "s"}


def read_columnar(data: bytes, reading: Reading) -> Table:
    import pyarrow as pa

    limits, parquet = reading.limits, data.startswith(b"PAR1")
    try:
        with refusing_damage("Parquet" if parquet else "Arrow"):
            if parquet:
                file = open_parquet_file(pa.BufferReader(data))
                # The file states its shape, so one that is too large is refused before any of it is unpacked.
                limits.check_shape(file.metadata.num_rows, len(file.schema_arrow))
                table = table_of_parquet(file, file.read(), limits)
            else:
                arrow = (pa.ipc.open_stream if data.startswith(b"\xff") else pa.ipc.open_file)(data).read_all()
                limits.check_shape(arrow.num_rows, arrow.num_columns)
                arrow.validate(full=True)
                table = table_of_arrow(arrow, limits)
    except MemoryError:
        if reading.trusted:
            raise
        raise limits.refusal("max_unpacked_bytes") from None
    if not reading.trusted:
        columns = [*table.columns.values(), *table.spare.values()]
        limits.check("max_unpacked_bytes", sum(_size(values, limits, 1) for values in columns))
    return table


def open_parquet_file(file: Path | Any) -> Any:
    import pyarrow.parquet

    # With a buffer, a batch can be read without the whole of its row group.
    return pyarrow.parquet.ParquetFile(file, coerce_int96_timestamp_unit="us", buffer_size=2**18, pre_buffer=False)


def table_of_parquet(file: Any, arrow: Any, limits: Limits, first_row: int = 0) -> Table:
    """Some rows of the file, with what only its own schema says of them."""
    import pyarrow as pa

    arrow.validate(full=True)  # Text is not checked as it is read.
    stored = [file.schema.column(place) for place in range(len(file.schema))]
    names = arrow.column_names
    for name in {column.path for column in stored if column.converted_type == "INTERVAL"}.intersection(names):
        spans = [cell and np.frombuffer(cell, "<u4").tolist() for cell in arrow[name].to_pylist()]
        millis = [span and (30 * span[0] + span[1]) * 86_400_000 + span[2] for span in spans]
        arrow = arrow.set_column(names.index(name), name, pa.array(millis, pa.duration("ms")))
    table = table_of_arrow(arrow, limits, first_row)
    # Spark, Hive and Impala store instants so, and name no zone.
    for name in {column.path for column in stored if column.physical_type == "INT96"} & table.columns.keys():
        if isinstance(table.columns[name].dtype, pl.Datetime):
            table.columns[name] = table.columns[name].dt.replace_time_zone("UTC")
    return table


def table_of_arrow(arrow: Any, limits: Limits, first_row: int = 0) -> Table:
    named = list(zip(arrow.column_names, arrow.columns, strict=True))
    notes = json.loads((arrow.schema.metadata or {}).get(b"pandas", "{}"))
    kinds = {column.get("field_name"): column.get("numpy_type") for column in notes.get("columns", ())}
    named = [(name, _as_pandas_held_it(values, str(kinds.get(name)))) for name, values in named]
    # pandas saves an index of evenly spaced numbers as a note, and not as a column.
    for index in notes.get("index_columns", ()):
        if isinstance(index, dict) and index["name"] is not None and str(index["name"]) not in arrow.column_names:
            named.insert(0, (index["name"], index["start"] + index["step"] * (first_row + np.arange(arrow.num_rows))))
    return table_of_frame(named, limits)


def _as_pandas_held_it(values: Any, kind: str) -> Any:
    """Periods are saved as their count since 1970."""
    period = re.fullmatch(r"period\[(\w+)(-\w+)?\]", kind)
    if not period or period[1] not in _PERIODS:
        return values
    return np.asarray(converted(values)).astype(f"M8[{_PERIODS[period[1]]}]")


@contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        reason = quoted(str(error).partition("\n")[0], 200)
        raise InputError(f"The {kind} data is damaged ({reason}). Write it again.") from None


def _size(values: pl.Series, limits: Limits, depth: int) -> float:
    """The bytes that the column takes once each row has its own copy of a value that many rows share."""
    limits.check("max_nesting", depth)
    if values.dtype == pl.Struct:
        return sum(_size(field, limits, depth + 1) for field in values.struct.unnest())
    if values.dtype.is_nested():
        # A map is held as a list of pairs.
        lists = values if values.dtype in (pl.List, pl.Array) else values.to_physical()
        return _size(lists.explode(), limits, depth + 1)
    if values.dtype in (pl.String, pl.Binary, pl.Categorical, pl.Enum):
        cells = values if values.dtype == pl.Binary else values.cast(pl.String)
        return int(cells.cast(pl.Binary).bin.size().cast(pl.Int64).sum()) + len(values)
    return max(values.estimated_size(), len(values))
