"""The summary of some rows: one summary for each of their columns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TypeVar

import numpy as np

from driftgauge.profiles.distinct import Distinct
from driftgauge.profiles.kinds import KINDS
from driftgauge.profiles.kinds.column_summary import ColumnSummary, Counts, Floats
from driftgauge.profiles.kinds.counts_only import FillSummary
from driftgauge.profiles.kinds.groups import Groups
from driftgauge.profiles.kinds.numeric import NumericSummary
from driftgauge.profiles.layout import Part
from driftgauge.profiles.model.model_summary import MODEL_SAMPLED_ROWS, ModelSummary
from driftgauge.profiles.tallies import Tallies, merge_tallies
from driftgauge.tables import ColumnType

SAMPLED_ROWS = 4096
# Over five years of hours.
MOST_VOLUMES = 50_000
Kind = TypeVar("Kind", bound=ColumnSummary)


@dataclass(frozen=True, eq=False)
class Summary:
    rows: int
    columns: dict[str, ColumnSummary]
    # The scored columns each hold their cells of the same uniform sample of this many rows.
    sampled: int
    # Of whole rows. None for a segment, and where a release that did not count them made some of the summary.
    distinct: Distinct | None = None
    newest: datetime | None = None
    # The rows in each window, by its start. Only a whole table's summary has them.
    volumes: Mapping[datetime, int] = field(default_factory=dict)
    # Columns that were taken from other rows, each set with the summary of those rows. The latest comes first.
    borrowed: tuple[tuple[frozenset[str], "Summary"], ...] = ()
    # How many rows break each rule. A segment has none.
    tallies: Tallies = field(default_factory=dict, kw_only=True)
    model: ModelSummary | None = field(default=None, kw_only=True)

    @property
    def complete(self) -> bool:
        return all(column.complete for column in self.columns.values())

    @classmethod
    def merge(cls, parts: Sequence["Summary"], types: Mapping[str, ColumnType]) -> "Summary":
        """A column that only some parts have is null in the rows of the others."""
        return next(cls.merge_groups(parts, [range(len(parts))], types))

    @classmethod
    def merge_groups(
        cls, parts: Sequence["Summary"], places: Sequence[Sequence[int]], types: Mapping[str, ColumnType]
    ) -> Iterator["Summary"]:
        """As `merge`, for each list of `places` among the parts in turn. It is quicker where the lists overlap."""
        grouped = [[parts[place] for place in group] for group in places]
        groups = Groups([part.sampled for part in parts], places, list(map(_proportional_picks, grouped)))
        merging = {
            name: iter(KINDS[kind].merge_groups([part.column_as(name, kind) for part in parts], groups))
            for name, kind in types.items()
            if any(name in part.columns for part in parts)
        }
        for group, picks in zip(grouped, groups.picks, strict=True):
            # With the last group, each column lets go of what the groups shared before the next column starts.
            source = merging.pop if group is grouped[-1] else merging.__getitem__
            columns = {name: next(source(name)) for name in list(merging)}
            own = {name: column for name, column in columns.items() if any(name in part.columns for part in group)}
            yield cls._of_merged(group, own, picks)

    @classmethod
    def _of_merged(
        cls, parts: Sequence["Summary"], columns: dict[str, ColumnSummary], picks: Sequence[Counts]
    ) -> "Summary":
        volumes: Counter[datetime] = Counter()
        for part in parts:
            volumes.update(part.volumes)
        return cls(
            sum(part.rows for part in parts),
            columns,
            sum(map(len, picks)),
            Distinct.merge([part.distinct for part in parts if part.rows]),
            max((part.newest for part in parts if part.newest), default=None),
            dict(sorted(volumes.items())[-MOST_VOLUMES:]),
            tallies=merge_tallies(part.tallies for part in parts),
            model=ModelSummary.merge([part.model for part in parts], picks),
        )

    def shrink(self, points: int, sampled: int) -> "Summary":
        pick = pick_rows(self.sampled, sampled)
        fewer = pick if len(pick) < self.sampled else None
        columns = {name: column.shrink(points, fewer) for name, column in self.columns.items()}
        return replace(self, columns=columns, sampled=len(pick), model=self.model and self.model.picked(pick))

    def with_columns_of(self, other: "Summary | None", names: frozenset[str]) -> "Summary":
        taken = {name: one for name, one in other.columns.items() if name in names} if other else {}
        columns = {name: one for name, one in self.columns.items() if name not in names or name in taken}
        columns |= {name: column.unsampled(self.sampled) for name, column in taken.items()}
        return replace(self, columns=columns, borrowed=((names, other), *self.borrowed) if other else self.borrowed)

    def of_kind(self, kind: type[Kind]) -> dict[str, Kind]:
        """The columns of just this class. To ask `isinstance` of an abstract class's heir takes ten times as long."""
        return {name: column for name, column in self.columns.items() if type(column) is kind}

    def sample_of(self, names: Sequence[str]) -> Floats:
        """The sampled rows of these columns, with NaN where there is no finite number."""
        columns, missing = map(self.columns.get, names), np.full(self.sampled, np.nan)
        return np.array([column.sample if type(column) is NumericSummary else missing for column in columns]).T

    def column_as(self, name: str, kind: ColumnType) -> ColumnSummary:
        """The column as the given type. What was not kept of it comes back as counts alone, a `FillSummary`."""
        column = self.columns.get(name) or FillSummary(0, self.rows)
        if type(column) is KINDS[kind]:
            return column
        return KINDS[kind].convert(column, self.sampled) or FillSummary.convert(column, self.sampled)


def merged_by_part(summaries: Iterable[tuple[Part, Summary]], types: Mapping[str, ColumnType]) -> dict[Part, Summary]:
    grouped: dict[Part, list[Summary]] = {}
    for part, summary in summaries:
        grouped.setdefault(part, []).append(summary)
    return {part: Summary.merge(found, types) if found[1:] else found[0] for part, found in grouped.items()}


def most_sampled(*, model: bool) -> int:
    return MODEL_SAMPLED_ROWS if model else SAMPLED_ROWS


def pick_rows(rows: int, most: int = SAMPLED_ROWS) -> Counts:
    """The positions of a uniform sample. Seeded by the size, so that the same table gives the same profile."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(rows).choice(rows, most, replace=False, shuffle=False))


def _proportional_picks(parts: Sequence[Summary]) -> list[Counts]:
    """Which of its sampled rows each part gives, so that every row has the same chance of being in the sample."""
    rows = np.array([part.rows for part in parts])
    total = int(rows.sum())
    most = most_sampled(model=any(part.model for part in parts))
    rate = min([most / max(total, 1), *(part.sampled / part.rows for part in parts if part.rows)])
    if rate >= 1 or not total:
        return [np.arange(part.sampled) for part in parts]
    generator = np.random.default_rng(total)
    quotas = np.diff(np.floor(rows.cumsum() * rate + generator.random()), prepend=0).astype(int)
    picks = [generator.permutation(part.sampled)[:quota] for part, quota in zip(parts, quotas, strict=True)]
    return [np.sort(pick) for pick in picks]
