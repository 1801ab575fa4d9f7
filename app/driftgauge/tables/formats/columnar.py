"""Parquet and Arrow."""

import io

import polars as pl

from driftgauge.errors import InputError
from driftgauge.tables.formats.records import table_of_frame
from driftgauge.tables.limits import Limits
from driftgauge.tables.reading import Reading, Table
from driftgauge.wording import quoted

COLUMNAR_MAGIC = (b"PAR1", b"ARROW1\0\0", b"\xff\xff\xff\xff")
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError, TypeError)


def read_columnar(data: bytes, reading: Reading) -> Table:
    limits, parquet = reading.limits, data.startswith(b"PAR1")
    try:
        if data.startswith(b"\xff"):
            frame = pl.read_ipc_stream(io.BytesIO(data))
        else:
            scan = pl.scan_parquet(io.BytesIO(data)) if parquet else pl.scan_ipc(io.BytesIO(data))
            # The file states its shape, so one that is too large is refused before any of it is unpacked.
            limits.check_shape(scan.select(pl.len()).collect().item(), scan.collect_schema().len())
            frame = scan.collect()
        table = table_of_frame(frame, limits)
        if reading.trusted:
            return table
        # Dictionaries go back to text, or the server would keep every label that it was ever sent.
        columns = {name: _undictionaried(values) for name, values in table.columns.items()}
        limits.check("max_unpacked_bytes", sum(_size(values, limits, 1) for values in columns.values()))
        return Table(columns, table.rows)
    except InputError:
        raise
    except POLARS_ERRORS as error:
        if not reading.trusted and "alloc" in str(error).lower():
            raise limits.refusal("max_unpacked_bytes") from None
        raise damaged("Parquet" if parquet else "Arrow", error) from None


def damaged(kind: str, error: BaseException) -> InputError:
    reason = quoted(str(error).partition("\n")[0], 200)
    return InputError(f"The {kind} data is damaged ({reason}). Write it again.")


def _undictionaried(values: pl.Series) -> pl.Series:
    return values.cast(pl.String) if values.dtype in (pl.Categorical, pl.Enum) else values


def _size(values: pl.Series, limits: Limits, depth: int) -> float:
    """The bytes that the column takes once each row has its own copy of a value that many rows share."""
    limits.check("max_nesting", depth)
    if values.dtype == pl.Struct:
        return sum(_size(field, limits, depth + 1) for field in values.struct.unnest())
    if values.dtype.is_nested():
        return _size(_undictionaried(values.explode()), limits, depth + 1)
    if values.dtype in (pl.String, pl.Binary):
        return int(values.cast(pl.Binary).bin.size().cast(pl.Int64).sum()) + len(values)
    return max(values.estimated_size(), len(values))
