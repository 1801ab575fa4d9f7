"""The stored form of a profile: a magic word, a format version, a JSON header, then raw little-endian arrays.

In version 2 the header and the arrays are deflated, by a bounded factor. Nothing is executed, so reading takes time
and memory in proportion to the data's size.
"""

import json
import math
import struct
import zlib
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any, get_args

import numpy as np
import pydantic_core

from driftgauge.errors import InputError
from driftgauge.profiles.kinds.categorical import LabelSummary
from driftgauge.profiles.kinds.numeric import NumericSummary
from driftgauge.profiles.layout import WHOLE, Layout, Part
from driftgauge.profiles.summary import SAMPLED_ROWS, ColumnSummary, FillSummary, Summary
from driftgauge.tables import NO_LIMITS, ColumnType, Limits
from driftgauge.tables.formats.json_text import check_json_size
from driftgauge.tables.reading import LONGEST_NAME
from driftgauge.timing import check_timezone, parse_length, rfc3339

MAGIC = b"\x89driftgauge\n"
FORMAT_VERSION = 1
_DEFLATED_VERSION = 2
_LARGEST_PLAIN_SEGMENTS = 4_900_000
_MOST_DEFLATION = 8
_PREAMBLE = struct.Struct(f"<{len(MAGIC)}sHQ")
_DTYPES = ("|u1", "<u2", "<u4", "<u8", "<f4", "<f8")
# Far above any real table, and low enough for thousands of such counts to add up in 64 bits.
_MOST_ROWS = 10**15


@np.errstate(all="ignore")
def encode(layout: Layout, parts: dict[Part, Summary]) -> bytes:
    arrays: list[np.ndarray] = []
    described = [
        {
            "window": part.window and rfc3339(part.window),
            "segment": part.segment,
            "rows": summary.rows,
            "sampled": summary.sampled,
            "columns": {name: _describe(column, arrays) for name, column in summary.columns.items()},
        }
        for part, summary in parts.items()
    ]
    shapes = [(array.dtype.str, len(array)) for array in arrays]
    header = json.dumps(
        {"layout": asdict(layout), "parts": described, "arrays": shapes}, separators=(",", ":")
    ).encode()
    data = b"".join([_PREAMBLE.pack(MAGIC, FORMAT_VERSION, len(header)), header, *(a.data for a in arrays)])
    # Segments repeat their names and hold few values each. Elsewhere deflating saves too little for its time.
    if len(data) > _LARGEST_PLAIN_SEGMENTS and len(parts) > 1 and not any(part.window for part in parts):
        deflated = zlib.compress(data[_PREAMBLE.size :], 1)
        if len(data) <= _MOST_DEFLATION * len(deflated):
            return _PREAMBLE.pack(MAGIC, _DEFLATED_VERSION, len(header)) + deflated
    return data


def decode(data: bytes, limits: Limits = NO_LIMITS) -> tuple[Layout, dict[Part, Summary]]:
    if not data.startswith(MAGIC) or len(data) < _PREAMBLE.size:
        raise InputError("This is not a driftgauge profile. Make one with Profile.to_bytes().")
    _, version, header_size = _PREAMBLE.unpack_from(data)
    if version == _DEFLATED_VERSION:
        data = data[: _PREAMBLE.size] + _inflated(data[_PREAMBLE.size :], limits)
    elif version != FORMAT_VERSION:
        raise InputError(f"The profile has format version {version}, which is not known here. Upgrade driftgauge.")
    text = data[_PREAMBLE.size : _PREAMBLE.size + header_size]
    check_json_size(text, limits)
    try:
        header = pydantic_core.from_json(text)
        limits.check("max_columns", len(header["layout"]["types"]))
        limits.check("max_summaries", len(header["parts"]) * max(1, len(header["layout"]["types"])))
        limits.check("max_cells", sum(_count(length) for _, length in header["arrays"]))
        arrays = _arrays(data, _PREAMBLE.size + header_size, header["arrays"])
        layout = _layout(**header["layout"])
        parts = dict(_part(layout, arrays, **described) for described in header["parts"])
        _require(WHOLE in parts and all(Part(part.window) in parts for part in parts), "a part is missing")
        _require(all(summary.rows <= parts[WHOLE].rows for summary in parts.values()), "a part exceeds the whole")
        held = parts[WHOLE].columns.keys()
        _require(all(summary.columns.keys() <= held for summary in parts.values()), "a part exceeds the whole")
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, StopIteration, RuntimeError) as error:
        raise _damaged(error) from None
    if limits is not NO_LIMITS:
        _check_limits(parts, limits)
    return replace(layout, types={name: kind for name, kind in layout.types.items() if name in held}), parts


