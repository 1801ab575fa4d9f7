"""Ids and classes as numbers. They are stored for months, so they must never depend on a library's own hash."""

from functools import lru_cache

import numpy as np
import polars as pl

from driftgauge.profiles.kinds.column_summary import Counts, Floats
from driftgauge.tables import Table, as_labels, read_column
from driftgauge.tables.values.columns import is_filled
from driftgauge.tables.values.spelling import as_text

NO_ID = 0
# A class that is a word gets a number from here up to twice this. No quantity is so large.
_FIRST_WORD = 2.0**200
_FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
# Among numbers these mean null. Among words they are classes like any other.
_NAMES_OF_NOTHING = ["none", "nil", "missing"]
_UUID = r"^[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}$"
# How every id begins that `_tidy_ids` would change.
_MAY_BE_UNTIDY = r"^(?:-?\d+[.,e]|[0-9A-F]{8}-)"
# The bytes of this many ids stay in the processor's cache.
_BLOCK_ROWS = 2**11


def hashed_ids(values: pl.Series) -> Counts:
    """Positive numbers, or `NO_ID` for a null. 7, "7" and 7.0 are one id, and "007" is another."""
    text, filled = as_text(values), values.is_not_null()
    if not values.dtype.is_integer():
        text = text.str.strip_chars()
        if len(untidy := text.str.contains(_MAY_BE_UNTIDY).arg_true()):
            text = text.scatter(untidy, _tidy_ids(text[untidy]))
        filled = is_filled(text, spelled_nulls=True)
    hashes = np.full(len(values), NO_ID)
    hashes[filled.to_numpy()] = _hashed_texts(text.filter(filled))
    return hashes


def _tidy_ids(text: pl.Series) -> pl.Series:
    text = text.str.replace(r"^(-?\d+)(\.0+|,0)$", "$1")
    # R writes 100000 as 1e+05. A spreadsheet's 1.23457E+11 has lost digits, so it must find no row.
    numbers = text.str.extract(r"^(-?\d(\.\d+)?e\+\d\d)$").cast(pl.Float64, strict=False)
    text = as_text(numbers).zip_with(numbers.is_not_null(), text)
    return text.str.to_lowercase().zip_with(text.str.contains(_UUID).fill_null(False), text)


def stand_in_ids(seed: int, rows: int) -> Counts:
    """For rows that have no id. No label finds them, but they take their fair place in a sample of lowest hashes."""
    return _positive(_stirred(np.arange(rows, dtype=np.uint64) + np.uint64(seed)))


def class_codes(table: Table, name: str | None) -> Floats:
    """A number stands for itself, a flag is 1 or 0, and a word gets a number of its own. NaN is null."""
    if name is None or name not in table.columns:
        return np.full(table.rows, np.nan)
    if table.columns[name].dtype == pl.Boolean:
        return table.columns[name].cast(pl.Float64).to_numpy()
    column = read_column(table, name, "numeric")
    numbers = column.values.to_numpy()
    codes = np.where(np.abs(numbers) < _FIRST_WORD, numbers, np.nan)
    words = column.unparsable
    if not column.values.count() and not table.columns[name].dtype.is_numeric():
        text = as_text(table.columns[name])
        distinct = text.drop_nulls().unique()
        if len(named := distinct.filter(distinct.str.strip_chars().str.to_lowercase().is_in(_NAMES_OF_NOTHING))):
            words = text.zip_with(
                text.is_in(named.implode()).fill_null(False), text.clear(1) if words is None else words
            )
    if words is not None and words.count():
        distinct = words.drop_nulls().unique()
        labels = as_labels(distinct)
        distinct, labels = distinct.filter(labels.is_not_null()), labels.drop_nulls()
        flags = labels.str.to_lowercase().replace_strict(_FLAGS, default=None).to_numpy()
        own = np.where(np.isnan(flags), _FIRST_WORD * (1 + (_hashed_texts(labels) >> 11) / 2**52), flags)
        found = words.replace_strict(distinct, pl.Series(own), default=None).to_numpy()
        codes = np.where(np.isnan(found), codes, found)
    return codes + 0.0  # -0 is the class 0.


@lru_cache(maxsize=64)
def codes_of(classes: tuple[str, ...]) -> Floats:
    """Words are read together, for speed. Other names are read alone, so that none decides how another is read."""

    def read(*names: str) -> Floats:
        return class_codes(Table({"": pl.Series(names, dtype=pl.String)}, len(names), notation="."), "")

    codes, lettered = np.zeros(len(classes)), [place for place, name in enumerate(classes) if name[:1].isalpha()]
    codes[lettered] = read(*(classes[place] for place in lettered))
    for place in np.flatnonzero(~is_word(codes)):
        codes[place] = read(classes[place])[0]
    return codes


def is_word(codes: Floats) -> np.ndarray:
    return codes >= _FIRST_WORD


def _hashed_texts(texts: pl.Series) -> Counts:
    """Tabulation hashing: the sum of a scrambled number for each byte in its place. No text may be empty."""
    sums = [np.empty(0, np.uint64)]
    all_lengths = texts.str.len_bytes().to_numpy().astype(np.int64)
    for start in range(0, len(texts), _BLOCK_ROWS):
        block, lengths = texts.slice(start, _BLOCK_ROWS), all_lengths[start : start + _BLOCK_ROWS]
        starts = lengths.cumsum() - lengths
        data = np.frombuffer(block.str.join("").item().encode(), np.uint8)
        places = np.arange(len(data)) - starts.repeat(lengths)
        sums.append(np.add.reduceat(_stirred((places << 8 | data).view(np.uint64)), starts))
    return _positive(_stirred(np.concatenate(sums)))


def _stirred(numbers: np.ndarray) -> np.ndarray:
    """SplitMix64 (Steele, Lea and Flood, 2014)."""
    numbers = (numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers ^= numbers >> np.uint64(shift)
        numbers *= np.uint64(factor)
    return numbers ^ numbers >> np.uint64(31)  # type: ignore[no-any-return]


def _positive(hashes: np.ndarray) -> Counts:
    return np.maximum(1, (hashes >> np.uint64(1)).view(np.int64))  # type: ignore[no-any-return]
