"""The verdict on which rows are at fault."""

from collections.abc import Callable, Collection, Mapping, Set

import numpy as np

from driftgauge.estimators import ESTIMATORS
from driftgauge.profiles import Summary
from driftgauge.report import ColumnReport
from driftgauge.signals.signal import Signal
from driftgauge.signals.slices.changes import SMALL_SHIFT
from driftgauge.signals.slices.explaining import Suspect, locate
from driftgauge.signals.slices.mixing import find_mix
from driftgauge.signals.slices.narrowing import Narrowing
from driftgauge.signals.slices.scanning import BY_LABEL, BY_RANGE, FEWEST_CASES, LARGEST_DILUTED, Scan, scan_slices
from driftgauge.verdicts.standards import Standards

# What the rest dilutes must be a break, and no mere drift: in its slice, a shift of this many standard deviations.
_BREAK = 1.1
# Narrowing takes time, and fewer than one clean column in a hundred has a run with this contrast.
_PROMISING = 5.0
# The scales of a scan's sizes. A tenth of the rows that shift by one standard deviation give about 0.2. With the
# seasons, what a range of numbers holds changes far more than a few weeks let one foresee.
_SCAN_FLOORS = {BY_LABEL: 0.2, BY_RANGE: 0.5}


def explain(
    columns: Mapping[str, ColumnReport],
    reference: Summary,
    current: Summary,
    scans: Mapping[str, Scan] | None = None,
    *,
    only: Collection[str] | None = None,
) -> None:
    """Give each drifted column its `cause` or its `mix`, if it has one. `scans` are any that were made already."""
    moved, known = _moved(columns), scans or {}
    names = [name for name in only or columns if columns[name].status == "drifted" and not columns[name].explanation]
    with np.errstate(all="ignore"):
        found = scan_slices(reference, current, (name for name in names if name not in known))
        for name, scan in (found | {name: known[name] for name in names if name in known}).items():
            column, usual = columns[name], _usual_shift(columns[name])
            suspect = locate(scan, [name], moved, usual)
            # A slice that has grown or shrunk may only be where the mix shows most.
            if not (suspect and suspect.steady) and name in moved:
                column.mix = find_mix(scan.paired, scan.target, [name], usual)
            if suspect and not column.mix:
                column.cause = suspect.cause()


def add_diluted(
    columns: Mapping[str, ColumnReport], scans: Mapping[str, Scan], standards: Callable[[str], Standards]
) -> None:
    """Mark each column as drifted that is broken in a slice, though it passes as a whole."""
    moved = _moved(columns) | {name for name, column in columns.items() if column.cause}
    suspects = {
        name: suspect
        for name, scan in scans.items()
        if columns[name].status == "ok" and (suspect := _diluted(scan, columns[name], standards(name), moved))
    }
    for name, suspect in sorted(suspects.items(), key=lambda item: -item[1].split.fit()):
        column = columns[name]
        # A fault also shows in the slices that are cut by the faulty column, though less clearly.
        echo = any(condition.column in moved for condition in suspect.slice.where)
        if echo or not suspect.holds_the_change(_usual_shift(column)):
            continue
        findings = standards(name).findings([_signal(suspect)], learned=False)
        if findings and suspect.shares.after_count >= FEWEST_CASES * suspect.copies:
            column.status, column.findings, column.cause = "drifted", column.findings + findings, suspect.cause()
            moved.add(name)


def _diluted(scan: Scan, column: ColumnReport, standards: Standards, moved: Set[str]) -> Suspect | None:
    # Barring columns takes time, and can only lower the readings.
    if not _unusual(scan, standards):
        return None
    barred = {column.column, *filter(moved.__contains__, scan.paired.cutting)}
    scan = scan.without(barred)
    if not (unusual := _unusual(scan, standards)):
        return None
    narrowing = Narrowing(scan.paired, scan.target, _usual_shift(column), barred)
    best = narrowing.best(scan.contrasts * np.any(unusual, axis=0))
    suspect = best and Suspect(scan.paired, scan.target, best)
    return suspect if suspect and suspect.steady and suspect.shares.after <= LARGEST_DILUTED else None


def _unusual(scan: Scan, standards: Standards) -> list[np.ndarray]:
    """The runs of each reading that is beyond its learned limit."""
    if max(scan.peaks) < _PROMISING:
        return []
    return [
        runs
        for reading, size, runs in scan.readings()
        if size
        and size > standards.usual(reading, _SCAN_FLOORS[reading])
        # Until it is known how such slices vary from window to window, they cannot be judged.
        and not standards.history.is_rare((standards.segment, standards.column, reading))
    ]


def _signal(suspect: Suspect) -> Signal:
    """Its words name no other column, so that they can outlast the erasure of one."""
    size = float(suspect.split.inside.shift)
    return Signal(
        "slice", size, _BREAK, suspect.test, lambda: ("slice", f"In one slice of the rows, {suspect.change_in_words()}")
    )


def _moved(columns: Mapping[str, ColumnReport]) -> set[str]:
    """The columns whose own values have drifted."""
    return {
        name
        for name, column in columns.items()
        if column.status == "drifted" and any(finding.kind != "dependence" for finding in column.findings)
    }


def _usual_shift(column: ColumnReport) -> float:
    """The shift that the column's threshold would let pass."""
    estimator = ESTIMATORS.get(column.method or "")
    if estimator is None or column.threshold is None:
        return SMALL_SHIFT
    return max(SMALL_SHIFT, float((column.threshold / estimator.score_of_shift(1, None)) ** (1 / estimator.power)))