def _inflated(deflated: bytes, limits: Limits) -> bytes:
    stream = zlib.decompressobj()
    try:
        data = stream.decompress(deflated, min(_MOST_DEFLATION * len(deflated), limits.max_unpacked_bytes) + 1)
    except zlib.error as error:
        raise _damaged(error) from None
    limits.check("max_unpacked_bytes", len(data))
    if not stream.eof:
        raise _damaged("it is cut short, or unpacks to too much")
    return data


def _damaged(reason: object) -> InputError:
    return InputError(f"The profile is damaged ({str(reason)[:200]!r}). Make it again from its table.")


def _check_limits(parts: dict[Part, Summary], limits: Limits) -> None:
    limits.check("max_windows", len({part.window for part in parts} - {None}))
    limits.check("max_segments", len({part.segment for part in parts} - {None}))
    for part, summary in parts.items():
        texts = [label or "" for label in part.segment or ()]
        for column in summary.columns.values():
            if isinstance(column, LabelSummary):
                texts += [*column.names, *column.undercounts]
            elif isinstance(column, NumericSummary):
                texts.append(column.unparsable_example or "")
        limits.check("max_label_length", max(map(len, texts), default=0))


def _describe(column: ColumnSummary, arrays: list[np.ndarray]) -> dict[str, Any]:
    if isinstance(column, FillSummary):
        return {"count": column.count, "nulls": column.nulls}
    if isinstance(column, LabelSummary):
        counts = {name: getattr(column, name) for name in ("count", "nulls", "ceiling", "undercounts")}
        return {"labels": dict(sorted(column.labels.items())), **counts}
    steps = [bound[1:] - bound[:-1] for bound in ([column.low] if column.complete else [column.low, column.high])]
    arrays += [_narrowest(column.values), _narrowest(column.sample)]
    arrays += [step.astype(np.min_scalar_type(step.max(initial=0)).newbyteorder("<")) for step in steps]
    return {
        "moments": (column.mean, column.squared_deviations),
        "nulls": column.nulls,
        "infinities": column.infinities,
        "unparsable": column.unparsable,
        "example": column.unparsable_example,
        "gamma_sums": column.stored_gamma_sums,
    }


def _narrowest(floats: np.ndarray) -> np.ndarray:
    narrow = floats.astype("<f4")
    return np.ascontiguousarray(floats, "<f8") if np.count_nonzero(abs(narrow - floats) > 0) else narrow


def _arrays(data: bytes, offset: int, shapes: list[Any]) -> Iterator[np.ndarray]:
    for dtype, length in shapes:
        _require(dtype in _DTYPES, "an array has an unknown type")
        array = np.frombuffer(data, dtype, _count(length), offset)
        offset += array.nbytes
        with np.errstate(invalid="ignore"):
            widened = array.astype(np.float64 if array.dtype.kind == "f" else np.int64)
        yield widened


