"""The stored form of a profile: a magic word, a format version, a JSON header, then raw little-endian arrays.

Versions 1 and 2 are only read. They lack some fields, and 2 deflates the header and the arrays by a bounded factor.
Nothing is executed, so reading takes time and memory in proportion to the data's size.
"""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pydantic_core

from driftgauge.errors import InputError
from driftgauge.profiles.distinct import Distinct
from driftgauge.profiles.kinds import KINDS
from driftgauge.profiles.layout import CUT_OPTIONS, WHOLE, Layout, Part
from driftgauge.profiles.model.model_summary import ModelSummary
from driftgauge.profiles.model.roles import Roles
from driftgauge.profiles.segments import MOST_KEPT, concealed_segment
from driftgauge.profiles.stored_fields import as_count, fields_of, require, too_new
from driftgauge.profiles.summary import Summary, merged_by_part, most_sampled
from driftgauge.profiles.tallies import decode_tallies, encode_tallies
from driftgauge.tables import NO_LIMITS, Limits, tidy_labels, timestamp_columns
from driftgauge.tables.formats.json_text import check_json_size
from driftgauge.tables.reading import LONGEST_NAME
from driftgauge.timing import EPOCH, INSTANT, check_timezone, epoch_micros, parse_length, rfc3339
from driftgauge.wording import quoted

MAGIC = b"\x89driftgauge\n"
FORMAT_VERSION = 3
_DEFLATED_VERSION = 2
_MOST_DEFLATION = 8
_PREAMBLE = struct.Struct(f"<{len(MAGIC)}sHQ")
_DTYPES = ("|u1", "<u2", "<u4", "<u8", "<f4", "<f8")


@np.errstate(all="ignore")
def encode(layout: Layout, parts: dict[Part, Summary]) -> bytes:
    arrays: list[np.ndarray] = []
    described = [
        {
            "window": part.window and rfc3339(part.window),
            "segment": part.segment,
            "rows": summary.rows,
            "sampled": summary.sampled,
            "columns": {name: column.encode(arrays) for name, column in summary.columns.items()},
            "distinct": bool(summary.distinct and summary.distinct.encode(arrays)),
            "newest": summary.newest and epoch_micros(summary.newest),
            "volumes": [(epoch_micros(start), rows) for start, rows in summary.volumes.items()],
            "tallies": encode_tallies(summary.tallies, arrays),
            **({"model": summary.model.encode(arrays)} if summary.model else {}),
        }
        for part, summary in parts.items()
    ]
    arrays = [_narrowest(array) for array in arrays]
    shapes = [(array.dtype.str, len(array)) for array in arrays]
    cut = {"types": layout.types} | {option: getattr(layout, option) for option in CUT_OPTIONS}
    cut |= {"model": layout.model.as_options()} if layout.model else {}
    header = pydantic_core.to_json({"layout": cut, "parts": described, "arrays": shapes})
    return b"".join([_PREAMBLE.pack(MAGIC, FORMAT_VERSION, len(header)), header, *(a.data for a in arrays)])


@np.errstate(all="ignore")
def decode(data: bytes, limits: Limits = NO_LIMITS) -> tuple[Layout, dict[Part, Summary]]:
    if not data.startswith(MAGIC) or len(data) < _PREAMBLE.size:
        raise InputError("This is not a driftgauge profile. Make one with Profile.to_bytes().")
    _, version, header_size = _PREAMBLE.unpack_from(data)
    if version == _DEFLATED_VERSION:
        data = data[: _PREAMBLE.size] + _inflated(data[_PREAMBLE.size :], limits)
    elif version not in (1, FORMAT_VERSION):
        raise too_new(f"format version {version}")
    text = data[_PREAMBLE.size : _PREAMBLE.size + header_size]
    check_json_size(text, limits)
    try:
        stored_layout, stored_parts, shapes = fields_of(pydantic_core.from_json(text), "layout", "parts", "arrays")
        limits.check("max_columns", len(stored_layout["types"]))
        limits.check("max_summaries", len(stored_parts) * max(1, len(stored_layout["types"])))
        limits.check("max_cells", sum(as_count(length) for _, length in shapes))
        arrays, layout = _arrays(data, _PREAMBLE.size + header_size, shapes), _layout(stored_layout)
        # Segments of an older format may now be spelled alike, or get the same hash.
        parts = merged_by_part((_part(stored, layout, arrays) for stored in stored_parts), layout.types)
        require(WHOLE in parts and all(Part(part.window) in parts for part in parts), "a part is missing")
        require(all(summary.rows <= parts[WHOLE].rows for summary in parts.values()), "a part exceeds the whole")
        require(all(Part(None, part.segment) in parts for part in parts), "a part is missing")
        require(sum(parts[WHOLE].volumes.values()) <= parts[WHOLE].rows, "a part exceeds the whole")
        held = parts[WHOLE].columns.keys()
        require(all(summary.columns.keys() <= held for summary in parts.values()), "a part exceeds the whole")
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, StopIteration, RuntimeError) as error:
        raise _damaged(error) from None
    _check_limits(parts, limits)
    if version < FORMAT_VERSION:
        volumes = {part.window: summary.rows for part, summary in parts.items() if part.window and not part.segment}
        parts[WHOLE] = replace(parts[WHOLE], volumes=dict(sorted(volumes.items())))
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
    if len({part.segment for part in parts} - {None}) > MOST_KEPT + 1:
        raise _damaged("it has too many segments")
    for part, summary in parts.items():
        texts = [label or "" for label in part.segment or ()]
        texts += [text for column in summary.columns.values() for text in column.texts()]
        limits.check("max_label_length", max(map(len, texts), default=0))


