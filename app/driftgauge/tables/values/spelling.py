"""Any value as text, spelled the same way whatever held it."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any
from unicodedata import normalize
from uuid import UUID

import numpy as np
import polars as pl

from driftgauge.errors import InputError

_RESPELT = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false", "-0": "0"}
# As programs write fractions and floats. 007 and 12E4 are codes, and 1,5 may be a list.
_FLOAT = re.compile(r"-?(?:0|[1-9][0-9]*|(?=\.[0-9]))(?:\.[0-9]+(?:[eE][+-]?[0-9]{1,2})?|[eE][+-][0-9]{1,2}|,00?)")
_COLLECTIONS = (Mapping, list, tuple, set, frozenset, np.ndarray)


def as_text(values: pl.Series) -> pl.Series:
    if isinstance(values.dtype, pl.String):
        return values
    if values.dtype.is_float():
        # 7.0 is the label 7: pandas turns whole numbers into floats as soon as one is missing.
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if is_plain(values) or values.dtype == pl.Null or values.is_empty():
        return values.cast(pl.String) if len(values) else pl.Series(dtype=pl.String)
    hashes = values.hash()
    firsts = hashes.arg_unique()
    try:
        spelled = pl.Series(list(map(text_of, values[firsts].to_list())), dtype=pl.String)
    except (pl.exceptions.PanicException, OverflowError, ValueError):
        raise InputError("A date or a duration is too large to write down. Correct it, or ignore its column.") from None
    return hashes.replace_strict(hashes[firsts], spelled, return_dtype=pl.String)


def is_plain(values: pl.Series) -> bool:
    """Whether polars can write it as text."""
    return not (values.dtype.is_nested() or isinstance(values.dtype, (pl.Binary, pl.Duration, pl.Null)))


def text_of(value: Any) -> str | None:
    if isinstance(value, str):
        return value
    if isinstance(value, _COLLECTIONS):
        return str(_inner(value))
    if _is_null(value):
        return None
    if isinstance(value, np.timedelta64):
        return f"PT{value / np.timedelta64(1, 's'):.6f}S"
    if isinstance(value, timedelta):
        return f"PT{value.total_seconds():.6f}S"
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).isoformat()
    return _of_bytes(value) if isinstance(value, bytes) else str(value)


def tidy_labels(cells: list[str]) -> list[str]:
    """Without outer spaces, and with one spelling of each letter, space and number, and of true and false."""
    labels = [normalize("NFC", cell.strip().replace("\u00a0", " ")) for cell in cells]
    if any(map("".join(labels).__contains__, ".,+-")) and any(map(_FLOAT.fullmatch, labels)):
        labels = [_shortest(label) if _FLOAT.fullmatch(label) else label for label in labels]
    return list(map(_RESPELT.get, labels, labels))


def _shortest(number: str) -> str:
    whole, _, fraction = format(Decimal(number.replace(",", ".")), "f").partition(".")
    shortest = f"{whole}.{fraction.rstrip('0')}".removesuffix(".")
    return "0" if shortest == "-0" else shortest


def _is_null(value: Any) -> bool:
    # pandas' NA cannot be compared, even with itself.
    return value is None or type(value).__name__ == "NAType" or (value != value) is True or (value != value) is np.True_


def _inner(value: Any) -> Any:
    """What a list holds, as JSON would give it back. Arrow pads records with nulls, and makes floats of integers."""
    if isinstance(value, np.ndarray) or (isinstance(value, np.generic) and value.dtype.kind not in "mM"):
        value = value.tolist()
    if isinstance(value, str | int):
        return value
    if isinstance(value, float | Decimal):
        number = float(value)
        return None if number != number else int(number) if number.is_integer() and abs(number) < 2**53 else number
    if isinstance(value, Mapping):
        fields = {str(name): _inner(field) for name, field in value.items()}
        return {name: fields[name] for name in sorted(fields) if fields[name] is not None}
    if isinstance(value, set | frozenset):
        return sorted(map(_inner, value), key=str)
    return list(map(_inner, value)) if isinstance(value, list | tuple) else text_of(value)


def _of_bytes(value: bytes) -> str:
    """Older Parquet writers store text as bytes, and most store a UUID so."""
    if len(value) == 16 and not value.isascii():
        return str(UUID(bytes=value))
    return value.decode(errors="backslashreplace")
