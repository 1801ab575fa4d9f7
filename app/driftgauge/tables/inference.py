"""Which type a column has, when no reference or option says."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import polars as pl

from driftgauge.tables.columns import ColumnType, as_numbers, count_labels, is_filled
from driftgauge.tables.dates import DATE
from driftgauge.tables.numbers import CURRENCY, NULL_SPELLINGS, Notation
from driftgauge.tables.reading import Table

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
    if values.dtype.is_numeric() or values.dtype == pl.Duration:
        return _infer_numeric(values if values.dtype.is_integer() else as_numbers(values)[0])
    if values.dtype == pl.Boolean:
        return "categorical"
    if values.dtype.is_temporal():
        return "date"
    if values.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return "text"
    values = values.drop_nulls()
    glance = values.gather_every(max(1, len(values) // _GLANCE)).cast(pl.String)
    cells = Counter(glance.to_list())
    # Most label columns are ruled out here, without the cost of trying every notation of numbers on them.
    plain_words = sum(
        count for cell, count in cells.items() if _WORD.match(cell) and cell.strip().lower() not in _NUMBER_WORDS
    )
    if 2 * plain_words < len(glance):
        words = as_numbers(glance, notation)[1]
        if words is None or words.count() < len(glance) / 2:
            numbers, words = as_numbers(values, notation)
            if _are_quantities(numbers, words) and not values.cast(pl.String).str.contains(_CODE).any():
                return _infer_numeric(numbers)
    return _infer_text(values, cells)


def _are_quantities(numbers: pl.Series, words: pl.Series | None) -> bool:
    """A few words among many different numbers are cells that failed. Among a few codes they are labels."""
    return words is None or (words.count() <= 0.1 * numbers.count() and numbers.n_unique() > 10)


def _infer_text(values: pl.Series, glance: Counter[str]) -> ColumnType:
    cells = [(cell.strip(), count) for cell, count in glance.items() if cell.strip()]
    is_date = re.compile(DATE).match
    dates = sum(count for cell, count in cells if is_date(cell))
    if dates and dates >= 0.9 * sum(count for cell, count in cells if cell.lower() not in NULL_SPELLINGS):
        return "date"
    if any(len(cell) > _LONGEST_LABEL for cell, _ in cells):
        return "text"
    filled = sum(count for _, count in cells)
    if filled < _FEWEST_IDENTIFIERS or len(cells) < 0.5 * filled:
        return "categorical"
    labels = np.array(list(count_labels(values).values()))
    # The share of labels seen once estimates the share of future labels that will be new (Good, 1953).
    novelty = (labels == 1).sum() / labels.sum()
    if sum(cell.count(" ") * count for cell, count in cells) >= 3 * filled:
        return "text" if novelty >= 0.5 else "categorical"
    return "identifier" if novelty >= 0.8 else "categorical"


def _infer_numeric(numbers: pl.Series) -> ColumnType:
    if any(cell is not None and cell % 1 > 0 for cell in numbers.head(8).to_list()):
        return "numeric"
    glance = numbers.head(_GLANCE).cast(pl.Float64).to_numpy()
    glance = glance[np.isfinite(glance)]
    if (glance != np.floor(glance)).any():
        return "numeric"
    if not len(glance) and not is_filled(numbers).any():
        return "empty"
    if len(glance) >= 5 and _are_compact_dates(glance):
        return "date"
    if len(glance) and len(np.unique(glance)) < len(glance) and glance.min() < 1e9:
        return "numeric"
    values = numbers.cast(pl.Float64).to_numpy()
    values = values[np.isfinite(values)]
    if len(values) < _FEWEST_IDENTIFIERS or (values != np.floor(values)).any() or np.abs(values).max() > 2.0**128:
        return "numeric"
    if _are_epoch_times(values):
        return "date"
    return "identifier" if _are_counted_off(values) else "numeric"


def _are_compact_dates(values: np.ndarray) -> bool:
    """Such as 20240131."""
    if values.min() < 1900_00_00 or values.max() > 2100_00_00:
        return False
    month, day = values // 100 % 100, values % 100
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def _are_epoch_times(values: np.ndarray) -> bool:
    """Seconds, or their thousandths, millionths or billionths, from 2001 to 2065, that run forwards."""
    plausible = any(values[0] >= 1e9 * unit and values[-1] < 3e9 * unit for unit in (1, 1e3, 1e6, 1e9))
    return plausible and values[0] < values[-1] and bool((np.diff(values) >= 0).all())


def _are_counted_off(values: np.ndarray) -> bool:
    """Whether whole numbers are handed out, not measured."""
    ordered = np.sort(values)
    gaps = np.diff(ordered)
    if not gaps.all():
        return False
    # Measurements packed this closely would have repeated about this many times.
    if len(values) / (2 * np.median(gaps)) >= 20 and (gaps == 1).mean() >= 0.05:
        return True
    evenly_spread = np.abs((ordered - ordered[0]) / np.ptp(ordered) - np.linspace(0, 1, len(ordered))).max() < 0.1
    return bool(evenly_spread and ((ordered == values).all() or np.ptp(ordered) > 2**53))
