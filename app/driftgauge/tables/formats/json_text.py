"""JSON and JSON Lines."""

import json
from collections import Counter
from contextlib import suppress
from typing import Any

import pydantic_core

from driftgauge.errors import InputError
from driftgauge.tables.formats.records import table_of_records, table_of_values
from driftgauge.tables.limits import NO_LIMITS, Limits
from driftgauge.tables.reading import Table
from driftgauge.wording import quoted

BOM = b"\xef\xbb\xbf"
_GLANCE_BYTES = 2**14


def parse_json(data: bytes, limits: Limits = NO_LIMITS) -> Any:
    """JSON, with the NaN and Infinity that Python clients write."""
    _check(data, limits)
    try:
        return pydantic_core.from_json(data.removeprefix(BOM))
    except ValueError as error:
        raise _invalid(error, limits) from None


def read_json(text: bytes, limits: Limits) -> Table:
    _check(text, limits)
    try:
        values = pydantic_core.from_json(text)
    except ValueError as error:
        if "trailing characters" not in str(error):
            raise _invalid(error, limits) from None
        return table_of_records(_lines(text, limits), limits)
    return table_of_values(values, limits)


def check_json_size(data: bytes, limits: Limits) -> None:
    """Counted before parsing, since a value of two bytes can take a hundred as a Python object."""
    if len(data) > limits.max_json_values:
        limits.check("max_json_values", sum(map(data.count, (b",", b"{", b"["))))


def _lines(text: bytes, limits: Limits) -> list[Any]:
    limits.check("max_json_values", text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n"))
    records = []
    for row, line in enumerate(filter(bytes.strip, text.splitlines()), 1):
        try:
            records.append(pydantic_core.from_json(line))
        except ValueError as error:
            raise InputError(f"Row {row} is not valid JSON: {error}. Put one record on each line.", row=row) from None
    return records


def _check(data: bytes, limits: Limits) -> None:
    """The fast parser keeps the last of two equal keys. A writer that repeats one does so in the first record."""
    check_json_size(data, limits)
    head = data[:_GLANCE_BYTES].decode(errors="replace").lstrip("\ufeff[ \t\r\n")
    with suppress(json.JSONDecodeError, RecursionError):
        _KEY_CHECKER.raw_decode(head)


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        name, times = Counter(name for name, _ in pairs).most_common(1)[0]
        raise InputError(f"The name {quoted(name)} appears {times} times in one JSON object. Rename one.")


def _invalid(error: ValueError, limits: Limits) -> InputError:
    if "recursion limit" in str(error):
        return limits.refusal("max_nesting")
    return InputError(f"The JSON is not valid: {error}. Correct it and send it again.")


_KEY_CHECKER = json.JSONDecoder(object_pairs_hook=_refuse_repeats, parse_int=len, parse_float=len)
