"""The two columns that best show a change in how columns move together."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from driftgauge.estimators import CannotServe, Tuning
from driftgauge.estimators.joint import complete_rows, kl_gaussian
from driftgauge.profiles import Summary
from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.report import Report, worst_first
from driftgauge.signals.dependence import measure_dependence
from driftgauge.signals.joint_score import numeric_columns

_MOST_PAIRED = 12
_MOST_KEPT_ROWS = 600


class ChangedPair(NamedTuple):
    """Two columns, and each side's sampled rows of them."""

    names: Sequence[str]
    sides: list[Floats]

    def to_json(self) -> dict[str, Any]:
        thinned = [rows[:: -(-len(rows) // _MOST_KEPT_ROWS)].tolist() for rows in self.sides]
        return {"names": list(self.names), "sides": thinned}


def moved_together(report: Report) -> bool:
    """Whether there is joint or dependence drift."""
    return bool(_dependent(report) or (report.joint and report.joint.status == "drifted"))


def changed_pair(report: Report, sides: Sequence[Summary], column: str | None = None) -> ChangedPair | None:
    """The pair whose dependence changed most or, for joint drift alone, whose own joint score is highest.

    Given a `column`, it is one of the pair.
    """
    changes: dict[tuple[str, str], float] = {}
    if culprits := _dependent(report) if column is None else {column}:
        numeric = numeric_columns({column.column: column.type for column in report.columns})
        with np.errstate(all="ignore"):
            for block in measure_dependence(sides[0], sides[1], numeric):
                for name in culprits.intersection(block.names):
                    sizes = block.size[block.names.index(name)]
                    changes[block.names[sizes.argmax()], name] = sizes.max()
    elif report.joint:
        names = [column.column for column in worst_first(report.columns) if column.column in report.joint.columns]
        for pair in combinations(names[:_MOST_PAIRED], 2):
            before, after = (side.sample_of(list(pair)) for side in sides)
            with suppress(CannotServe), np.errstate(all="ignore"):
                changes[pair] = kl_gaussian(before, after, list(pair), Tuning()).score
    if not changes:
        return None
    pair = max(sorted(changes), key=changes.__getitem__)
    rows = [complete_rows(side.sample_of(list(pair))) for side in sides]
    return ChangedPair(pair, rows) if all(map(len, rows)) else None


def _dependent(report: Report) -> set[str]:
    return {column.column for column in report.columns if any(one.kind == "dependence" for one in column.findings)}
