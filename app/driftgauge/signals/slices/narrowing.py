"""From the runs that hint at a change to the one or two conditions that hold it best."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import and_, itemgetter

import numpy as np

from driftgauge.profiles.hashed_labels import FEWEST_ROWS
from driftgauge.profiles.kinds.column_summary import Counts, Floats
from driftgauge.report import Condition
from driftgauge.signals.slices.changes import SMALL_SHIFT, Change, Split, tally
from driftgauge.signals.slices.coding import NULL, Coded, CodedLabels, CodedNumbers, can_be_named
from driftgauge.signals.slices.paired_rows import PairedRows
from driftgauge.signals.slices.runs import Run

# The columns that are each tried as the first condition.
_BEAM = 3
# A column is not tried if it has less than this share of the best one's contrast.
_WEAKEST_RIVAL = 0.6
# A run with less contrast than this is no hint: among a hundred, noise gives one.
HINT = 2.5
_MOST_LABELS = 12
# A further label belongs to a slice if it has this share of its shift, and an excess that is far beyond chance.
_ALIKE, _CLEARLY_CHANGED = 1 / 3, 40.0
# What each further label, bound or condition must add to the fit: more than chance does, and a share of the whole.
_COST, _COST_SHARE = 8.0, 0.02
_COST_OF_A_FIGURE = 0.7
# The weight of a change in the rows that meet only one of two conditions.
_LEFT_OUT = 2
# The share of its fit that a slice loses for naming a column that has drifted too, and may be a fellow symptom.
_SUSPICION = 0.15


@dataclass(frozen=True)
class Slice:
    """`chosen` flags its rows, and `terms` counts its labels and bounds."""

    where: list[Condition]
    chosen: np.ndarray
    terms: int

    def __and__(self, other: "Slice") -> "Slice":
        return Slice(self.where + other.where, self.chosen & other.chosen, self.terms + other.terms + 1)


class Narrowing:
    """A beam search. Conditions name no column that is `barred`, and those of `suspects` only if they fit better."""

    def __init__(
        self,
        paired: PairedRows,
        target: Coded,
        usual_shift: float,
        barred: Collection[str],
        suspects: Collection[str] = (),
    ) -> None:
        self._paired, self._barred, self._suspects = paired, barred, suspects
        self._target, self._outcomes = target, target.outcomes
        # A limit lies far above the shift of an ordinary window.
        self._background = (usual_shift - SMALL_SHIFT) / 2

    def best(self, contrasts: Floats) -> Slice | None:
        """`contrasts` are those of the runs."""
        found = [one for run in self._hints(contrasts, (), _BEAM) for one in self._from(run)]
        return max(found, key=itemgetter(0))[1] if found else None

    def _hints(self, contrasts: Floats, taken: Collection[str], most: int) -> list[Run]:
        """The best run of each of the best columns."""
        runs, hints = self._paired.runs, list[Run]()
        contrasts = contrasts * ~runs.naming({*self._barred, *taken})
        least = max(HINT, _WEAKEST_RIVAL * contrasts.max())
        while len(hints) < most and contrasts[place := int(contrasts.argmax())] >= least:
            hints.append(runs[place])
            contrasts[runs.naming([hints[-1].column])] = 0
        return hints

    def _from(self, run: Run) -> Iterator[tuple[float, Slice]]:
        """The run at its best, and that with the best second condition. If this helps, the first is sought afresh."""
        last = self._fitted(run, np.arange(len(self._outcomes)))
        alone = self._merit(last)
        yield alone, last
        for _ in range(2):
            within = np.flatnonzero(last.chosen)
            contrasts = self._paired.contrasts([self._target], within)[0]
            hints = self._hints(contrasts, [last.where[0].column], 1)
            if not hints:
                return
            joined = self._fitted(hints[0], within)
            together = self._merit(last, joined)
            yield together, last & joined
            if together <= alone:
                return
            last = joined

    def _merit(self, *halves: Slice) -> float:
        """The fit of the slice in which these one or two hold, less what it costs to say."""
        both = reduce(and_, halves)
        places = halves[0].chosen * 1 + halves[-1].chosen * 2
        counts = tally(self._outcomes, self._paired.sides, places, 4)
        fit = self._fit(counts[..., 3:]).item()
        # Changed rows that only one of two conditions shuts out would be lost among all the rest.
        fit -= _LEFT_OUT * Change.of(counts[..., 1:3]).excess.sum() if halves[1:] else 0
        suspected = any(condition.column in self._suspects for condition in both.where)
        # Of equal fits, labels say more than a range does.
        ranges = sum(condition.labels is None for condition in both.where)
        return float(fit - (both.terms + ranges / 2) * _cost(fit) - suspected * _SUSPICION * abs(fit))

    def _fit(self, inside: Floats) -> Floats:
        return Split.of(inside, self._target.totals).fit(self._background)

    def _fitted(self, run: Run, within: Counts) -> Slice:
        column = self._paired.cutting[run.column]
        if isinstance(column, CodedLabels):
            return self._labels(run, column, within)
        assert isinstance(column, CodedNumbers)
        if run.start == NULL:
            return Slice([Condition(column=run.column, labels=[None])], column.codes == NULL, 1)

        def worth(one: Slice) -> float:
            fit = self._fit(self._tally(one.chosen.astype(np.int64), 2, within)[..., 1:]).item()
            return fit - one.terms * _cost(fit)

        found, codes = self._range(run, column, within), self._codes(run, column, within)
        return max(found, codes, key=worth) if codes else found

    def _tally(self, places: Counts, size: int, within: Counts) -> Floats:
        return tally(self._outcomes[within], self._paired.sides[within], places[within], size)

    def _labels(self, run: Run, column: CodedLabels, within: Counts) -> Slice:
        counts = self._tally(column.codes, column.size, within)
        return _of_labels(
            run.column, column, self._gathered(counts, run.start, self._paired.runs.first_cells(run.column))
        )

    def _codes(self, run: Run, column: CodedNumbers, within: Counts) -> Slice | None:
        """Whole numbers taken as labels, if those at fault are not neighbours."""
        if column.as_codes is None:
            return None
        values, places = column.as_codes
        counts = self._tally(places, len(values) + 1, within)
        common = (counts[:, 1, :-1].sum(axis=0) >= FEWEST_ROWS).nonzero()[0].tolist()
        if len(common) < 3:
            return None
        cells = sorted(self._gathered(counts, common[int(self._fit(counts[..., common]).argmax())], common))
        if cells[-1] - cells[0] < len(cells):
            return None
        return _of_numbers(run.column, values[cells], np.isin(places, cells))

    def _gathered(self, counts: Floats, first: int, candidates: list[int]) -> list[int]:
        """Cells are added to the first while each is worth its cost."""
        others = [cell for cell in candidates if cell != first]
        cells, inside = [first], counts[..., [first]]
        while others and len(cells) < _MOST_LABELS:
            fits = self._fit(np.concatenate([inside, inside + counts[..., others]], axis=-1))
            best = int(fits[1:].argmax())
            if not fits[1 + best] > fits[0] + _cost(fits[1 + best]):
                break
            cells.append(others.pop(best))
            inside = inside + counts[..., cells[-1:]]
        return cells

    def _range(self, run: Run, column: CodedNumbers, within: Counts) -> Slice:
        """Each bound in turn moves to its best place. An open end costs nothing, and a round number little."""
        bounds, figures, codes = column.bounds
        counts = self._tally(codes, len(bounds), within)
        counts[..., NULL] = 0
        below = counts.cumsum(axis=-1)
        coarse = [-math.inf, *column.edges, math.inf]
        low, high = (int(bounds.searchsorted(coarse[cell - 1], "right")) - 1 for cell in (run.start, run.end))

        def best(inside: Floats, other_end: int) -> int:
            fits = self._fit(np.maximum(0, inside))
            fits[figures + figures[other_end] == 0] = -np.inf
            return int((fits - (figures > 0) * _cost(fits.max()) - figures * _COST_OF_A_FIGURE).argmax())

        low = best(below[..., [high]] - below, high)
        if (moved := best(below - below[..., [low]], low)) != high:
            low, high = best(below[..., [moved]] - below, moved), moved
        chosen = (codes > low) & (codes <= high)
        held = column.values[chosen]
        if len(held) and held.min() == held.max() and can_be_named(held[:1]):
            return _of_numbers(run.column, held[:1], chosen)
        above, up_to = (bounds.item(end) if figures[end] else None for end in (low, high))
        terms = (above is not None) + (up_to is not None)
        return Slice([Condition(column=run.column, above=above, up_to=up_to)], chosen, terms)


def newcomers(paired: PairedRows, barred: Collection[str]) -> Iterator[Slice]:
    """For each column, the rows of the labels that the reference has too few of to say what they were like."""
    before, after = paired.cell_rows.take(paired.runs.spans[0], axis=1)
    new = paired.runs.of_labels & (10 * before / paired.rows[0] < after / paired.rows[1])
    for name, column in paired.cutting.items() if new.any() else ():
        if name not in barred and isinstance(column, CodedLabels):
            cells = paired.runs.first_cells(name, new)
            if 0 < len(cells) <= _MOST_LABELS:
                yield _of_labels(name, column, cells)


def widened(paired: PairedRows, outcomes: Counts, found: Slice) -> Slice:
    """With any other labels that changed about as much. Each may have gone its own way, which their sum would hide."""
    name = found.where[0].column
    column = paired.cutting[name]
    if found.where[1:] or not isinstance(column, CodedLabels):
        return found
    own = Change.of(tally(outcomes, paired.sides, column.codes, column.size))
    inside = np.bincount(column.codes[found.chosen], minlength=column.size) > 0
    alike = (own.shift >= _ALIKE * own.shift[inside].max()) & (own.excess > _CLEARLY_CHANGED)
    cells = [cell for cell in paired.runs.first_cells(name) if inside[cell] or alike[cell]]
    return _of_labels(name, column, cells) if len(cells) <= _MOST_LABELS else found


def _of_labels(name: str, column: CodedLabels, cells: list[int]) -> Slice:
    labels = sorted(map(column.label, cells), key=lambda label: (label is None, label))
    chosen = np.bincount(cells, minlength=column.size).astype(bool)[column.codes]
    return Slice([Condition(column=name, labels=labels)], chosen, len(cells))


def _of_numbers(name: str, values: Floats, chosen: np.ndarray) -> Slice:
    labels: list[str | None] = [f"{value + 0.0:.0f}" for value in values.tolist()]
    return Slice([Condition(column=name, labels=labels)], chosen, len(labels))


def _cost(fit: float) -> float:
    return _COST + _COST_SHARE * max(0.0, fit)
