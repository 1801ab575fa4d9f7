"""Which type a column has, when no reference or option says."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import accumulate

import numpy as np
import polars as pl

from driftgauge.tables.reading import Table
from driftgauge.tables.values.columns import ColumnType, as_numbers, is_filled, value_counts
from driftgauge.tables.values.counters import RUN, are_ids, are_times, are_times_of_day
from driftgauge.tables.values.dates import DATE
from driftgauge.tables.values.durations import ISO_8601, SPELLED_OUT
from driftgauge.tables.values.embeddings import are_embeddings, holds_number_lists
from driftgauge.tables.values.glancing import spaced
from driftgauge.tables.values.numbers import CURRENCY, NULL_SPELLINGS, Notation
from driftgauge.tables.values.scripts import gaps_between_words
from driftgauge.tables.values.spelling import as_text

# A look at this many cells rules most types out, so that few columns need a full pass.
_GLANCE = 200
# Fewer values than this can all differ by chance.
_FEWEST_IDENTIFIERS = 50
# Anything longer is a document, however often it recurs.
_LONGEST_LABEL = 1000
# Among few values, those of more words than this are sentences. They must not be stored as labels meanwhile.
_MOST_LABEL_WORDS = 5
_FEWEST_SENTENCES = 10
# Leading zeros, or more digits than a float holds, make a code and not a quantity.
_CODE = r"^\s*(0\d+|\d{17,})\s*$"
_WORD = re.compile(rf"(?!{CURRENCY})[^\W\d]")
_CLOCK = re.compile(r"(?i)([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[ap]m)?")
_SPELLED_OUT, _ISO_8601 = re.compile(SPELLED_OUT), re.compile(ISO_8601)
_NUMBER_WORDS = {*NULL_SPELLINGS, "inf", "infinity"}


def infer_types(table: Table, known: Mapping[str, ColumnType]) -> dict[str, ColumnType]:
    """The type of each column of `table`: the known one if there is one."""
    types = {
        name: _infer(values, name, table.notation) if known.get(name, "empty") == "empty" else known[name]
        for name, values in table.columns.items()
    }
    # A counter that comes alone is what the user wants compared.
    filled = [name for name, kind in types.items() if kind not in ("empty", "ignored")]
    if len(filled) == 1 and filled[0] not in known and types[filled[0]] == "identifier":
        types[filled[0]] = "identifier" if as_numbers(table.columns[filled[0]])[1] is not None else "numeric"
    return types


def _infer(values: pl.Series, name: str, notation: Notation) -> ColumnType:
    if values.null_count() == len(values):
        return "empty"
    dtype = values.dtype
    if isinstance(dtype, pl.Duration):
        return "numeric"
    if dtype.is_numeric():
        return _infer_numeric(as_numbers(values)[0] if isinstance(dtype, pl.Decimal) else values, name)
    if isinstance(dtype, pl.Boolean):
        return "categorical"
    if dtype.is_temporal():
        return "date"
    values = values.drop_nulls() if values.has_nulls() else values
    if holds_number_lists(dtype) and are_embeddings(spaced(values, _GLANCE)):
        return "embedding"
    glance = as_text(spaced(values, _GLANCE))
    cells = Counter(glance.to_list()).most_common()
    if any(cell.lstrip().startswith(("[", "{", "(")) for cell, _ in cells[:20]) and are_embeddings(glance):
        return "embedding"
    if is_duration(next((cell for cell, _ in cells if cell.strip().lower() not in NULL_SPELLINGS), "")):
        return _infer_durations(values, cells) or _infer_text(values, cells)
    # Most label columns are ruled out here, without the cost of trying every notation of numbers on them.
    if not are_mostly_words(cells, len(glance)):
        words = as_numbers(glance, notation)[1]
        if words is None or words.count() < len(glance) / 2:
            numbers, words = as_numbers(values, notation)
            if _are_quantities(numbers, words) and not are_codes(as_text(values)):
                return _infer_numeric(numbers, name)
    return _infer_text(values, cells)


def _are_quantities(numbers: pl.Series, words: pl.Series | None) -> bool:
    """A few words among many different numbers are cells that failed. Among a few codes they are labels."""
    if words is None:
        return True
    few = words.count() <= 0.1 * numbers.count() or (words.drop_nulls().n_unique() <= 3 and numbers.n_unique() > 30)
    return few and numbers.n_unique() > 10


def are_codes(text: pl.Series) -> bool:
    """One stray 05 among a thousand numbers of all lengths is a number too."""
    marked = int(text.str.contains(_CODE).sum())
    return marked > 0 and (marked >= len(text) / 100 or text.str.strip_chars().str.len_bytes().n_unique() <= 2)


def are_mostly_words(cells: Iterable[tuple[str, int]], total: int) -> bool:
    """Whether half of `total` cells cannot be numbers in any notation. `cells` come with their counts."""
    return _add_up_to(total / 2, (count for cell, count in cells if _is_plain_word(cell)))


def _add_up_to(total: float, counts: Iterable[int]) -> bool:
    """It stops at once when they do."""
    return any(map(total.__le__, accumulate(counts)))


def _is_plain_word(cell: str) -> bool:
    return bool(_WORD.match(cell)) and cell.strip().lower() not in _NUMBER_WORDS


def _are_dates(cells: list[tuple[str, int]], filled: int) -> bool:
    is_date = re.compile(DATE).match
    others = (count for cell, count in cells if not is_date(cell) and cell.lower() not in NULL_SPELLINGS)
    if _add_up_to(filled / 5, others):
        return False
    dates = sum(count for cell, count in cells if is_date(cell))
    return dates > 0 and dates >= 0.9 * sum(count for cell, count in cells if cell.lower() not in NULL_SPELLINGS)


def _infer_text(values: pl.Series, glance: list[tuple[str, int]]) -> ColumnType:
    """`glance` has some of its cells, with their counts, commonest first."""
    cells = [(stripped, count) for cell, count in glance if (stripped := cell.strip())]
    filled = sum(count for _, count in cells)
    if _are_dates(cells, filled):
        return "date"
    nested = values.dtype.is_nested() or all(cell[0] + cell[-1] in ("[]", "{}") for cell, _ in cells)
    if any(len(cell) > _LONGEST_LABEL for cell, _ in cells):
        return "nested" if nested else "text"
    # A few times of day are slots, such as shifts. More than one for each hour is a clock.
    if len(cells) > 24 and all(_CLOCK.fullmatch(cell) for cell, _ in cells):
        return "date"
    if not cells or len(cells) < 0.5 * filled:
        return "text" if not nested and _holds_lone_sentences(values, cells) else "categorical"
    if filled < _FEWEST_IDENTIFIERS:
        return "text" if not nested and gaps_between_words(cells) >= _MOST_LABEL_WORDS * filled else "categorical"
    if nested:
        return "nested"
    distinct, counts = value_counts(values)
    labels = counts[is_filled(distinct).to_numpy()]
    # The share of labels seen once estimates the share of future labels that will be new (Good, 1953).
    novelty = (labels == 1).sum() / labels.sum()
    if gaps_between_words(cells) >= 3 * filled:
        return "text" if novelty >= 0.5 or _holds_lone_sentences(values, cells) else "categorical"
    return "identifier" if novelty >= 0.8 else "categorical"


def _holds_lone_sentences(values: pl.Series, glance: list[tuple[str, int]]) -> bool:
    """Whether it is free text, though an error message or a few suggested prompts may fill most of its rows."""
    lone = [(cell, count) for cell, count in glance if count == 1]
    if not _FEWEST_SENTENCES <= len(lone) <= gaps_between_words(lone) / _MOST_LABEL_WORDS:
        return False
    # Long labels have a tail too, but in it many come twice or three times.
    return bool((value_counts(values)[1] == 1).mean() >= 0.8)


def _infer_durations(values: pl.Series, glance: list[tuple[str, int]]) -> ColumnType | None:
    """Periods such as `2 years` are better known by their names."""
    seconds, words = as_numbers(values)
    timed = any(re.search(r"[:TD]|day", cell) for cell, _ in glance if is_duration(cell))
    if not timed or not _are_quantities(seconds, words):
        return None
    on_a_clock = all(_CLOCK.fullmatch(cell.strip()) for cell, _ in glance if is_duration(cell))
    return "date" if on_a_clock and are_times_of_day(_finite(seconds)) else "numeric"


def is_duration(cell: str) -> bool:
    return len(cell := cell.strip()) > 2 and bool(_SPELLED_OUT.match(cell) or _ISO_8601.match(cell))


def _infer_numeric(numbers: pl.Series, name: str) -> ColumnType:
    if any(cell is not None and cell % 1 > 0 and cell < 1e4 for cell in numbers.slice(0, 8).to_list()):
        return "numeric"
    glance = _finite(spaced(numbers, RUN))
    if len(glance) < RUN / 2 and len(numbers) > RUN:
        glance = _finite(numbers)
    if not len(glance):
        return "numeric" if is_filled(numbers).any() else "empty"
    if np.abs(glance).max() > 2.0**128:
        return "numeric"
    if are_times(glance, name):
        return "date"
    return "identifier" if are_ids(glance, lambda: _finite(numbers), name) else "numeric"


def _finite(numbers: pl.Series) -> np.ndarray:
    values = numbers.cast(pl.Float64).to_numpy()
    return values[np.isfinite(values)]  # type: ignore[no-any-return]
