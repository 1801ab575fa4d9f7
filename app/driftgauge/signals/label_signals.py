"""Signals about the labels of a categorical column."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
import polars as pl

from driftgauge.estimators import Pair, Tuning
from driftgauge.estimators.label_cells import FLOOD, LabelCells, label_cells
from driftgauge.profiles import LabelSummary
from driftgauge.profiles.hashed_labels import HASH_PREFIX, Marks
from driftgauge.profiles.kinds.column_summary import Counts
from driftgauge.report import FindingKind
from driftgauge.signals.rare_shares import first_largest, rare_share_signals
from driftgauge.signals.signal import Shares, Signal
from driftgauge.tables.values.columns import as_numbers
from driftgauge.tables.values.garbling import garbled_pair
from driftgauge.wording import percent, quoted

# Each floor is about the change that scores 0.1 with js.
_SHARE_FLOOR = 0.25
_NEW_FLOOR = 0.02
_VANISHED_FLOOR = 0.02
# Among more than this, some rare label is always coming or going.
_FEW_LABELS = 20
# Two shares within this ratio can be called the same.
_SAME_SHARE = 1.5
# The chance of a label's absence under which it may have been renamed: far less where new labels keep coming anyway.
_MISSED, _MISSED_AMONG_NEWCOMERS = 1e-3, 1e-20


class LabelPair(Pair):
    reference: LabelSummary
    current: LabelSummary
    cells: LabelCells


def label_pairs(columns: Sequence[tuple[LabelSummary, LabelSummary]], tuning: Tuning) -> list[LabelPair]:
    return [LabelPair(reference, current, label_cells(reference, current), tuning) for reference, current in columns]


def label_signals(pairs: Sequence[LabelPair]) -> list[Callable[[], list[Signal]]]:
    """For each pair, what makes its signals. The sizes of all are measured first, together."""
    tallies = [pair.cells.tally for pair in pairs]
    turnovers = list(map(_Turnover, pairs))
    few = [index for index, tally in enumerate(tallies) if len(tally) <= _FEW_LABELS]
    found = rare_share_signals([(tallies[at].before, tallies[at].after, turnovers[at].rare_in_words) for at in few])
    rare = map(dict(zip(few, found, strict=True)).get, range(len(pairs)))
    return [partial(_signals, *one) for one in zip(pairs, turnovers, *_most_changed(pairs), rare, strict=True)]


def _most_changed(pairs: Sequence[LabelPair]) -> tuple[list[int], list[float]]:
    """For each, the cell of the label on both sides whose share changed most, and Cohen's h of that change."""
    cells = [pair.cells for pair in pairs]
    sizes, labelled = np.array([(len(one.reference), len(one.labels)) for one in cells]).T
    starts, totals = sizes.cumsum() - sizes, np.array([pair.counts for pair in pairs]).T.repeat(sizes, axis=1)
    counts = np.concatenate([one.reference for one in cells] + [one.current for one in cells]).reshape(2, -1)
    before, after = np.arcsin(np.sqrt(counts / totals))
    named = np.arange(len(before)) < (starts + labelled).repeat(sizes)
    effects = np.abs(after - before) * (named & (before * after > 0))
    at = first_largest(effects, starts, sizes)
    return (at - starts).tolist(), (2 * effects[at]).tolist()


