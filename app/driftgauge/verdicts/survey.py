"""Everything that is measured of a table, or of one segment, before anything is judged."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from driftgauge.estimators import ESTIMATORS, CannotServe, Estimate
from driftgauge.options import Options
from driftgauge.profiles import ColumnSummary, Segment, Summary
from driftgauge.profiles.threads import map_in_threads
from driftgauge.tables import ColumnType
from driftgauge.verdicts.dependence import Dependence, measure_dependence
from driftgauge.verdicts.fill_signals import lone_null_signals
from driftgauge.verdicts.history import Readings
from driftgauge.verdicts.joint import JOINT_KEY, joint_columns, measure_joint
from driftgauge.verdicts.measuring import Measurement, measure


@dataclass(frozen=True)
class Survey:
    segment: Segment | None
    columns: dict[str, tuple[ColumnSummary, ColumnSummary, Measurement]]
    dependence: list[Dependence]
    joint: Estimate | CannotServe | None

    def readings(self, options: Options) -> Readings:
        readings: Readings = {
            (self.segment, name, reading): size
            for name, (_, _, measured) in self.columns.items()
            for reading, size in measured.readings(options.for_column(name).min_rows).items()
        }
        for block in self.dependence:
            readings |= block.readings()
        if isinstance(self.joint, Estimate) and math.isfinite(self.joint.score):
            readings[JOINT_KEY] = math.sqrt(self.joint.score)
        return readings


def survey(
    reference: Summary, current: Summary, types: Mapping[str, ColumnType], options: Options, segment: Segment | None
) -> Survey:
    def measured(name: str) -> tuple[ColumnSummary, ColumnSummary, Measurement]:
        sides = reference.column_as(name, types[name]), current.column_as(name, types[name])
        return *sides, measure(*sides, options.for_column(name))

    names = list(types)
    if segment is not None:
        names = [name for name in names if name not in (options.segment_by or ()) and types[name] != "ignored"]
    # Binned estimators look at a few ranks, and the others at every value.
    reads_values = not ESTIMATORS[options.method].labels and reference.complete and current.complete
    values_each = reference.rows + current.rows if reads_values else 0
    columns = dict(zip(names, map_in_threads(measured, names, values_each=values_each), strict=True))
    for name, signal in lone_null_signals(reference, current).items():
        if name in columns and types[name] == "numeric":
            columns[name][2].fill.append(signal)
    if segment is not None:
        return Survey(segment, columns, [], None)
    numeric = [name for name in names if types[name] == "numeric" and columns[name][2].scored]
    automatic = [name for name in numeric if options.for_column(name).threshold is None]
    joint = measure_joint(reference, current, joint_columns(types, options), options) if options.joint else None
    return Survey(None, columns, list(measure_dependence(reference, current, automatic)), joint)
