"""The profile: the summaries of a table's parts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from driftgauge.errors import InputError
from driftgauge.profiles.encoding import decode, encode
from driftgauge.profiles.kinds import KINDS
from driftgauge.profiles.layout import MOST_SEGMENTS, WHOLE, Layout, Part, Segment
from driftgauge.profiles.summary import SAMPLED_ROWS, Summary
from driftgauge.tables import NO_LIMITS, ColumnType

# With this many points a shrunk CDF is within about 0.0001, which moves `js` by under 0.003.
POINTS = 4096
# Segments share one such budget, and a quarter of a sample, but each keeps at least this many points.
_FEWEST_POINTS = 48
# Merged batches may hold more segments than one batch can.
_STORED_LIMITS = NO_LIMITS.model_copy(update={"max_segments": 2 * MOST_SEGMENTS})


@dataclass(frozen=True, eq=False)
class Profile:
    """A mergeable summary of a table. Make one with `driftgauge.profile`.

    It holds a summary of the whole table and, if the table was cut, of each window, each segment and each segment
    of each window. The whole is kept beside its parts so that it stays precise however many parts there are.
    """

    layout: Layout
    parts: dict[Part, Summary]

    def __repr__(self) -> str:
        return f"<Profile of {self.rows:,} rows and {len(self.layout.types):,} columns>"

    @property
    def whole(self) -> Summary:
        return self.parts[WHOLE]

    @property
    def rows(self) -> int:
        return self.whole.rows

    @property
    def segments(self) -> list[Segment]:
        """Largest first."""
        found = [part.segment for part in self.parts if part.window is None and part.segment is not None]
        return sorted(found, key=lambda segment: (-self.parts[Part(None, segment)].rows, repr(segment)))

    def windows(self, segment: Segment | None = None) -> dict[datetime, Summary]:
        """The summary of each window by its start, oldest first."""
        starts = sorted(part.window for part in self.parts if part.window and part.segment == segment)
        return {start: self.parts[Part(start, segment)] for start in starts}

    def split_by_window(self) -> dict[datetime, "Profile"]:
        grouped: dict[datetime, dict[Part, Summary]] = defaultdict(dict)
        for part, summary in self.parts.items():
            if part.window:
                grouped[part.window][Part(None, part.segment)] = summary
        return {start: Profile(self.layout, grouped[start]) for start in sorted(grouped)}

    def as_window(self, start: datetime) -> "Profile":
        """This profile with all its rows counted as the one window that begins at `start`."""
        undated = self.without_windows().parts
        return Profile(self.layout, undated | {Part(start, part.segment): undated[part] for part in undated})

    def without_windows(self) -> "Profile":
        return Profile(self.layout, {part: summary for part, summary in self.parts.items() if part.window is None})

    def retyped(self, types: Mapping[str, ColumnType]) -> "Profile":
        """This profile under other column types. A column whose values were not kept can only be `ignored`."""
        changed = {
            name: types[name]
            for name, kind in self.layout.types.items()
            if types.get(name, "empty") not in (kind, "empty")
        }
        if not changed:
            return self
        for name, kind in changed.items():
            converted = (summary.column_as(name, kind) for summary in self.parts.values())
            if KINDS[kind].keeps_values and not all(column.keeps_values for column in converted):
                changed[name] = "ignored"
        parts = {
            part: replace(
                summary,
                columns=summary.columns
                | {name: summary.column_as(name, kind) for name, kind in changed.items() if name in summary.columns},
            )
            for part, summary in self.parts.items()
        }
        return Profile(replace(self.layout, types=self.layout.types | changed), parts)

    @staticmethod
    def merge(profiles: Iterable["Profile"]) -> "Profile":
        """The profile of all the rows of these profiles, which must be typed and cut alike."""
        profiles = list(profiles)
        if not profiles:
            raise InputError("There are no profiles to merge. Give at least one.")
        if len(profiles) == 1:
            return profiles[0]
        layout = Layout.merge([profile.layout for profile in profiles])
        grouped: dict[Part, list[Summary]] = defaultdict(list)
        for profile in profiles:
            for part, summary in profile.parts.items():
                grouped[part].append(summary)
        return Profile(layout, {part: Summary.merge(summaries, layout.types) for part, summaries in grouped.items()})

    def shrink(self, *, coarse_windows: bool = False) -> "Profile":
        """A profile whose size does not depend on its number of rows.

        With `coarse_windows` the windows share one budget: enough to learn how they vary, not to be scored.
        """
        segments = set(self.segments[: 2 * MOST_SEGMENTS])
        window_count = len(self.windows())
        parts = {}
        for part, summary in self.parts.items():
            if part.segment is not None and part.segment not in segments:
                continue
            points, sampled = POINTS, SAMPLED_ROWS
            if part.segment is not None:
                points, sampled = POINTS // max(2, len(segments)), SAMPLED_ROWS // (4 * len(segments))
            if coarse_windows and part.window:
                points, sampled = points // max(1, window_count // 4), sampled // max(1, window_count // 4)
            parts[part] = summary.shrink(max(_FEWEST_POINTS, points), max(1, sampled))
        return Profile(self.layout, parts)

    def to_bytes(self) -> bytes:
        """The shrunk profile as data only, with a format version."""
        return encode(self.layout, self.shrink().parts)

    @staticmethod
    def from_bytes(data: bytes) -> "Profile":
        """Read what `to_bytes` wrote. The data is checked, so it may come from anywhere."""
        return Profile(*decode(data, _STORED_LIMITS))