def _signals(
    pair: LabelPair, turnover: "_Turnover", at: int, effect: float, rare: Callable[[], Signal] | None
) -> list[Signal]:
    reference, current, cells = pair.reference, pair.current, pair.cells
    labels = min(len(reference.counts) + len(current.counts), 1 / _NEW_FLOOR)  # How many could hold such a share.
    error = reference.error + current.error
    unseen, newcomer, lost = turnover.unseen, turnover.newcomer, turnover.lost
    # Where new labels keep coming, as new aircraft do, it takes one common new label or a flood of them to be news.
    flood = _NEW_FLOOR + unseen.before / 2 + min(0.25, FLOOD * unseen.before)

    named = len(cells.labels)
    counts = (cells.reference.item(at), cells.current.item(at)) if named else (0, 0)
    changed = Shares(counts[0], reference.count, counts[1], current.count)
    # A group brings a new label only to a column that new labels keep coming to.
    new = partial(Signal, words=turnover.new_in_words, error=error, sameness="same_cell" if unseen.before else None)
    return [
        new(name="new_labels", size=unseen.gain, floor=flood, test=unseen.test),
        new(
            name="new_label",
            size=newcomer.after,
            floor=_NEW_FLOOR,
            test=lambda: newcomer.test() * labels,
            about=turnover.top_new,
        ),
        Signal(
            "vanished_labels",
            lost.before,
            _VANISHED_FLOOR,
            lambda: lost.test() * labels,
            turnover.gone_in_words,
            error,
            sameness="same_cell",
            about=turnover.top_gone,
        ),
        Signal(
            "label_share",
            effect,
            _SHARE_FLOOR,
            lambda: changed.test() * max(1, named - 1),
            lambda: ("label_share", f"The share of {cells.in_words(at)} {changed}"),
            10 * error,
            sameness="same_cell",
            about=lambda: (cells.in_words(at), changed.gain > 0),
        ),
        *([rare()] if rare else []),
    ]


