"""One score for several numeric columns together."""

from collections.abc import Mapping

from driftgauge.estimators import CannotServe, Estimate
from driftgauge.estimators.joint import kl_gaussian
from driftgauge.options import Options
from driftgauge.profiles import KINDS, NumericSummary, Summary
from driftgauge.signals.readings import WHOLE_TABLE, Key
from driftgauge.tables import ColumnType

JOINT_METHOD = "kl_gaussian"
JOINT_KEY: Key = (WHOLE_TABLE, "", JOINT_METHOD)


def numeric_columns(types: Mapping[str, ColumnType]) -> list[str]:
    return [name for name, kind in types.items() if KINDS[kind] is NumericSummary]


def joint_columns(types: Mapping[str, ColumnType], options: Options) -> list[str]:
    return options.joint_columns or numeric_columns(types)


def measure_joint(reference: Summary, current: Summary, names: list[str], options: Options) -> Estimate | CannotServe:
    if not names:
        return CannotServe("the reference has no numeric column")
    # Columns from different rows have no joint distribution, so all are taken from the rows that lent any.
    reference = next((lender for borrowed, lender in reference.borrowed if not borrowed.isdisjoint(names)), reference)
    try:
        return kl_gaussian(reference.sample_of(names), current.sample_of(names), names, options.tuning)
    except CannotServe as reason:
        return reason
