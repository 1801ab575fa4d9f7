"""Signals about the labels of a categorical column."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import compress

import numpy as np
import polars as pl

from driftgauge.estimators import Pair, Tuning
from driftgauge.estimators.label_cells import FLOOD, LabelCells, Tally, label_cells
from driftgauge.profiles import LabelSummary
from driftgauge.profiles.kinds.column_summary import Counts
from driftgauge.report import FindingKind
from driftgauge.signals.rare_shares import rare_share_signal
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
    both = map(LabelSummary.aligned, columns)
    return [LabelPair(reference, current, label_cells(reference, current), tuning) for reference, current in both]


def label_signals(pairs: Sequence[LabelPair]) -> Iterator[list[Signal]]:
    return map(_signals, pairs)


def _signals(pair: LabelPair) -> list[Signal]:
    reference, current, cells = pair.reference, pair.current, pair.cells
    labels = min(len(reference.names) + len(current.names), 1 / _NEW_FLOOR)  # How many could hold such a share.
    error = reference.error + current.error
    turnover = _Turnover(reference, current, cells.tally)
    unseen, newcomer, lost = turnover.unseen, turnover.newcomer, turnover.lost
    # Where new labels keep coming, as new aircraft do, it takes one common new label or a flood of them to be news.
    flood = _NEW_FLOOR + unseen.before / 2 + min(0.25, FLOOD * unseen.before)

    named = len(cells.labels)
    before, after = np.sqrt(cells.reference[:named] / reference.count), np.sqrt(cells.current[:named] / current.count)
    effects = np.abs(np.arcsin(after) - np.arcsin(before)) * (before * after > 0)
    at = effects.argmax() if named else None
    counts = (0, 0) if at is None else (cells.reference.item(at), cells.current.item(at))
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
            0.0 if at is None else 2 * effects.item(at),
            _SHARE_FLOOR,
            lambda: changed.test() * max(1, named - 1),
            lambda: ("label_share", f"The share of {cells.in_words(int(at or 0))} {changed}"),
            10 * error,
            sameness="same_cell",
            about=lambda: (cells.in_words(int(at or 0)), changed.gain > 0),
        ),
        *_rare_label(cells.tally, turnover),
    ]


def _rare_label(tally: Tally, turnover: "_Turnover") -> list[Signal]:
    def in_words(at: int, shares: Shares) -> tuple[FindingKind, str]:
        label = tally.in_words(at)
        if not (shares.before_count and shares.after_count) and turnover.garbled:
            return turnover.garbled
        if not shares.after_count:
            return "vanished_labels", f"{label} has vanished; it held {percent(shares.before)} of rows"
        if not shares.before_count:
            return "new_labels", f"The new label {label} holds {percent(shares.after)} of rows"
        return "label_share", f"The share of {label} {shares}"

    return [rare_share_signal(tally.before, tally.after, in_words)] if len(tally.names) <= _FEW_LABELS else []


class _Turnover:
    """The labels that only one side has: the share of all new ones, of the commonest new, and of the commonest gone."""

    def __init__(self, reference: LabelSummary, current: LabelSummary, tally: Tally) -> None:
        self._reference, self._tally = reference, tally
        most_new = tally.after[tally.known :].max() if tally.unseen_rows else 0
        most_gone = tally.before[tally.after == 0].max() if len(tally.names) > len(current.names) else 0
        self.unseen = Shares(reference.novelty, reference.count, tally.unseen_rows, current.count)
        self.newcomer = Shares(0, reference.count, int(most_new), current.count)
        self.lost = Shares(int(most_gone), reference.count, 0, current.count)

    def new_in_words(self) -> tuple[FindingKind, str]:
        example, unseen, count = self._quoted(_commonest(self._new)), self.unseen, len(self._new)
        if self._became_numbers():
            cells = f"{unseen.after_count:,} cells ({percent(unseen.after)})"
            return "type", f"{cells} are numbers, not words" + (example and f", such as {example}")
        if count == 1:
            subject = f"The new label {example}" if example else "A new label"
            return self._renamed or ("new_labels", f"{subject} holds {percent(unseen.after)} of rows")
        led = example and f", led by {example} with {percent(self.newcomer.after)}"
        return self._renamed or ("new_labels", f"{count:,} new labels hold {percent(unseen.after)} of rows{led}")

    def gone_in_words(self) -> tuple[FindingKind, str]:
        subject = self._quoted(_commonest(self._gone)) or "A label"
        message = f"{subject} has vanished; it held {percent(self.lost.before)} of rows"
        return self._renamed or ("vanished_labels", message)

    def top_new(self) -> str:
        return _commonest(self._new) if self._new else ""

    def top_gone(self) -> str:
        return _commonest(self._gone) if self._gone else ""

    def _quoted(self, label: str) -> str:
        """Empty if it cannot be quoted."""
        return quoted(label) if self._tally.can_quote(self._tally.names.index(label)) else ""

    @cached_property
    def _new(self) -> dict[str, int]:
        return self._only_in(self._tally.after, self._tally.before)

    @cached_property
    def _gone(self) -> dict[str, int]:
        return self._only_in(self._tally.before, self._tally.after)

    def _only_in(self, side: Counts, other: Counts) -> dict[str, int]:
        return dict(zip(compress(self._tally.names, other == 0), side[other == 0].tolist(), strict=True))

    @cached_property
    def garbled(self) -> tuple[FindingKind, str] | None:
        """The sound spelling need not have gone, since a fault may garble only some rows."""
        found = garbled_pair(_commonest_first(self._reference.labels), _commonest_first(self._new))
        if found is None or not all(map(self._quoted, found)):
            return None
        return "renamed_label", f"{quoted(found[0])} now reads {quoted(found[1])}, which looks like a wrong encoding"

    @cached_property
    def _renamed(self) -> tuple[FindingKind, str] | None:
        if self.garbled or min(self.lost.before, self.newcomer.after) < _NEW_FLOOR:
            return self.garbled
        new, gone = self._new, self._gone
        top_new, top_gone = _commonest(new), _commonest(gone)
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
        if any(label[-1:].isdigit() for label in self._reference.names):
            return False
        return as_numbers(pl.Series(list(self._new), dtype=pl.String))[0].null_count() == 0


def _commonest(labels: dict[str, int]) -> str:
    return min(labels.items(), key=lambda item: (-item[1], item[0]))[0]


def _commonest_first(labels: dict[str, int]) -> list[str]:
    return sorted(labels, key=lambda label: (-labels[label], label))


def _letters(label: str) -> str:
    return "".join(filter(str.isalnum, label.casefold())) or label
