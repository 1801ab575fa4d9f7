"""Everything that is measured of a table, or of one segment, before anything is judged."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from driftgauge.estimators import CannotServe, Estimate
from driftgauge.options import Options
from driftgauge.profiles import Segment, Summary
from driftgauge.signals.dependence import Dependence, measure_dependence
from driftgauge.signals.duplicates import duplicate_rows
from driftgauge.signals.fill_signals import lone_null_signals
from driftgauge.signals.joint_score import JOINT_METHOD, joint_columns, measure_joint, numeric_columns
from driftgauge.signals.measuring import Measurement, score
from driftgauge.signals.quality_signals import quality_readings
from driftgauge.signals.signal import Signal
from driftgauge.signals.slices.scanning import Scan, scan_for_breaks
from driftgauge.tables import ColumnType


class Wanted(NamedTuple):
    """Some of a survey's readings: those of these columns, and perhaps those of how the columns move together."""

    columns: Set[str]
    dependence: bool


@dataclass
class Survey:
    """Make these with `surveys`. Beyond its columns' scores, each thing is measured when it is first asked for."""

    reference: Summary
    current: Summary
    types: Mapping[str, ColumnType]
    segment: Segment | None
    options: Options
    columns: dict[str, Measurement]

    def fill(self, name: str) -> list[Signal]:
        signals = self.columns[name].fill()
        return [*signals, self._lone_nulls[name]] if name in self._lone_nulls else signals

    @cached_property
    def dependence(self) -> list[Dependence]:
        if self.segment is not None:
            return []
        automatic = set(self._automatic)
        names = [name for name in numeric_columns(self.types) if name in automatic]
        return list(measure_dependence(self.reference, self.current, names))

    @cached_property
    def joint(self) -> Estimate | CannotServe | None:
        if self.segment is not None or not self.options.joint:
            return None
        return measure_joint(self.reference, self.current, joint_columns(self.types, self.options), self.options)

    @cached_property
    def duplicates(self) -> Signal | None:
        return duplicate_rows(self.reference, self.current, self.types) if self.segment is None else None

    @cached_property
    def scans(self) -> dict[str, Scan]:
        wanted = self.segment is None and self.options.causes == "all"
        return scan_for_breaks(self.reference, self.current, self._automatic) if wanted else {}

    def readings(self, wanted: Wanted | None = None) -> dict[str, dict[str, float]]:
        """By column, with those of the whole table under "". Every score's is there, whatever else is `wanted`."""
        found = {name: measured.score_readings() for name, measured in self.columns.items()}
        for name in self.columns.keys() & wanted.columns if wanted else self.columns:
            found[name] |= {signal.name: signal.size for signal in self.fill(name)} | self.columns[name].readings()
        for block in self.dependence if wanted is None or wanted.dependence else ():
            for name, readings in block.readings():
                found[name].update(readings)
        for name, scan in self.scans.items():
            found[name] |= {reading: size for reading, size, _ in scan.readings()}
        of_table = quality_readings(self.reference, self.current, self.options)
        if isinstance(self.joint, Estimate) and math.isfinite(self.joint.score):
            of_table[JOINT_METHOD] = math.sqrt(self.joint.score)
        if wanted is None:
            if grouped := sorted(own["same_cell"] for own in found.values() if "same_cell" in own):
                of_table["same_cell"] = grouped[(len(grouped) - 1) // 2]
            if self.duplicates:
                of_table[self.duplicates.name] = self.duplicates.size
        return found | {"": found.get("", {}) | of_table} if of_table else found

    @property
    def _automatic(self) -> list[str]:
        return [name for name, one in self.columns.items() if one.scored and one.options.threshold is None]

    @cached_property
    def _lone_nulls(self) -> dict[str, Signal]:
        signals = lone_null_signals(self.reference, self.current)
        return {name: signals[name] for name in numeric_columns(self.types) if name in signals} if signals else {}


class Sides(NamedTuple):
    """What to survey: the columns of `types` in a table, or in one of its segments."""

    reference: Summary
    current: Summary
    types: Mapping[str, ColumnType]
    segment: Segment | None = None


def surveys(tables: Sequence[Sides], options: Options, wanted: Wanted | None = None) -> list[Survey]:
    """Their columns are measured together, since each call of numpy has a fixed cost. The `wanted` are kept apart."""
    options_of = cache(options.for_column)
    found, by_column = [], defaultdict(list)
    for reference, current, types, segment in tables:
        columns = {
            name: Measurement(reference.column_as(name, kind), current.column_as(name, kind), options_of(name))
            for name, kind in types.items()
            if segment is None or (name not in (options.segment_by or ()) and kind != "ignored")
        }
        found.append(Survey(reference, current, types, segment, options, columns))
        for name, measured in columns.items():
            by_column[name, segment].append(measured)
    apart = [by_column.pop(key) for key in list(by_column) if wanted and key[0] in wanted.columns]
    with np.errstate(all="ignore"):  # Values near the largest float overflow, and such figures are left out.
        score(chain(*apart))
        score(chain(*by_column.values()))
    return found
