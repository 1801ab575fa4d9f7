"""How unevenly each column changed over the slices of one condition."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from driftgauge.profiles import Summary
from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.signals.by_kind import MEASURES
from driftgauge.signals.slices.coding import Coded, CodedScores, sampled_cells
from driftgauge.signals.slices.narrowing import HINT
from driftgauge.signals.slices.paired_rows import PairedRows

BY_LABEL, BY_RANGE = "slices by label", "slices by range"
# The whole column does not dilute a larger slice, so its own verdict stands.
LARGEST_DILUTED = 0.4
# Fewer rows than this, not counting copies, may be one order or one party.
FEWEST_CASES = 20


class Scan(NamedTuple):
    """`contrasts` has one for each run of `paired`, and `peaks` the highest of each reading, or else `HINT`."""

    paired: PairedRows
    target: Coded
    contrasts: Floats
    peaks: list[float]

    @classmethod
    def of(cls, paired: PairedRows, targets: Sequence[Coded], barred: Iterable[Collection[str]]) -> list["Scan"]:
        """`barred` has for each target the columns that cut no slice, such as its own."""
        return cls._of(paired, targets, paired.contrasts(targets), barred)

    @classmethod
    def _of(
        cls, paired: PairedRows, targets: Sequence[Coded], contrasts: Floats, barred: Iterable[Collection[str]]
    ) -> list["Scan"]:
        contrasts = contrasts * ~np.array([paired.runs.naming(names) for names in barred])
        peaks = (
            (contrasts[:, None] * [paired.runs.of_labels, paired.runs.of_numbers]).max(axis=2, initial=HINT).tolist()
        )
        return list(map(partial(cls, paired), targets, contrasts, peaks))

    def without(self, barred: Collection[str]) -> "Scan":
        return self._of(self.paired, [self.target], self.contrasts[None], [barred])[0]

    def readings(self) -> Iterator[tuple[str, float, np.ndarray]]:
        """The name and size of each reading, and the runs that it covers.

        A size is the highest contrast beyond noise, on a scale that does not depend on the number of rows. Ranges are
        read apart, since those of a closely related column vary far more than labels do.
        """
        (before, after), runs = self.paired.rows, self.paired.runs
        scale = math.sqrt(1 / before + 1 / after)
        yield BY_LABEL, scale * (self.peaks[0] - HINT), runs.of_labels
        yield BY_RANGE, scale * (self.peaks[1] - HINT), runs.of_numbers


def scan_slices(reference: Summary, current: Summary, names: Iterable[str]) -> dict[str, Scan]:
    """Of those columns that the samples can tell of. A borrowed one is scanned against the rows that it came from."""
    lenders = {name: next((side for lent, side in reference.borrowed if name in lent), reference) for name in names}
    scans: dict[str, Scan] = {}
    for lender in set(lenders.values()):
        paired = PairedRows(lender, current)
        own = [name for name in lenders if lenders[name] is lender and paired.runs]
        plain = paired.columns(own)
        if targets := {name: target for name in own if (target := plain.get(name) or _row_scores(paired, name))}:
            found = Scan.of(paired, list(targets.values()), ([name] for name in targets))
            scans.update(zip(targets, found, strict=True))
    return {name: scans[name] for name in lenders if name in scans}


def scan_for_breaks(reference: Summary, current: Summary, names: Iterable[str]) -> dict[str, Scan]:
    """Only of columns whose cells are plain values, and only if a slice could have enough rows and yet be diluted."""
    if current.sampled < FEWEST_CASES / LARGEST_DILUTED:
        return {}
    plain = (name for name in names if sampled_cells(current.columns.get(name)) is not None)
    return scan_slices(reference, current, plain)


def _row_scores(paired: PairedRows, name: str) -> Coded | None:
    before, after = (side.columns.get(name) for side in (paired.reference, paired.current))
    measures = MEASURES.get(type(after)) if after and type(before) is type(after) else None
    scores = measures.row_scores(before, after) if measures and measures.row_scores else None
    return CodedScores.of(paired.kept(*scores)[None], paired.rows[0])[0] if scores else None