def _layout(types: Any, timestamp: Any, window: Any, timezone: Any, segment_by: Any) -> Layout:
    _require(all(kind in get_args(ColumnType) for kind in types.values()), "a column has an unknown type")
    for name in [*types, *segment_by, "" if timestamp is None else timestamp]:
        _require(isinstance(name, str) and len(name) <= LONGEST_NAME and "\0" not in name, "a column name is wrong")
    try:
        check_timezone(timezone)
        if window is not None:
            parse_length(window)
    except InputError as error:
        raise _damaged(error) from None
    return Layout(types, timestamp, window, timezone, tuple(segment_by))


def _part(
    layout: Layout, arrays: Iterator[np.ndarray], window: Any, segment: Any, rows: Any, sampled: Any, columns: Any
) -> tuple[Part, Summary]:
    _require(min(_count(rows), 1) <= _count(sampled) <= min(rows, SAMPLED_ROWS), "a sample has the wrong size")
    if window is not None:
        window = datetime.fromisoformat(window)
        _require(window.tzinfo == UTC and 900 <= window.year <= 9000, "a window's start is out of range")
    if segment is not None:
        segment = tuple(segment)
        _require(len(segment) == len(layout.segment_by), "a segment does not match segment_by")
        _require(all(label is None or isinstance(label, str) for label in segment), "a segment is not labelled")
    summaries: dict[str, ColumnSummary] = {}
    for name, described in columns.items():
        column: ColumnSummary
        if layout.types[name] == "numeric":
            column = _numeric(arrays, **described)
            _require(len(column.sample) == sampled, "a sample has the wrong size")
            others = column.infinities + column.unparsable
        else:
            column, others = (_labels if layout.types[name] == "categorical" else FillSummary)(**described), 0
        _require(_count(column.count) + _count(column.nulls) + others == rows, "a column's counts do not add up")
        summaries[name] = column
    return Part(window, segment), Summary(rows, summaries, sampled)


def _numeric(
    arrays: Iterator[np.ndarray],
    moments: Any,
    nulls: Any,
    infinities: Any,
    unparsable: Any,
    example: Any,
    gamma_sums: Any,
) -> NumericSummary:
    def ranks() -> np.ndarray:
        steps = next(arrays)
        _require(steps.dtype == np.int64 and len(steps) == len(values), "ranks do not match their values")
        _require(steps.min(initial=0) >= 0 and steps.sum(dtype=float) <= _MOST_ROWS, "ranks are out of range")
        return np.append(0, steps.cumsum())

    values, sample = next(arrays), next(arrays)
    _require(values.dtype == sample.dtype == np.float64, "values are not floats")
    _require(np.isfinite(values).all() and (values[1:] > values[:-1]).all(), "values are out of order")
    _require(not np.isinf(sample).any(), "a sample holds an infinity")
    low = high = ranks()
    if gamma_sums is not None:
        high, (zeros, log_sum) = ranks(), gamma_sums
        gamma_sums = _count(zeros), float(log_sum)
        _require(low[-1] == high[-1] >= max(zeros, 1) and (low <= high).all(), "ranks contradict each other")
    _require((high[1:] > low[:-1]).all(), "a value has no rows")
    mean, squared_deviations = map(float, moments)
    _require(squared_deviations >= 0 or math.isnan(squared_deviations), "a variance is negative")
    _require(example is None or isinstance(example, str), "an example is not text")
    counts = _count(nulls), _count(infinities), _count(unparsable)
    return NumericSummary(values, low, high, mean, squared_deviations, *counts, example, sample, gamma_sums)


def _labels(labels: Any, count: Any, nulls: Any, ceiling: Any, undercounts: Any) -> LabelSummary:
    listed = sum(map(_count, labels.values()))
    _require(all(labels.values()), "a label has no rows")
    _require(listed <= count >= ceiling if _count(ceiling) else listed == count, "label counts do not add up")
    _require(all(_count(missed) <= ceiling for missed in undercounts.values()), "label bounds contradict each other")
    return LabelSummary.of(labels, count, nulls, ceiling, undercounts)


def _count(value: Any) -> int:
    _require(type(value) is int and 0 <= value <= _MOST_ROWS, "a count is out of range")
    return int(value)


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)
