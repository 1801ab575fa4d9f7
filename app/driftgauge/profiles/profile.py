"""The profile: the summaries of a table's parts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from driftgauge.errors import InputError
from driftgauge.profiles.encoding import decode, encode
from driftgauge.profiles.hashed_labels import FEWEST_QUOTED, FEWEST_ROWS, MOST_NAMED
from driftgauge.profiles.kinds import KINDS
from driftgauge.profiles.kinds.categorical import LabelSummary
from driftgauge.profiles.layout import WHOLE, Layout, Part, Segment
from driftgauge.profiles.model.outcomes import Labels
from driftgauge.profiles.model.roles import Roles
from driftgauge.profiles.rules import Rule
from driftgauge.profiles.segments import MOST_KEPT, pooled
from driftgauge.profiles.summary import SAMPLED_ROWS, Summary, merged_by_part, most_sampled
from driftgauge.profiles.vocabulary import Vocabulary
from driftgauge.tables import ColumnType

# With this many points a shrunk CDF is within about 0.0001, which moves `js` by under 0.003.
POINTS = 4096
# Segments share one such budget, and a quarter of a sample, but each keeps at least this many points.
_FEWEST_POINTS = 48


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

    @property
    def volumes(self) -> Mapping[datetime, int]:
        """The rows of each window by its start, oldest first, even of a window that has no summary."""
        return self.whole.volumes

    @property
    def newest(self) -> datetime | None:
        """The newest event time, if any was read."""
        return self.whole.newest

    @property
    def large_vocabularies(self) -> set[str]:
        """The columns with so many labels that the rare ones are kept as hashes."""
        return large_vocabularies_of(label_columns([self]))

    def windows(self, segment: Segment | None = None) -> dict[datetime, Summary]:
        """The summary of each window by its start, oldest first."""
        starts = sorted(part.window for part in self.parts if part.window and part.segment == segment)
        return {start: self.parts[Part(start, segment)] for start in starts}

    def split_by_window(self) -> dict[datetime, "Profile"]:
        grouped: dict[datetime, dict[Part, Summary]] = defaultdict(dict)
        for part, summary in self.parts.items():
            if part.window:
                volumes = {part.window: summary.rows} if part.segment is None else {}
                grouped[part.window][Part(None, part.segment)] = replace(summary, volumes=volumes)
        return {start: Profile(self.layout, grouped[start]) for start in sorted(grouped)}

    def as_window(self, start: datetime) -> "Profile":
        """This profile with all its rows counted as the one window that begins at `start`."""
        undated = self.without_windows().parts
        dated = {Part(start, part.segment): replace(summary, volumes={}) for part, summary in undated.items()}
        return Profile(self.layout, undated | dated | {WHOLE: replace(self.whole, volumes={start: self.rows})})

    def without_windows(self) -> "Profile":
        parts = {part: summary for part, summary in self.parts.items() if part.window is None}
        return Profile(self.layout, parts) if len(parts) < len(self.parts) else self

    def without_columns(self, names: Collection[str]) -> "Profile":
        def without(columns: Mapping[str, Any]) -> dict[str, Any]:
            return {name: column for name, column in columns.items() if name not in names}

        parts = {part: replace(summary, columns=without(summary.columns)) for part, summary in self.parts.items()}
        return Profile(replace(self.layout, types=without(self.layout.types)), parts)

    def tallying_only(self, wanted: Callable[[Rule], bool]) -> "Profile":
        parts = {
            part: replace(summary, tallies={rule: tally for rule, tally in summary.tallies.items() if wanted(rule)})
            for part, summary in self.parts.items()
            if summary.tallies
        }
        return Profile(self.layout, self.parts | parts)

    def ignoring(self, names: Collection[str]) -> "Profile":
        """With nothing of these columns but how many cells are filled."""
        kept = self.under(None) if self.layout.model and set(names) & set(self.layout.model.names) else self
        return kept.retyped(dict.fromkeys(names, "ignored")).tallying_only(lambda rule: rule.column not in names)

    def under(self, model: Roles | None) -> "Profile":
        """As far as it serves for this model. What was kept of another is dropped."""
        if model == self.layout.model:
            return self
        parts = {
            part: replace(summary, model=None).shrink(POINTS, SAMPLED_ROWS) for part, summary in self.parts.items()
        }
        return Profile(replace(self.layout, model=model), parts).without_columns(model.unscored if model else ())

    def with_labels(self, labels: Labels) -> "Profile":
        parts = {
            part: replace(summary, model=summary.model.with_labels(labels))
            for part, summary in self.parts.items()
            if summary.model and len(labels)
        }
        return Profile(self.layout, self.parts | parts)

    def with_columns_of(self, other: "Profile", names: Collection[str]) -> "Profile":
        """A reference whose named columns are those of `other`, or are gone if it lacks them.

        It can be judged against, but not stored or merged, since its columns come from different rows.
        """
        taken = frozenset(names)
        types = {
            name: kind for name, kind in self.layout.types.items() if name not in taken - other.layout.types.keys()
        }
        types |= {name: kind for name, kind in other.layout.types.items() if name in taken}
        parts = {
            part: summary.with_columns_of(None if part.window else other.parts.get(part), taken)
            for part, summary in self.parts.items()
        }
        return Profile(replace(self.layout, types=types), parts)

    def retyped(self, types: Mapping[str, ColumnType]) -> "Profile":
        """This profile under other column types. A column whose values were not kept can only be `ignored`."""
        wanted = replace(self.layout, types=dict(types))
        types = wanted.types | dict.fromkeys(filter(wanted.ignores, self.layout.types), "ignored")
        changed = {
            name: types[name]
            for name, kind in self.layout.types.items()
            if types.get(name, "empty") not in (kind, "empty")
        }
        if not changed:
            return self
        for name, kind in changed.items():
            converted = (summary.column_as(name, kind) for summary in self.parts.values())
            if not all(type(column) is KINDS[kind] for column in converted):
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

    def pooled(
        self, known_segments: Collection[Segment] | None = None, large: Collection[str] = (), fewest_rows: int = 0
    ) -> "Profile":
        """With no more segments than a profile keeps: the known ones, then the largest, and a pool of the rest.

        A new segment of under `fewest_rows` is pooled too, since it may be a person. It takes more rows if a segment
        column has a `large` vocabulary.
        """
        if not self.layout.segment_by:
            return self
        sizes = {segment: self.parts[Part(None, segment)].rows for segment in self.segments}
        crowded = known_segments is not None and any(name in large for name in self.layout.segment_by)
        targets = pooled(sizes, known_segments or (), MOST_KEPT, FEWEST_ROWS if crowded else fewest_rows)
        if all(segment == target for segment, target in targets.items()):
            return self
        moved = ((Part(start, segment and targets[segment]), one) for (start, segment), one in self.parts.items())
        return Profile(self.layout, merged_by_part(moved, self.layout.types))

    def naming_only(self, common: Mapping[str, Vocabulary]) -> "Profile":
        """With all but the `common` labels of those columns hashed in every part. What does not change is not copied.

        A window or a segment also gets back the names of the common ones.
        """
        changed = {}
        for part, summary in self.parts.items():
            columns: dict[str, LabelSummary] = {}
            for name, labels in common.items():
                if isinstance(column := summary.columns.get(name), LabelSummary):
                    named = (column if part == WHOLE else column.with_names_of(labels)).naming_only(labels)
                    columns |= {} if named is column else {name: named}
            if columns:
                changed[part] = replace(summary, columns=summary.columns | columns)
        return Profile(self.layout, self.parts | changed) if changed else self

    def without_lone_labels(self, known_segments: Collection[Segment]) -> "Profile":
        """A column whose values are nearly all different keeps those of one or two rows only as hashes."""
        columns = self.whole.of_kind(LabelSummary)
        common = {name: column.common(large=False) for name, column in columns.items() if column.mostly_lone}
        if not common:
            return self
        kept = (
            self.pooled(known_segments, fewest_rows=FEWEST_QUOTED) if common.keys() & self.layout.segment_by else self
        )
        return kept.naming_only(common)

    def shrink(
        self,
        *,
        coarse_windows: bool = False,
        known_segments: Collection[Segment] | None = None,
        large_vocabularies: Collection[str] = (),
    ) -> "Profile":
        """A profile whose size does not depend on its number of rows, and which names no rare label of very many.

        With `coarse_windows` the windows share one budget: enough to learn how they vary, not to be scored.
        `known_segments` are never pooled. `large_vocabularies` are columns that other rows showed to have one.
        """
        known = self.layout.known_segments if known_segments is None else tuple(known_segments)
        labels = label_columns([self])
        large = large_vocabularies_of(labels).union(large_vocabularies)
        kept = self.pooled(known, large).naming_only(common_labels(labels, large))
        segments = kept.segments
        window_count = len(self.windows())
        parts = {}
        for part, summary in kept.parts.items():
            points, sampled = POINTS, most_sampled(model=bool(summary.model) and not (coarse_windows and part.window))
            if part.segment is not None:
                points, sampled = POINTS // max(2, len(segments)), SAMPLED_ROWS // (4 * len(segments))
            if coarse_windows and part.window:
                points, sampled = points // max(1, window_count // 4), sampled // max(1, window_count // 4)
            parts[part] = summary.shrink(max(_FEWEST_POINTS, points), max(1, sampled))
            if model := parts[part].model:
                # A reference takes no late labels.
                whole = None if coarse_windows else kept.parts[Part(part.window)].model
                parts[part] = replace(
                    parts[part], model=model.shrink(whole, coarse=coarse_windows and None not in part)
                )
        return Profile(replace(self.layout, known_segments=known), parts)

    def to_bytes(self) -> bytes:
        """The shrunk profile as data only, with a format version."""
        return encode(self.layout, self.shrink().parts)

    @staticmethod
    def from_bytes(data: bytes) -> "Profile":
        """Read what `to_bytes` wrote. The data is checked, so it may come from anywhere."""
        return Profile(*decode(data))


def label_columns(profiles: Sequence[Profile]) -> dict[str, list[LabelSummary]]:
    sides: dict[str, list[LabelSummary]] = defaultdict(list)
    for profile in profiles:
        for name, column in profile.whole.of_kind(LabelSummary).items():
            sides[name].append(column)
    return sides


def large_vocabularies_of(columns: Mapping[str, Sequence[LabelSummary]]) -> set[str]:
    return {name for name, sides in columns.items() if _is_large(sides)}


def _is_large(sides: Sequence[LabelSummary]) -> bool:
    sizes = [len(side.counts) for side in sides]
    if sum(sizes) <= MOST_NAMED or max(sizes) > MOST_NAMED:
        return max(sizes) > MOST_NAMED
    return len(set().union(*(side.names for side in sides))) > MOST_NAMED


def common_labels(columns: Mapping[str, Sequence[LabelSummary]], large: Collection[str]) -> dict[str, Vocabulary]:
    """For each column that is `large` or has hashes, the labels that are common on any side, named if any can."""
    common = {}
    for name, sides in columns.items():
        if name in large or any(side.vocabulary.has_hashes for side in sides):
            labels = Vocabulary.union([side.common(large=name in large) for side in sides])
            for side in sides:
                labels = labels.with_names_of(side.vocabulary)
            common[name] = labels
    return common