def _narrowest(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind != "f":
        return array.astype(f"<u{np.min_scalar_type(np.maximum.reduce(array, initial=0)).itemsize}")
    narrow = array.astype("<f4")
    return np.ascontiguousarray(array, "<f8") if np.count_nonzero(abs(narrow - array) > 0) else narrow


def _arrays(data: bytes, offset: int, shapes: list[Any]) -> Iterator[np.ndarray]:
    for dtype, length in shapes:
        require(dtype in _DTYPES, "an array has an unknown type")
        array = np.frombuffer(data, dtype, as_count(length), offset)
        offset += array.nbytes
        yield array.astype(np.float64 if dtype[1] == "f" else np.int64)


def _layout(stored: dict[str, Any]) -> Layout:
    types, timestamp, window, timezone, segment_by, model = fields_of(stored, "types", *CUT_OPTIONS, model=None)
    if unknown := set(types.values()) - KINDS.keys():
        raise too_new(f"the column type {quoted(min(unknown))}")
    if not isinstance(timestamp, str | None):
        day, time = timestamp
        timestamp = day, time
    for name in [*types, *segment_by, *timestamp_columns(timestamp)]:
        require(isinstance(name, str) and len(name) <= LONGEST_NAME and "\0" not in name, "a column name is wrong")
    try:
        check_timezone(timezone)
        if window is not None:
            parse_length(window)
    except InputError as error:
        raise _damaged(error) from None
    return Layout(
        types, timestamp, window, timezone, tuple(segment_by), model=None if model is None else Roles.decode(model)
    )


def _part(stored: dict[str, Any], layout: Layout, arrays: Iterator[np.ndarray]) -> tuple[Part, Summary]:
    window, segment, rows, sampled, columns, counted, newest, volumes, tallies, model = fields_of(
        stored, "window", "segment", "rows", "sampled", "columns",
        distinct=False, newest=None, volumes=(), tallies=(), model=None,
    )  # fmt: skip
    most = most_sampled(model=model is not None)
    require(min(as_count(rows), 1) <= as_count(sampled) <= min(rows, most), "a sample has the wrong size")
    if window is not None:
        window = datetime.fromisoformat(window)
        require(window.tzinfo == UTC and 900 <= window.year <= 9000, "a window's start is out of range")
    if segment is not None:
        segment = tuple(segment)
        require(len(segment) == len(layout.segment_by), "a segment does not match segment_by")
        require(all(label is None or isinstance(label, str) for label in segment), "a segment is not labelled")
        segment = concealed_segment(tuple(label and tidy_labels([label])[0] for label in segment))
    summaries = {name: KINDS[layout.types[name]].decode(fields, arrays, sampled) for name, fields in columns.items()}
    require(all(column.rows == rows for column in summaries.values()), "a column's counts do not add up")
    distinct = Distinct.decode(arrays, rows) if counted else None
    newest = None if newest is None else _instant(newest)
    volumes = {_instant(start): as_count(count) for start, count in sorted(volumes)}
    tallies = decode_tallies(tallies, arrays, rows)
    require(model is None or layout.model, "a model has no columns")
    model = (
        ModelSummary.decode(model, arrays, layout.model, sampled, rows) if layout.model and model is not None else None
    )
    return Part(window, segment), Summary(
        rows, summaries, sampled, distinct, newest, volumes, tallies=tallies, model=model
    )


def _instant(stored: Any) -> datetime:
    instant: datetime = EPOCH + stored * INSTANT
    require(type(stored) is int and 900 <= instant.year <= 9000, "a time is out of range")
    return instant
