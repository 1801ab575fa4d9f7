"""How each kind of column is measured."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from driftgauge.estimators import Pair, Pairs, Tuning
from driftgauge.profiles import ColumnSummary, DateSummary, IdentifierSummary, LabelSummary, NumericSummary
from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.profiles.kinds.embedding import EmbeddingSummary
from driftgauge.profiles.kinds.text import TextSummary
from driftgauge.signals.duplicates import identifier_signals
from driftgauge.signals.embedding_signals import (
    EmbeddingPair,
    bad_vector_signals,
    bad_vectors_in_words,
    embedding_signals,
)
from driftgauge.signals.fill_signals import bad_cell_signals, date_signals, not_dates_in_words, unparsable_in_words
from driftgauge.signals.label_signals import label_pairs, label_signals
from driftgauge.signals.numeric_signals import numeric_pairs, numeric_signals
from driftgauge.signals.sameness import label_sameness, numeric_sameness
from driftgauge.signals.signal import Signal
from driftgauge.signals.text_signals import TextPair, huge_text_signals, huge_texts_in_words, text_signals


class Measures(NamedTuple):
    """`pairs` puts both sides of some columns into the same cells, and `signals` gives for each such pair what
    makes its signals. They are not kept, since thousands of small objects would slow the garbage collector.

    `bad_cells` and `bad_cells_in_words` are about cells that are filled, but not as they should be. A kind that is not
    scored has only those.

    `row_scores` gives a number for each sampled row of either side, for a kind whose cells are not plain values. The
    search for causes looks for the slice in which those changed.
    """

    pairs: Callable[[Sequence[tuple[Any, Any]], Tuning], Sequence[Pair]] | None = None
    signals: Callable[[Sequence[Any]], Iterable[Callable[[], list[Signal]]]] = lambda pairs: []
    bad_cells: Callable[[Any, Any], list[Signal]] = lambda reference, current: []
    bad_cells_in_words: Callable[[Any], str] = lambda current: ""
    row_scores: Callable[[Any, Any], tuple[Floats, Floats] | None] | None = None
    sameness: Callable[[Pairs], list[dict[str, float]]] = lambda pairs: [{}] * len(pairs.items)


MEASURES: dict[type[ColumnSummary], Measures] = {
    NumericSummary: Measures(
        numeric_pairs, numeric_signals, bad_cell_signals, unparsable_in_words, sameness=numeric_sameness
    ),
    LabelSummary: Measures(label_pairs, label_signals, sameness=label_sameness),
    TextSummary: Measures(
        lambda columns, tuning: [TextPair(reference, current, tuning) for reference, current in columns],
        lambda pairs: (cache(partial(text_signals, pair)) for pair in pairs),
        huge_text_signals,
        huge_texts_in_words,
        TextPair.row_scores,
    ),
    EmbeddingSummary: Measures(
        lambda columns, tuning: [EmbeddingPair(reference, current, tuning) for reference, current in columns],
        lambda pairs: (cache(partial(embedding_signals, pair)) for pair in pairs),
        bad_vector_signals,
        bad_vectors_in_words,
        EmbeddingPair.row_scores,
    ),
    IdentifierSummary: Measures(bad_cells=identifier_signals),
    DateSummary: Measures(bad_cells=date_signals, bad_cells_in_words=not_dates_in_words),
}
