"""Which type a column has, when no reference or option says."""

import re
from collections.abc import Iterable, Mapping
from itertools import accumulate
from operator import itemgetter

import numpy as np
import polars as pl

from driftgauge.tables.reading import Table
from driftgauge.tables.values.columns import ColumnType, as_numbers, count_labels, is_filled
from driftgauge.tables.values.dates import DATE
from driftgauge.tables.values.glancing import spaced
from driftgauge.tables.values.numbers import CURRENCY, NULL_SPELLINGS, Notation

# A look at this many cells rules most types out, so that few columns need a full pass.
_GLANCE = 200
# Fewer values than this can all differ by chance.
_FEWEST_IDENTIFIERS = 50
# Anything longer is a document, however often it recurs.
_LONGEST_LABEL = 1000
# Leading zeros, or more digits than a float holds, make a code and not a quantity.
_CODE = r"^\s*(0\d+|\d{17,})\s*$"
_WORD = re.compile(rf"(?!{CURRENCY})[^\W\d]")
_NUMBER_WORDS = {*NULL_SPELLINGS, "inf", "infinity"}


def infer_types(table: Table, known: Mapping[str, ColumnType]) -> dict[str, ColumnType]:
    """The type of each column of `table`: the known one if there is one."""
    types = {
        name: _infer(values, table.notation) if known.get(name, "empty") == "empty" else known[name]
        for name, values in table.columns.items()
    }
    # A counter that comes alone is what the user wants compared.
    filled = [name for name, kind in types.items() if kind not in ("empty", "ignored")]
    if len(filled) == 1 and filled[0] not in known and types[filled[0]] == "identifier":
        types[filled[0]] = "identifier" if as_numbers(table.columns[filled[0]])[1] is not None else "numeric"
    return types


def _infer(values: pl.Series, notation: Notation) -> ColumnType:
    if values.null_count() == len(values):
        return "empty"
    dtype = values.dtype
    if dtype.is_numeric() or isinstance(dtype, pl.Duration):
        return _infer_numeric(as_numbers(values)[0] if isinstance(dtype, (pl.Decimal, pl.Duration)) else values)
    if isinstance(dtype, pl.Boolean):
        return "categorical"
    if dtype.is_temporal():
        return "date"
    if not isinstance(dtype, (pl.String, pl.Categorical, pl.Enum)):
        return "text"
    values = values.drop_nulls() if values.has_nulls() else values
    glance = spaced(values, _GLANCE).cast(pl.String)
    cells = sorted(glance.value_counts().rows(), key=itemgetter(1), reverse=True)
    # Most label columns are ruled out here, without the cost of trying every notation of numbers on them.
    if not _add_up_to(len(glance) / 2, (count for cell, count in cells if _is_plain_word(cell))):
        words = as_numbers(glance, notation)[1]
        if words is None or words.count() < len(glance) / 2:
            numbers, words = as_numbers(values, notation)
            if _are_quantities(numbers, words) and not are_codes(values.cast(pl.String)):
                return _infer_numeric(numbers)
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
    if any(len(cell) > _LONGEST_LABEL for cell, _ in cells):
        return "text"
    if filled < _FEWEST_IDENTIFIERS or len(cells) < 0.5 * filled:
        return "categorical"
    labels = count_labels(values)[1]
    # The share of labels seen once estimates the share of future labels that will be new (Good, 1953).
    novelty = (labels == 1).sum() / labels.sum()
    if sum(cell.count(" ") * count for cell, count in cells) >= 3 * filled:
        return "text" if novelty >= 0.5 else "categorical"
    return "identifier" if novelty >= 0.8 else "categorical"


def _infer_numeric(numbers: pl.Series) -> ColumnType:
    if any(cell is not None and cell % 1 > 0 and cell < 1e9 for cell in numbers.slice(0, 8).to_list()):
        return "numeric"
    glance = _finite(numbers.slice(0, _GLANCE))
    if not len(glance):
        if not is_filled(numbers).any():
            return "empty"
    elif len(glance) >= 5 and _are_compact_dates(glance):
        return "date"
    elif len(set(glance.tolist())) < 0.95 * len(glance) and glance.min() < 1e9 and not _are_in_order(glance):
        return "numeric"
    values = _finite(numbers)
    if len(values) < _FEWEST_IDENTIFIERS or np.abs(values).max() > 2.0**128:
        return "numeric"
    if _are_epoch_times(values):
        return "date"
    return "identifier" if (values == np.floor(values)).all() and _are_counted_off(values) else "numeric"


def _finite(numbers: pl.Series) -> np.ndarray:
    values = numbers.cast(pl.Float64).to_numpy()
    return values[np.isfinite(values)]  # type: ignore[no-any-return]


def _are_compact_dates(values: np.ndarray) -> bool:
    """Such as 20240131."""
    if values[0] < 1900_00_00 or not ((values >= 1900_00_00) & (values <= 2100_00_00) & (values % 1 == 0)).all():
        return False
    month, day = values // 100 % 100, values % 100
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def _are_epoch_times(values: np.ndarray) -> bool:
    """Seconds since 1970, or their thousandths, millionths or billionths.

    They run in order from 2001 to 2065 or, in any order, cover an hour or more from 2014 to 2039 evenly.
    """
    lowest, highest = values.min(), values.max()
    unit = next((unit for unit in (1, 1e3, 1e6, 1e9) if 1e9 * unit <= lowest < highest < 3e9 * unit), None)
    if unit is None or highest - lowest < 30 * unit:
        return False
    recent = lowest >= 1.4e9 * unit and highest < 2.2e9 * unit and highest - lowest >= 3600 * unit
    return _are_in_order(values) or (recent and _are_even(np.sort(values)))


def _are_counted_off(values: np.ndarray) -> bool:
    """Whether whole numbers are handed out, not measured."""
    distinct = np.unique(values)
    if len(distinct) < max(_FEWEST_IDENTIFIERS, len(values) / 10):
        return False
    gaps, repeats = np.diff(distinct), len(values) - len(distinct)
    # Measurements packed this closely would have repeated about this many times.
    by_chance = len(values) / (2 * np.median(gaps))
    if by_chance >= 20 * (1 + repeats) and (gaps == 1).mean() >= 0.05:
        return True
    if np.ptp(distinct) > 2**53:
        return not repeats and _are_even(distinct)
    # A counter may skip numbers, and an order's number is on each of its lines.
    steady = np.median(gaps) <= 100 and (not repeats or len(distinct) >= 200)
    return bool(steady and _are_in_order(values) and _are_even(np.sort(values)))


def _are_in_order(values: np.ndarray) -> bool:
    earlier, later = values[:-1], values[1:]
    return not (np.count_nonzero(earlier < later) and np.count_nonzero(earlier > later))


def _are_even(ordered: np.ndarray) -> bool:
    return bool(np.abs((ordered - ordered[0]) / np.ptp(ordered) - np.linspace(0, 1, len(ordered))).max() < 0.1)
