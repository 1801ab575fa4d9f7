"""The surveys of a table and of its segments."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from driftgauge.options import Options
from driftgauge.profiles import Part, Profile, Segment, Summary
from driftgauge.profiles.comparable import comparable
from driftgauge.profiles.segments import is_pool
from driftgauge.signals.survey import Sides, Survey, surveys

_NO_ROWS = Summary(0, {}, 0)


class TableSurvey(NamedTuple):
    """The profiles are as `comparable` leaves them. `parts` are of the whole table, and then of each segment."""

    reference: Profile
    current: Profile
    parts: list[Survey]

    def summaries(self, segment: Segment | None) -> list[Summary]:
        return [_part(self.reference, segment), _part(self.current, segment)]


def survey_tables(reference: Profile, currents: Sequence[Profile], options: Options) -> list[TableSurvey]:
    """Of each current table against the one reference. Their columns are measured together."""
    roles = options.model.roles if options.model else None
    reference = reference.under(roles)
    pairs = [comparable(reference, current.under(roles)) for current in currents]
    sides = [list(_sides(*pair)) for pair in pairs]
    found = iter(surveys(list(chain(*sides)), options))
    tables = [TableSurvey(*pair, list(islice(found, len(own)))) for pair, own in zip(pairs, sides, strict=True)]
    # Every verdict needs these, and one kind of work is quicker back to back, while it is in the processor's cache.
    with np.errstate(all="ignore"):
        for measure in map(attrgetter, ["dependence", "scans"]):
            for table in tables:
                measure(table.parts[0])
    return tables


def _sides(reference: Profile, current: Profile) -> Iterator[Sides]:
    types = reference.layout.types
    yield Sides(reference.whole, current.whole, types)
    for segment in dict.fromkeys([*reference.segments, *current.segments]):
        present = {name: kind for name, kind in types.items() if name in current.whole.columns}
        # A pool holds other segments on each side, so it is only counted.
        before = _NO_ROWS if is_pool(segment) else _part(reference, segment)
        yield Sides(before, _part(current, segment), present, segment)


def _part(profile: Profile, segment: Segment | None) -> Summary:
    return profile.parts.get(Part(None, segment), _NO_ROWS)
