"""Whether a slice holds a change, and the cause that says so."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from driftgauge.profiles import Summary
from driftgauge.profiles.hashed_labels import FEWEST_ROWS
from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.report import Cause, Histogram
from driftgauge.signals.signal import Shares
from driftgauge.signals.slices.changes import SMALL_SHIFT, Change, Split, tally
from driftgauge.signals.slices.coding import NULL, Coded, CodedNumbers
from driftgauge.signals.slices.conditions import condition_in_sql, condition_in_words
from driftgauge.signals.slices.narrowing import Narrowing, Slice, newcomers, widened
from driftgauge.signals.slices.paired_rows import PairedRows
from driftgauge.signals.slices.scanning import Scan
from driftgauge.wording import numbers, percent

# The rest may have changed by this share of what the slice did, or by half if it changed in another way.
_MOST_IN_THE_REST = 0.25
# However much a column usually varies, rows that shifted by more than this are not much as before.
_MOST_USUAL = 0.6
# Among thousands of slices of an even change, the best stays under this contrast.
_CLEAR_CONTRAST = 4.5
_LARGEST_SHARE = 0.8
# About how many really different choices there are for a bound, or for one more label.
_CHOICES = 20


class Suspect:
    """A slice that may hold the change to `target`. One that is `new` is compared with the whole reference.

    The change is measured in the `core` that the search found. Labels that changed in other ways then join the slice.
    """

    def __init__(self, paired: PairedRows, target: Coded, core: Slice, *, new: bool = False) -> None:
        self.paired, self.target, self.core, self.new = paired, target, core, new
        self.slice = core if new else widened(paired, target.outcomes, core)
        self._parts = np.stack([self._counts(core)[..., 1], self._counts(self.slice)[..., 0]], axis=2)
        self.split = Split(Change.of(self._parts))
        before, after = np.bincount(paired.sides[self.slice.chosen], minlength=2).tolist()
        self.shares = Shares(before, paired.rows[0], after, paired.rows[1])

    def _counts(self, rows: Slice) -> Floats:
        """In the rest, and in these rows."""
        counts = tally(self.target.outcomes, self.paired.sides, rows.chosen.astype(np.int64), 2)
        if self.new:
            counts[:, 0, 1] = counts[:, 0].sum(axis=1)
        return counts

    @property
    def steady(self) -> bool:
        """Whether the slice has about the share of the rows that it had."""
        shares = self.shares
        return shares.test() > 0.001 or 0.75 * shares.before <= shares.after <= shares.before / 0.75

    @cached_property
    def copies(self) -> float:
        return self.paired.copies(self.core.chosen, self.target)

    def holds_the_change(self, usual_shift: float) -> bool:
        inside, rest = self.split.inside, self.split.rest
        # The rest is given one standard error of doubt, since a few rows seldom show no change at all.
        usual = rest.shift <= min(usual_shift, SMALL_SHIFT if self.new else _MOST_USUAL) + np.sqrt(rest.variance)
        slight = rest.shift <= _MOST_IN_THE_REST * inside.shift or (2 * rest.shift <= inside.shift and self._unlike())
        clear = self.split.contrast >= _CLEAR_CONTRAST and self.shares.after <= _LARGEST_SHARE
        return bool(usual and slight and clear and self._hidden_in_the_rest() <= inside.excess / 2)

    def _hidden_in_the_rest(self) -> float:
        """The excess of changes that cancel out in the rest, as those of a shuffled column do, beyond their noise."""
        rest = np.flatnonzero(~self.slice.chosen)
        found: list[Floats] = []
        for column in (self.paired.cutting[condition.column] for condition in self.slice.where):
            own = Change.of(tally(self.target.outcomes[rest], self.paired.sides[rest], column.codes[rest], column.size))
            g, freedom = (figures[own.rows.min(axis=0) > 0] for figures in (own.g, own.freedom))
            # A few large changes show cell by cell, and many small ones only together.
            found += _beyond_noise(g, freedom).sum(), _beyond_noise(g.sum(), freedom.sum())
        return float(np.max(found))

    def _unlike(self) -> bool:
        """Whether the cells that filled up in the slice gained next to nothing in the rest."""
        inside, rest = np.moveaxis(self._parts / np.maximum(1, self._parts.sum(axis=0)), 2, 0)
        filled = inside[:, 1] > 2 * inside[:, 0]
        own, other = (np.diff(np.sqrt(shares[filled].sum(axis=0))).item() for shares in (inside, rest))
        return bool(10 * other < own)

    def test(self) -> float:
        """The G-test of the slice, allowing for every slice with as many conditions, labels and bounds (Bonferroni)."""
        where, inside = self.core.where, self.split.inside
        chosen = (len(one.labels) - 1 if one.labels else 2 - [one.above, one.up_to].count(None) for one in where)
        tried = len(self.paired.runs) ** len(where) * _CHOICES ** sum(chosen)
        g = float(inside.g) / self.copies
        return min(1.0, tried * float(chdtrc(max(1.0, float(inside.freedom)), g)))

    def change_in_words(self) -> str:
        cells, target = self._parts[..., 0], self.target
        rows = cells.sum(axis=0)
        cell = int(np.diff(cells / rows).argmax())
        if isinstance(target, CodedNumbers) and cell != NULL and not target.is_one_value(cell):
            filled = self.core.chosen & (target.codes != NULL)
            sides = [target.values[filled & (self.paired.sides == side)] for side in (0, 1)]
            if min(map(len, sides)) >= FEWEST_ROWS:
                low, before, high = np.quantile(sides[0], [0.3, 0.5, 0.7], method="lower").tolist()
                after = float(np.quantile(sides[1], 0.5, method="lower"))
                if not low <= after <= high:
                    return "the median went from {} to {}".format(*numbers(before, after))
        shares = Shares(cells.item(cell, 0), rows.item(0), cells.item(cell, 1), rows.item(1))
        return f"the share of {target.in_words(cell)} {shares}"

    def cause(self) -> Cause:
        where, share = self.slice.where, self.shares.after
        numeric = [condition.column in self.paired.numbers for condition in where]
        words, sql = (
            [write(condition, numeric=flag) for condition, flag in zip(where, numeric, strict=True)]
            for write in (condition_in_words, condition_in_sql)
        )
        counts = self._counts(self.slice)
        cells = np.flatnonzero(counts.any(axis=(1, 2)))
        labels = [self.target.title(cell) for cell in cells.tolist()]
        rest, inside = (
            Histogram(labels=list(labels), reference=before, current=after)
            for before, after in counts[cells].astype(int).T.tolist()
        )
        size = percent(round(share, 2) or share) + " of rows" + ", new since the reference" * self.new
        message = f"Only where {' and '.join(words)} ({size})"
        return Cause(where=where, share=share, message=message, sql=" AND ".join(sql), inside=inside, rest=rest)


def _beyond_noise(g: Floats, freedom: Floats) -> Floats:
    """With few rows in a cell, noise makes G up to a quarter larger than its degrees of freedom."""
    return np.maximum(0, g - 1.25 * freedom - 3 * np.sqrt(2 * np.maximum(1, freedom)))  # type: ignore[no-any-return]


def locate(
    scan: Scan, barred: Collection[str], drifted: Collection[str] = (), usual_shift: float = SMALL_SHIFT
) -> Suspect | None:
    """The slice that holds the scanned change, if one does. `drifted` are the other columns that changed."""
    paired, target, contrasts, _ = scan
    # When a number has drifted, its ranges no longer hold the rows that they did.
    barred = {*barred, *filter(drifted.__contains__, paired.numbers)}
    best = Narrowing(paired, target, usual_shift, barred, drifted).best(contrasts)
    suspects = [Suspect(paired, target, best)] if best else []
    suspects += [Suspect(paired, target, one, new=True) for one in newcomers(paired, barred)]
    # A slice that holds less of the change than the rest does is not why the column drifted.
    chief = (one for one in suspects if one.split.inside.excess >= one.split.rest.excess)
    return next((one for one in chief if one.holds_the_change(usual_shift)), None)


def find_cause(
    reference: Summary, current: Summary, before: Floats, after: Floats, *, without: Collection[str] = ()
) -> Cause | None:
    """The slice in which some value of each sampled row changed, such as its error. NaN leaves a row out.

    No condition names a column of `without`.
    """
    paired = PairedRows(reference, current, [~np.isnan(before), ~np.isnan(after)])
    if not paired.runs:
        return None
    with np.errstate(all="ignore"):
        [scan] = Scan.of(paired, CodedNumbers.of(paired.kept(before, after)[None], paired.rows[0]), [without])
        suspect = locate(scan, without)
        return suspect.cause() if suspect else None