class _Turnover:
    """The labels that only one side has: the share of all new ones, of the commonest new, and of the commonest gone."""

    def __init__(self, pair: LabelPair) -> None:
        reference, current, tally = pair.reference, pair.current, pair.cells.tally
        most_new = int(tally.after[tally.known :].max()) if tally.unseen_rows else 0
        most_gone = int((tally.before * (tally.after == 0)).max()) if len(tally) > len(current.counts) else 0
        self._tally = tally
        self.unseen = Shares(reference.novelty, reference.count, tally.unseen_rows, current.count)
        self.newcomer = Shares(0, reference.count, most_new, current.count)
        self.lost = Shares(most_gone, reference.count, 0, current.count)

    def rare_in_words(self, at: int, shares: Shares) -> tuple[FindingKind, str]:
        label = self._tally.in_words(at)
        if not (shares.before_count and shares.after_count) and self._garbled:
            return self._garbled
        if not shares.after_count:
            return "vanished_labels", f"{label} has vanished; it held {percent(shares.before)} of rows"
        if not shares.before_count:
            return "new_labels", f"The new label {label} holds {percent(shares.after)} of rows"
        return "label_share", f"The share of {label} {shares}"

    def new_in_words(self) -> tuple[FindingKind, str]:
        example, unseen, count = self._quoted(self.top_new()), self.unseen, len(self._tally) - self._tally.known
        if self._became_numbers():
            cells = f"{unseen.after_count:,} cells ({percent(unseen.after)})"
            return "type", f"{cells} are numbers, not words" + (example and f", such as {example}")
        if count == 1:
            subject = f"The new label {example}" if example else "A new label"
            return self._renamed or ("new_labels", f"{subject} holds {percent(unseen.after)} of rows")
        led = example and f", led by {example} with {percent(self.newcomer.after)}"
        return self._renamed or ("new_labels", f"{count:,} new labels hold {percent(unseen.after)} of rows{led}")

    def gone_in_words(self) -> tuple[FindingKind, str]:
        subject = self._quoted(self.top_gone()) or "A label"
        message = f"{subject} has vanished; it held {percent(self.lost.before)} of rows"
        return self._renamed or ("vanished_labels", message)

    def top_new(self) -> str:
        return self._first_with(self.newcomer.after_count, self._tally.after, self._tally.before)

    def top_gone(self) -> str:
        return self._first_with(self.lost.before_count, self._tally.before, self._tally.after)

    def _first_with(self, rows: float, side: Counts, other: Counts) -> str:
        """The first in the alphabet of the labels with so many rows that `other` lacks."""
        return min(self._tally.names((side == rows) & (other == 0)), default="")

    def _quoted(self, label: str) -> str:
        """Empty if it cannot be quoted."""
        return quoted(label) if label in self._quotable else ""

    @cached_property
    def _quotable(self) -> set[str]:
        return set(self._tally.quotable(self._named))

    @cached_property
    def _named(self) -> Marks:
        return self._tally.spellings != HASH_PREFIX  # type: ignore[no-any-return]

    @cached_property
    def _new(self) -> dict[str, int]:
        return self._labels(self._tally.after, self._tally.before == 0)

    @cached_property
    def _gone(self) -> dict[str, int]:
        return self._labels(self._tally.before, self._tally.after == 0)

    def _labels(self, side: Counts, chosen: Marks) -> dict[str, int]:
        return dict(zip(self._tally.names(chosen), side[chosen].tolist(), strict=True))

    @cached_property
    def _garbled(self) -> tuple[FindingKind, str] | None:
        """The sound spelling need not have gone, since a fault may garble only some rows."""
        tally, known = self._tally, self._tally.before > 0
        before, new = self._labels(tally.before, self._named & known), self._labels(tally.after, self._named & ~known)
        found = garbled_pair(_commonest_first(before), _commonest_first(new))
        if found is None or not all(map(self._quoted, found)):
            return None
        return "renamed_label", f"{quoted(found[0])} now reads {quoted(found[1])}, which looks like a wrong encoding"

    @cached_property
    def _renamed(self) -> tuple[FindingKind, str] | None:
        if self._garbled or min(self.lost.before, self.newcomer.after) < _NEW_FLOOR:
            return self._garbled
        new, gone = self._new, self._gone
        top_new, top_gone = self.top_new(), self.top_gone()
        by_spelling = {_letters(label): label for label in sorted(new, key=lambda label: (new[label], label))}
        respelt = sum(_letters(label) in by_spelling for label in gone)
        successor = by_spelling.get(_letters(top_gone), top_new)
        if not (self._quoted(top_gone) and self._quoted(successor)):
            return None
        moved = Shares(gone[top_gone], self.lost.before_total, new[successor], self.lost.after_total)
        if moved.after < _NEW_FLOOR or (moved.effect > _SHARE_FLOOR and moved.test() < 0.001):
            return None
        same_share = max(moved.before, moved.after) <= _SAME_SHARE * min(moved.before, moved.after)
        spellings = sorted(map(_letters, (top_gone, successor)), key=len)
        # Among several common newcomers, only the spelling tells which took whose place.
        rivals = sum(2 * count >= new[top_new] for count in new.values()) > 1 and spellings[0] != spellings[1]
        if rivals or self._became_numbers():
            return None
        # In a small window some label is always absent. Unless the names are akin, this one must be truly missed.
        akin = len(spellings[0]) >= 3 and spellings[0] in spellings[1]
        missed = self.lost.test() < (_MISSED_AMONG_NEWCOMERS if self.unseen.before else _MISSED)
        if not (akin or spellings[0] == spellings[1] or (same_share and missed)):
            return None
        shares = f"{percent(moved.before)} and {percent(moved.after)}"
        return "renamed_label", (
            f"{quoted(top_gone)} has vanished and {quoted(successor)} has appeared, "
            + (f"with the same share ({shares})" if same_share else f"with shares of {shares}")
            + (f"; {respelt:,} labels changed their spelling" if respelt > 1 else "")
        )

    def _became_numbers(self) -> bool:
        known = self._tally.known
        if not self._named[known:].all() or any(label[-1:].isdigit() for label in self._tally.spellings[:known]):
            return False
        return as_numbers(pl.Series(list(self._new), dtype=pl.String))[0].null_count() == 0


def _commonest_first(labels: dict[str, int]) -> list[str]:
    return sorted(labels, key=lambda label: (-labels[label], label))


def _letters(label: str) -> str:
    return "".join(filter(str.isalnum, label.casefold())) or label
