"""Signals about the labels of a categorical column."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from driftgauge.errors import quoted
from driftgauge.estimators.cells import FLOOD, Cells
from driftgauge.profiles import LabelSummary
from driftgauge.tables.columns import as_numbers
from driftgauge.verdicts.report import FindingKind
from driftgauge.verdicts.signal import Shares, Signal, percent

# Each floor is about the change that scores 0.1 with js.
_SHARE_FLOOR = 0.25
_NEW_FLOOR = 0.02
_VANISHED_FLOOR = 0.02


def label_signals(reference: LabelSummary, current: LabelSummary, cells: Cells) -> Iterator[Signal]:
    def shares_of(label: str) -> Shares:
        return Shares(reference.labels.get(label, 0), reference.count, current.labels.get(label, 0), current.count)

    def commonest(labels: set[str], column: LabelSummary) -> str | None:
        return min(labels, key=lambda label: (-column.labels[label], label), default=None)

    labels = min(len(reference.labels) + len(current.labels), 1 / _NEW_FLOOR)  # How many could hold such a share.
    error = reference.error + current.error
    new, gone = current.labels.keys() - reference.labels.keys(), reference.labels.keys() - current.labels.keys()
    top_new, top_gone = commonest(new, current), commonest(gone, reference)
    unseen = Shares(reference.novelty, reference.count, sum(map(current.labels.__getitem__, new)), current.count)

    def or_renamed(kind: FindingKind, message: str) -> tuple[FindingKind, str]:
        if top_new is None or top_gone is None:
            return kind, message
        by_spelling = {_letters(label): label for label in sorted(new, key=current.labels.__getitem__)}
        respelt = sum(_letters(label) in by_spelling for label in gone)
        successor = by_spelling.get(_letters(top_gone), top_new)
        moved = Shares(reference.labels[top_gone], reference.count, current.labels[successor], current.count)
        if min(moved.before, moved.after) < _NEW_FLOOR or (moved.effect > _SHARE_FLOOR and moved.test() < 0.001):
            return kind, message
        # Among several common newcomers, only the spelling tells which took whose place.
        rivals = sum(2 * current.labels[label] >= current.labels[top_new] for label in new)
        if _letters(top_gone) != _letters(successor) and (rivals > 1 or became_numbers()):
            return kind, message
        return "renamed_label", (
            f"{quoted(top_gone)} has vanished and {quoted(successor)} has appeared, "
            f"with the same share ({percent(moved.before)} and {percent(moved.after)})"
            + (f"; {respelt:,} labels changed their spelling" if respelt > 1 else "")
        )

    def became_numbers() -> bool:
        return _are_numbers(new) and not any(label[-1:].isdigit() for label in reference.labels)

    def new_in_words() -> tuple[FindingKind, str]:
        example = quoted(top_new or "")
        if became_numbers():
            return (
                "type",
                f"{unseen.after_count:,} cells ({percent(unseen.after)}) are numbers, not words, such as {example}",
            )
        if len(new) == 1:
            return or_renamed("new_labels", f"The new label {example} holds {percent(unseen.after)} of rows")
        most = percent(shares_of(top_new or "").after)
        return or_renamed(
            "new_labels", f"{len(new):,} new labels hold {percent(unseen.after)} of rows, led by {example} with {most}"
        )

    # Where new labels keep coming, as new aircraft do, it takes one common new label or a flood of them to be news.
    flood = _NEW_FLOOR + unseen.before / 2 + min(0.25, FLOOD * unseen.before)
    yield Signal("new_labels", unseen.gain, flood, unseen.test, new_in_words, error)
    newcomer = shares_of(top_new) if top_new is not None else Shares(0, reference.count, 0, current.count)
    yield Signal("new_label", newcomer.after, _NEW_FLOOR, lambda: newcomer.test() * labels, new_in_words, error)

    lost = shares_of(top_gone) if top_gone is not None else Shares(0, reference.count, 0, current.count)
    yield Signal(
        "vanished_labels",
        lost.before,
        _VANISHED_FLOOR,
        lambda: lost.test() * labels,
        lambda: or_renamed(
            "vanished_labels", f"{quoted(top_gone or '')} has vanished; it held {percent(lost.before)} of rows"
        ),
        error,
    )

    names = cells.labels
    before, after = cells.reference[: len(names)] / reference.count, cells.current[: len(names)] / current.count
    effects = 2 * np.abs(np.arcsin(np.sqrt(after)) - np.arcsin(np.sqrt(before))) * (before * after > 0)
    label = names[int(effects.argmax())] if names else ""
    changed = shares_of(label)
    yield Signal(
        "label_share",
        float(effects.max(initial=0)),
        _SHARE_FLOOR,
        lambda: changed.test() * max(1, len(names) - 1),
        lambda: ("label_share", f"The share of {quoted(label)} {changed}"),
        10 * error,
    )


def _letters(label: str) -> str:
    return "".join(filter(str.isalnum, label.casefold())) or label


def _are_numbers(labels: set[str]) -> bool:
    return bool(labels) and as_numbers(pl.Series(list(labels), dtype=pl.String))[0].null_count() == 0
