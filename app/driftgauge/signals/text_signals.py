"""Signals about free text: its form, and its subject."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from driftgauge.estimators import Tuning
from driftgauge.profiles.kinds.column_summary import Counts, Floats
from driftgauge.profiles.kinds.sampled_rows import stacked
from driftgauge.profiles.kinds.text import TextSummary
from driftgauge.profiles.text_forms import BITS, FORMS
from driftgauge.profiles.words import BLANK, BUCKETS, LONGEST_QUOTE, buckets_of
from driftgauge.report import FindingKind, Panel
from driftgauge.signals.clustering import (
    SHARE_FLOOR,
    Change,
    ClusteredPair,
    Clustering,
    about,
    causes_first,
    gains,
    graph_signals,
    up_from,
)
from driftgauge.signals.fill_signals import unusable_signal
from driftgauge.signals.signal import Shares, Signal, unmoved
from driftgauge.signals.sizes import size_signal
from driftgauge.wording import counted, number, percent, quoted

_SHOWN_WORDS = 10
_HUGE = 100_000
# Texts are compared by this many of their words, the commonest, which bounds the memory.
_MOST_COMPARED_WORDS = 4096


class TextPair(ClusteredPair):
    reference: TextSummary
    current: TextSummary

    def __init__(self, reference: TextSummary, current: TextSummary, tuning: Tuning) -> None:
        from scipy.sparse import csr_array  # Few tables need it, and it takes a while to load.

        super().__init__(reference, current, tuning)
        sample = stacked([reference.sample, current.sample])
        forms, prints, words = sample[:, 0], sample[:, 1], sample[:, 2:]
        self.filled, self.lengths = prints > 0, np.concatenate([reference.lengths.sample, current.lengths.sample])
        starts = np.append(0, (words > 0).sum(axis=1).cumsum())
        # Which words each sampled row has.
        self.uses = csr_array((np.ones(starts[-1], np.float32), words[words > 0], starts), (len(words), BUCKETS + 1))
        odd = {
            f"texts {form.words}": forms & bit > 0
            for form, bit, count in zip(FORMS.values(), BITS, reference.forms, strict=True)
            if form.odd and 2 * count < reference.lengths.count
        }
        self.spike = _spike(reference, current)
        if self.spike:
            odd[f"texts of {counted(self.spike, 'character')}"] = self.lengths == self.spike
        is_current = np.arange(len(sample)) >= len(reference.sample)
        self.clustering = Clustering(is_current, prints, self.filled, odd, self._points)
        self.cells = self.clustering.cells(self._cluster_names, self._charts)

    def _points(self, rows: Counts) -> tuple[Any, Floats]:
        """TF-IDF. A word that only one row has adds to that row's length, but is like no other."""
        uses = self.uses[rows]
        counts = uses.sum(axis=0)
        uses.data = np.log((len(rows) + 1) / counts[uses.indices]).astype(np.float32)
        uses.data /= np.sqrt(uses.power(2).sum(axis=1)).repeat(np.diff(uses.indptr))
        shared = max(1, min(_MOST_COMPARED_WORDS, np.count_nonzero(counts > 1)))
        return uses[:, np.sort((-counts).argsort(kind="stable")[:shared])], np.zeros(len(rows))

    @cached_property
    def _named(self) -> tuple[list[str], Any]:
        """The commonest word of each bucket that has a name, and for each of those the sampled rows that have it."""
        counts = self.reference.common_words | self.current.common_words
        words = sorted(counts, key=lambda word: (counts[word], word))
        names = dict(zip(buckets_of(pl.Series(words, dtype=pl.String)).tolist(), words, strict=True))
        return list(names.values()), self.uses[:, np.array(list(names), np.int64)].T.astype(np.float64)

    def telling_words(self, rows: np.ndarray, others: np.ndarray) -> list[str]:
        """Up to three named words that are far commoner in `rows` than in `others`."""
        return self._telling_words(rows[:, None], others[:, None])[0]

    def _telling_words(self, rows: np.ndarray, others: np.ndarray) -> list[list[str]]:
        """For each column of `rows`, against the same of `others`."""
        names, uses = self._named
        inside, outside = uses @ rows, uses @ others
        ratio = (inside + 0.5) / rows.sum(axis=0).clip(1) / ((outside + 1) / others.sum(axis=0).clip(1))
        merits = np.where((inside >= 3) & (ratio > 1.5), inside * np.log(ratio) ** 2, 0).T
        return [[names[at] for at in (-merit).argsort(kind="stable")[:3] if merit[at]] for merit in merits]

    def _cluster_names(self, count: int) -> list[str]:
        rows = np.zeros((len(self.filled), count), bool)
        rows[self.clustering.distinct, self.clustering.clusters] = True
        told = self._telling_words(rows, self.filled[:, None] & ~rows)
        return [f"subject {at}" + (f" ({', '.join(words)})" if words else "") for at, words in enumerate(told, 1)]

    def _charts(self) -> dict[str, Any]:
        (names, uses), is_current = self._named, self.clustering.is_current
        sides = self.filled & ~is_current, self.filled & is_current
        before, after = (uses @ side / max(1, side.sum()) for side in sides)
        shown = (-np.abs(gains(before, after))).argsort(kind="stable")[:_SHOWN_WORDS]
        words = _panel("Words that changed most", [names[at] for at in shown], before[shown], after[shown])
        lengths = self.reference.lengths, self.current.lengths
        edges = np.unique(lengths[0].quantiles([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98]))
        shares = (np.diff(side.at_most(edges), prepend=0, append=side.count) / side.count for side in lengths)
        ranges = [f"{number(low + 1)} to {number(high)}" for low, high in zip([0, *edges], edges, strict=False)]
        panels = [words, _panel("Length in characters", [*ranges, f"over {number(edges[-1])}"], *shares)]
        return {"panels": [panel for panel in panels if panel.labels]}


