"""The sizes that a window's signals and scores had, from which later windows learn what is usual."""

import hashlib
import json
from collections.abc import Sequence

from driftgauge.profiles import Segment
from driftgauge.wording import SegmentLabels

# A segment's name, a column, and what was read of it.
Key = tuple[str, str, str]
# The size of each change that one window showed against its baseline, under the parts of its key. It is stored as JSON.
Readings = dict[str, dict[str, dict[str, float]]]
WHOLE_TABLE = ""


def segment_name(segment: Segment | None) -> str:
    return WHOLE_TABLE if segment is None else json.dumps(segment)


def by_key(windows: Sequence[Readings]) -> dict[Key, list[float]]:
    sizes: dict[Key, list[float]] = {}
    for readings in windows:
        for segment, columns in readings.items():
            for column, own in columns.items():
                for reading, size in own.items():
                    sizes.setdefault((segment, column, reading), []).append(size)
    return sizes


def segment_key(segment: SegmentLabels | None) -> str:
    return hashlib.sha256(json.dumps(segment, sort_keys=True).encode()).hexdigest()[:32] if segment else ""
