"""File formats. The content decides the format, because names and content types are often wrong."""

import gzip
import io
import zlib
from collections.abc import Callable
from typing import Any

import polars as pl
import pydantic_core

from driftgauge.errors import InputError, TooLargeError
from driftgauge.tables.reading import Limits, ReadOptions, Table
from driftgauge.tables.records import table_of_records, table_of_values

_BOM = b"\xef\xbb\xbf"
_BINARY_FORMATS: dict[bytes, tuple[str, Callable[[io.BytesIO], pl.DataFrame]]] = {
    b"PAR1": ("Parquet", pl.read_parquet),
    b"ARROW1": ("Arrow", pl.read_ipc),
    b"\xff\xff\xff\xff": ("Arrow", pl.read_ipc_stream),
}
_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError)


def unpack(data: bytes, limits: Limits | None = None) -> bytes:
    """`data` without its gzip wrapping, if it has one."""
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.max_unpacked_bytes + 1 if limits else -1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"The gzip data is damaged ({error}). Pack it again.") from None
    if limits and len(unpacked) > limits.max_unpacked_bytes:
        raise TooLargeError(
            f"The data unpacks to more than {limits.max_unpacked_bytes:,} bytes. "
            "Send it in parts, or raise DRIFTGAUGE_MAX_UNPACKED_BYTES."
        )
    if unpacked.startswith(b"\x1f\x8b"):
        raise InputError("The data is gzipped twice. Pack it once.")
    return unpacked


def read_bytes(data: bytes, options: ReadOptions, media_type: str = "") -> Table:
    """A table from an unpacked file. `media_type` only settles whether text is JSON or CSV."""
    for magic, (name, read) in _BINARY_FORMATS.items():
        if data.startswith(magic):
            try:
                return Table.of_frame(read(io.BytesIO(data)))
            except _POLARS_ERRORS as error:
                raise InputError(f"The {name} data is damaged ({_first_line(error)}). Write it again.") from None
    if "parquet" in media_type or "arrow" in media_type:
        raise InputError(f"The data is not {media_type}. With curl, send files with --data-binary.")
    text = data.removeprefix(_BOM).lstrip()
    if not text:
        raise InputError("The data is empty. Send a table as JSON, JSON Lines, CSV, Parquet or Arrow.")
    if "json" in media_type or (text.startswith((b"{", b"[")) and "csv" not in media_type):
        return _read_json(text)
    return _read_csv(text, options)


def parse_json(data: bytes) -> Any:
    """JSON, with the NaN and Infinity that Python clients write."""
    try:
        return pydantic_core.from_json(data.removeprefix(_BOM))
    except ValueError as error:
        raise InputError(f"The JSON is not valid: {error}. Correct it and send it again.") from None


def _read_json(text: bytes) -> Table:
    try:
        return table_of_values(pydantic_core.from_json(text))
    except InputError:
        raise
    except ValueError as error:
        if "trailing characters" not in str(error):
            return table_of_values(parse_json(text))
    records = []
    for row, line in enumerate(filter(bytes.strip, text.splitlines()), 1):
        try:
            records.append(pydantic_core.from_json(line))
        except ValueError as error:
            raise InputError(f"Row {row} is not valid JSON: {error}. Put one record on each line.", row=row) from None
    return table_of_records(records)


def _read_csv(text: bytes, options: ReadOptions) -> Table:
    if b"\n" not in text and b"\r" not in text:
        raise InputError("The CSV data is one line, with no rows. With curl, use --data-binary: -d drops line ends.")
    try:
        # As text: inference by polars drops leading zeros, and looks only at the first rows.
        frame = pl.read_csv(text, has_header=False, infer_schema=False, separator=options.separator)
    except _POLARS_ERRORS as error:
        raise InputError(f"The CSV data cannot be read ({_first_line(error)}). Save it again as UTF-8 CSV.") from None
    body = frame.slice(1)
    if frame.width > 1:
        body = body.filter(pl.any_horizontal(pl.all().is_not_null()))
    return Table.of(zip(((name or "").strip() for name in frame.row(0)), body.get_columns(), strict=True))


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0][:200]