def _panel(title: str, labels: list[str], before: Floats, after: Floats) -> Panel:
    return Panel(title=title, labels=labels, reference=before.round(4).tolist(), current=after.round(4).tolist())


def text_signals(pair: TextPair) -> list[Signal]:
    clustering, graph = pair.clustering, pair.clustering.neighbours
    repeated = clustering.repeated(pair.filled, lambda row, shares: _repeated_in_words(pair, row, shares))
    # Of several forms only the first is told, so that is the one that changed most.
    forms = sorted(_forms(pair.reference, pair.current), key=lambda one: -one.size)
    faults = [repeated, *(one for one in forms if FORMS[one.name].odd), _cut_off(pair)]
    scripts = [one for one in forms if FORMS[one.name].foreign and not FORMS[one.name].odd]
    habits = [one for one in forms if not (FORMS[one.name].foreign or FORMS[one.name].odd)]
    length = size_signal("length", pair.reference.lengths, pair.current.lengths, "texts of {} {} characters")
    subject = graph_signals(graph, lambda: _subject_in_words(pair, clustering.change(graph))) if graph else []
    return causes_first(faults, [*causes_first(scripts, causes_first([_unseen_words(pair)], subject)), *habits, length])


def huge_texts_in_words(column: TextSummary) -> str:
    """They are told even when they are too few to be drift."""
    huge = _huge_texts(column)
    return f"It has {counted(huge, 'text')} of over {_HUGE:,} characters" if huge else ""


def huge_text_signals(reference: TextSummary, current: TextSummary) -> list[Signal]:
    """Only for texts that are always far shorter. Among long ones, the lengths are judged as a whole."""
    if not reference.lengths.count or reference.lengths.values.item(-1) > _HUGE / 10:
        return []
    huge = Shares(0, reference.rows, _huge_texts(current), current.rows)
    return [replace(unusable_signal("length", huge, lambda: huge_texts_in_words(current)), name="huge")]


def _huge_texts(column: TextSummary) -> int:
    return column.lengths.count and column.lengths.count - int(column.lengths.at_most(_HUGE))


def _forms(reference: TextSummary, current: TextSummary) -> list[Signal]:
    def signal(name: str, shares: Shares) -> Signal:
        def words() -> tuple[FindingKind, str]:
            return "form", f"The share of texts {FORMS[name].words} {shares}"

        return Signal(name, shares.effect, SHARE_FLOOR, lambda: shares.test() * len(FORMS), words)

    counts = zip(FORMS, reference.forms.tolist(), current.forms.tolist(), strict=True)
    totals = reference.lengths.count, current.lengths.count
    return [signal(name, Shares(before, totals[0], after, totals[1])) for name, before, after in counts]


