"""The summary of a column of free text. It holds no text that only a few rows have."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from driftgauge.profiles import words as wording
from driftgauge.profiles.kinds.column_summary import ColumnSummary, Counts, Rows, chance_of_a_tie
from driftgauge.profiles.kinds.counts_only import FillSummary
from driftgauge.profiles.kinds.numeric import NumericSummary, summarise_numbers
from driftgauge.profiles.kinds.sampled_rows import are_sizes, sampled_labels, stacked
from driftgauge.profiles.stored_fields import as_count, fields_of, require
from driftgauge.profiles.text_forms import FORMS, form_counts, forms_of
from driftgauge.tables import Column, ColumnType, Table, read_column
from driftgauge.tables.values.columns import is_filled
from driftgauge.tables.values.concealing import recognised
from driftgauge.tables.values.embeddings import holds_number_lists
from driftgauge.tables.values.spelling import as_text

_MOST_NAMED_WORDS = 2000
_MOST_QUOTES = 200


@dataclass(slots=True, kw_only=True)
class TextColumn(Column):
    """Its `values` are the lengths of its `texts`."""

    texts: pl.Series
    forms: np.ndarray

    @classmethod
    def of(cls, cells: pl.Series) -> "TextColumn":
        texts = as_text(cells)
        texts = texts.zip_with(is_filled(texts), texts.clear(1))
        return cls("text", texts.str.len_chars().cast(pl.Float64), texts=texts, forms=forms_of(texts))


@dataclass(eq=False)
class TextSummary(ColumnSummary):
    """Lengths and forms are counted in every row, and words only in the sample."""

    lengths: NumericSummary
    forms: Counts
    # For each sampled row: the bits of its forms, its fingerprint, and then the buckets of its words.
    sample: np.ndarray
    common_words: dict[str, int] = field(default_factory=dict)
    common_texts: dict[int, str] = field(default_factory=dict)
    # Filled cells of which nothing was kept, as in formats 1 and 2. Among the lengths they are nulls.
    unread: int = 0

    def __post_init__(self) -> None:
        self.count, self.nulls = self.lengths.count + self.unread, self.lengths.nulls - self.unread
        self.keeps_values = bool(self.lengths.count or not self.unread)
        self.complete = self.lengths.complete

    @property
    def scorable(self) -> bool:
        return bool(self.fingerprints.any())

    @property
    def sampled_forms(self) -> np.ndarray:
        return self.sample[:, 0]

    @property
    def fingerprints(self) -> np.ndarray:
        """It is 0 where a sampled row has no text."""
        return self.sample[:, 1]

    @property
    def words(self) -> np.ndarray:
        return self.sample[:, 2:]

    @property
    def coincidence(self) -> float:
        return chance_of_a_tie(np.unique(self.fingerprints, return_counts=True)[1], 0, len(self.sample))

    @classmethod
    def read(cls, table: Table, name: str, kind: ColumnType) -> Column:
        cells = table.columns[name]
        # Vectors had this type in formats 1 and 2, and a monitor keeps it until it gets a new reference.
        return read_column(table, name, kind) if holds_number_lists(cells.dtype) else TextColumn.of(cells)

    @classmethod
    def build(cls, columns: Sequence[Column], parts: Sequence[Rows], picks: Sequence[Counts]) -> Iterator[list[Self]]:
        for column in columns:
            yield [cls._of_part(column, rows, pick) for rows, pick in zip(parts, picks, strict=True)]

    @classmethod
    def _of_part(cls, column: Column, rows: Rows, pick: Counts) -> Self:
        sampled = pick if rows is None else rows[pick]
        if not isinstance(column, TextColumn):
            return cls.convert(next(FillSummary.build([column], [rows], [pick]))[0], len(pick))
        [[lengths]] = NumericSummary.build([column], [rows], [pick])
        found = wording.wording_of(column.texts[sampled])
        sample = np.column_stack([column.forms[sampled], found.fingerprints.astype(np.uint32), found.words])
        forms = form_counts(column.forms if rows is None else column.forms[rows])
        return cls(lengths, forms, sample, found.common_words, found.common_texts)

    @classmethod
    def merge(cls, parts: Sequence[Self], picks: Sequence[Counts] = ()) -> Self:
        words: Counter[str] = Counter()
        for part in parts:
            words.update(part.common_words)
        return cls(
            NumericSummary.merge([part.lengths for part in parts], picks),
            np.sum([part.forms for part in parts], axis=0),
            stacked([part.sample for part in parts], picks),
            dict(words),
            {key: text for part in parts for key, text in part.common_texts.items()},
            sum(part.unread for part in parts),
        )

    def shrink(self, points: int, pick: Rows = None) -> Self:
        sample = self.sample if pick is None else self.sample[pick]
        words = sorted(self.common_words.items(), key=lambda item: (-item[1], item[0]))
        copies = Counter(sample[:, 1].tolist() if self.common_texts else ())
        quoted = sorted(filter(copies.get, self.common_texts), key=lambda key: (-copies[key], key))
        return replace(
            self,
            lengths=self.lengths.shrink(points, pick),
            sample=sample,
            common_words=dict(words[: min(points, _MOST_NAMED_WORDS)]),
            common_texts={key: self.common_texts[key] for key in quoted[:_MOST_QUOTES]},
        )

    @classmethod
    def counted(cls, count: int, nulls: int, sampled: int) -> Self:
        lengths = replace(summarise_numbers(np.empty((1, 0)))[0], nulls=count + nulls).unsampled(sampled)
        return cls(lengths, np.zeros(len(FORMS), np.int64), np.zeros((sampled, 2), np.uint32), unread=count)

    @classmethod
    def convert(cls, other: ColumnSummary, sampled: int) -> Self:
        """A small batch, or one of a single error message, may have passed for labels. Its sample is read again."""
        filled, cells = other.rows - other.nulls, sampled_labels(other)
        if cells is None:
            return cls.counted(filled, other.nulls, sampled)
        pick = np.arange(sampled)
        read = cls._of_part(TextColumn.of(cells), None, pick)
        return cls.merge([read, cls.counted(filled - read.count, other.nulls - read.nulls, 0)], [pick, pick[:0]])

    def texts(self) -> list[str]:
        return [*self.common_words, *self.common_texts.values()]

    def encode(self, arrays: list[np.ndarray]) -> dict[str, Any]:
        lengths, filled = self.lengths.encode(arrays), self.words > 0
        arrays += [self.sampled_forms, self.fingerprints, filled.sum(axis=1), self.words[filled]]
        return {
            "count": self.count,
            "nulls": self.nulls,
            "lengths": lengths,
            "forms": self.forms.tolist(),
            "words": self.common_words,
            "texts": list(self.common_texts.items()),
        }

    @classmethod
    def decode(cls, fields: dict[str, Any], arrays: Iterator[np.ndarray], sampled: int) -> Self:
        count, nulls, stored, forms, words, texts = fields_of(
            fields, "count", "nulls", lengths=None, forms=(), words={}, texts=()
        )
        if stored is None:
            return cls.counted(as_count(count), as_count(nulls), sampled)
        lengths = NumericSummary.decode(stored, arrays, sampled)
        unread = as_count(count) - lengths.count
        require(unread >= 0 and lengths.rows == lengths.count + lengths.nulls == count + nulls, "counts do not add up")
        require(as_count(nulls) <= lengths.nulls and are_sizes(lengths, 2**40), "a length is out of range")
        require(len(forms) == len(FORMS) and max(map(as_count, forms)) <= lengths.count, "forms do not add up")
        bits, prints, sizes, buckets = (next(arrays) for _ in range(4))
        for array, most in (bits, 2 ** len(FORMS)), (prints, wording.FINGERPRINTS), (sizes, wording.MOST_WORDS):
            require(_are_within(array, 0, most) and len(array) == sampled, "a sample is wrong")
        require(_are_within(buckets, 1, wording.BUCKETS) and len(buckets) == sizes.sum(), "a sample's words are wrong")
        require(((prints > 0) == (lengths.sample > 0)).all(), "a sample contradicts itself")
        require(
            all(as_count(rows) and len(word) <= wording.LONGEST_WORD for word, rows in words.items()), "a word is wrong"
        )
        require(
            all(isinstance(text, str) and len(text) <= wording.LONGEST_QUOTE for _, text in texts), "a quote is wrong"
        )
        sample = np.column_stack([bits, prints, wording.as_rows(sizes, buckets)]).astype(np.uint32)
        words = {word: rows for word, rows in words.items() if not recognised(word)}
        quotes = {as_count(key): text for key, text in texts if not recognised(text)}
        return cls(lengths, np.array(forms, np.int64), sample, words, quotes, unread)


def _are_within(array: np.ndarray, least: int, most: int) -> bool:
    return bool(array.dtype == np.int64 and ((array >= least) & (array <= most)).all())
