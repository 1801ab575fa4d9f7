"""Cutting rows into segments, and pooling the segments that are too many."""

from collections.abc import Collection, Mapping
from datetime import datetime

import numpy as np
import polars as pl

from driftgauge.errors import InputError
from driftgauge.profiles.kinds.column_summary import Rows
from driftgauge.profiles.layout import Layout, Part, Segment
from driftgauge.tables import Limits, Table, as_labels
from driftgauge.tables.values.concealing import concealed

# The most that a profile keeps, besides the pool: those of a reference, and as many new ones again.
MOST_KEPT = 200
OTHER_SEGMENTS = "[other segments]"


def is_pool(segment: Segment | None) -> bool:
    return bool(segment and all(label == OTHER_SEGMENTS for label in segment))


def concealed_segment(segment: Segment) -> Segment:
    return tuple(label and concealed(label) for label in segment)


def pooled(
    sizes: Mapping[Segment, int], known: Collection[Segment], most: int, fewest_rows: int = 0
) -> dict[Segment, Segment]:
    """Where each segment's rows go. The `known` ones are kept, and then the largest, up to `most` in all."""
    known = set(known)
    ranked = sorted(
        (
            segment
            for segment, rows in sizes.items()
            if not is_pool(segment) and (rows >= fewest_rows or segment in known)
        ),
        key=lambda segment: (segment not in known, -sizes[segment], repr(segment)),
    )
    kept = set(ranked[: min(MOST_KEPT, max(most, len(known.intersection(ranked))))])
    return {segment: segment if segment in kept else (OTHER_SEGMENTS,) * len(segment) for segment in sizes}


def cut_into_segments(
    table: Table, layout: Layout, windows: Mapping[datetime | None, Rows], limits: Limits
) -> dict[Part, Rows]:
    parts: dict[Part, Rows] = {Part(start): rows for start, rows in windows.items()}
    if not layout.segment_by or not table.rows:
        return parts
    segments, codes = _coded(table, layout, limits)
    for start, rows in windows.items():
        positions = np.arange(table.rows) if rows is None else rows
        present = codes[positions]
        ends = np.bincount(present, minlength=len(segments)).cumsum()
        for segment, found in zip(segments, np.split(positions[present.argsort(kind="stable")], ends), strict=False):
            if len(found):
                parts[Part(start, segment)] = found
        limits.check("max_summaries", len(parts))
    return parts


def _coded(table: Table, layout: Layout, limits: Limits) -> tuple[list[Segment], np.ndarray]:
    """The segments, and the place of each row's among them."""
    keys = pl.DataFrame(
        {f"key_{index}": as_labels(table.require(name, "segment_by")) for index, name in enumerate(layout.segment_by)}
    )
    groups = keys.with_row_index("rows").group_by(keys.columns, maintain_order=True).agg("rows")
    if layout.known_segments is None and groups.height > limits.max_segments:
        raise InputError(f"{limits.refusal('max_segments')} There are {groups.height:,}.", field="segment_by")
    found, lengths = [concealed_segment(row) for row in groups.drop("rows").rows()], groups["rows"].list.len().to_list()
    sizes: dict[Segment, int] = {}
    for segment, length in zip(found, lengths, strict=True):
        sizes[segment] = sizes.get(segment, 0) + length
    targets = pooled(sizes, layout.known_segments or (), limits.max_segments)
    places = {segment: place for place, segment in enumerate(dict.fromkeys(targets.values()))}
    codes = np.empty(table.rows, np.uint8)
    codes[groups["rows"].explode().to_numpy()] = np.repeat([places[targets[segment]] for segment in found], lengths)
    return list(places), codes