def _spike(reference: TextSummary, current: TextSummary) -> int:
    """The length that has gained most, of those far commoner than the lengths beside them. It is 0 if there is none."""
    before, after = reference.lengths, current.lengths
    lengths = after.values
    beside = after.most_between(lengths - 2, lengths + 2) - after.ties
    grown = gains(before.most_between(lengths, lengths) / before.count, after.ties / after.count)
    grown *= after.ties > 0.75 * beside + 2
    return int(lengths[grown.argmax()]) if grown.max() > SHARE_FLOOR else 0


def _cut_off(pair: TextPair) -> Signal:
    before, after, length = pair.reference.lengths, pair.current.lengths, pair.spike
    if not length:
        return unmoved("cut_off")
    at = Shares(
        int(before.most_between(length, length)), before.count, int(after.most_between(length, length)), after.count
    )
    keys = pair.clustering.keys[pair.clustering.is_current & (pair.lengths == length)]
    # One repeated text has one length too.
    repeated = len(keys) > 0 and 2 * np.unique(keys, return_counts=True)[1].max() > len(keys)
    were_longer = 1 - before.at_most(length) / before.count > at.gain / 2
    how = f"cut at {counted(length, 'character')}" if were_longer else f"exactly {counted(length, 'character')} long"
    message = f"{about(at.gain)} of texts are {how}"
    tried = len(after.values)
    return Signal(
        "cut_off", at.effect, SHARE_FLOOR, lambda: at.test() * tried, lambda: ("cut_off", message), minor=repeated
    )


def _unseen_words(pair: TextPair) -> Signal:
    """A text of the reference is held against its other texts, which shows how many such texts are usual."""
    clustering = pair.clustering
    lone = np.zeros(len(pair.filled), bool)
    lone[np.unique(clustering.keys * 2 + clustering.is_current, return_index=True)[1]] = True
    seen = pair.uses.T @ (lone & ~clustering.is_current)
    unseen = np.where(clustering.is_current, pair.uses @ (seen == 0), pair.uses @ (seen == 1))
    strange = unseen > 0.6 * np.diff(pair.uses.indptr)
    shares = clustering.shares(strange, pair.filled & lone)

    def words() -> tuple[FindingKind, str]:
        examples = _listed(pair.telling_words(strange & clustering.is_current, pair.filled & ~clustering.is_current))
        return "unseen_words", f"{about(shares.after)} of texts are mostly words never seen{up_from(shares)}{examples}"

    return Signal("unseen_words", shares.effect if shares.gain else 0.0, SHARE_FLOOR, shares.test, words)


def _repeated_in_words(pair: TextPair, row: int, shares: Shares) -> str:
    key = int(pair.clustering.keys[row])
    text = pair.current.common_texts.get(key) or pair.reference.common_texts.get(key)
    if text is None:
        what = "one and the same text, apart from any numbers in it"
    elif text == BLANK:
        what = "only a number, an address or a code"
    else:
        what = f"{'like' if BLANK in text else 'exactly'} {quoted(text, LONGEST_QUOTE)}"
    return f"{percent(round(shares.after, 2) or shares.after)} of rows are now {what}{up_from(shares)}"


def _subject_in_words(pair: TextPair, change: Change) -> tuple[FindingKind, str]:
    is_current = pair.clustering.is_current
    more = pair.telling_words(change.gained & is_current, pair.filled & ~is_current)
    if change.kind == "everything":
        return "subject", f"Nearly all rows are about something else{_listed(more)}"
    if change.kind == "new":
        return "subject", f"A new subject holds about {about(change.share)} of rows{_listed(more)}"
    fewer = pair.telling_words(change.lost & ~is_current, pair.filled & is_current)
    told = [f"{way} of {', '.join(map(quoted, own))}" for way, own in (("more", more), ("less", fewer)) if own]
    changed = f"The mix of subjects has changed in about {about(change.share)} of rows"
    return "subject", f"{changed}: {'; '.join(told)}" if told else changed


def _listed(words: list[str]) -> str:
    return f": {', '.join(map(quoted, words))}" if words else ""
