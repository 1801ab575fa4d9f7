"""Flags, which one system writes as true and false, another as 1 and 0, and a third as t and f."""

from typing import Any

import polars as pl

from driftgauge.tables.values.columns import as_labels
from driftgauge.tables.values.numbers import NULL_SPELLINGS
from driftgauge.tables.values.spelling import text_of, tidy_labels

# A spelling is named by its word for true, and this gives its word for false.
_FALSE = {"true": "false", "1": "0", "t": "f", "T": "F"}
_WORDS = {*_FALSE, *_FALSE.values()}
_OF_NUMBER = {0: "0", 1: "1"}
_GLANCE = 64


def flags_in(values: pl.Series) -> set[str]:
    """The words that a column of nothing but flags and nulls uses. Empty for any other column."""
    dtype = values.dtype
    if not len(values) or dtype.is_nested() or dtype.is_temporal() or _word(values[0]) is None:
        return set()
    words = _words(values)
    if words is not None and len(values) > _GLANCE:
        words = _words(values.unique())
    return words or set()


def _words(values: pl.Series) -> set[str] | None:
    """Those of the first cells, or None if one of them is no flag."""
    words = set()
    for cell in set(values.head(_GLANCE).to_list()):
        if (word := _word(cell)) is None:
            return None
        words.add(word)
    return words - {""}


def spelling_of(words: set[str]) -> str | None:
    """A lone f may as well be a sex or a grade."""
    fitting = (true for true, false in _FALSE.items() if words and words <= {true, false})
    return next((true for true in fitting if len(words) == 2 or true in ("true", "1")), None)


def respelled(values: pl.Series, words: set[str], spelling: str) -> pl.Series:
    changes = {word: spelling if word in _FALSE else _FALSE[spelling] for word in words - {spelling, _FALSE[spelling]}}
    return as_labels(values).replace(changes) if changes else values


def _word(cell: Any) -> str | None:
    """Empty for a null, and None for what is no flag."""
    if type(cell) in (int, float) and cell == cell:
        return _OF_NUMBER.get(cell)
    (word,) = tidy_labels([text_of(cell) or ""])
    return word if word in _WORDS else "" if word.lower() in NULL_SPELLINGS else None
