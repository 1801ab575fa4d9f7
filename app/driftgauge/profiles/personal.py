"""Keeping personal values out of columns and examples. See docs/privacy.md."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import filterfalse
from typing import cast

import numpy as np
import polars as pl

from driftgauge.tables import Column, ColumnType, Table
from driftgauge.tables.values.concealing import DECIMAL, are_cards, may_be_personal, recognised, shape_of
from driftgauge.tables.values.glancing import spaced

_DIGITS = re.compile(r"\+?[\d ()./-]{7,30}")
_PERSONAL_NAME = re.compile(
    r"(?:(?:^|_)(?:(?:tele|cell|mobile)?phone|msisdn|fax|ssn|iban|passport|social_security|national_id|tax_id)"
    r"(?:_?(?:number|num|no|nr|id))?"
    r"|(?:^|_)(?:mobile|cell|tel|contact|card|cc|account|acct|routing)_?(?:number|num|no|nr|id)"
    r"|(?:^|(?:^|_)(?:customer|user|client|contact|home|work|credit|debit|payment|bank)_?)"
    r"(?:mobile|cell|tel|contact|card|cc|pan|account|acct))_?\d*$"
)
_PLAIN_WORD = re.compile(r"[^\W\d_]{1,12}|#[A-Z/0]{2,7}[!?]?")
_GLANCE = 200
_FEWEST_PHONES = 30
# The first six digits of a card number name its bank, and not its holder.
_BANK_DIGITS = 6


def example_of(cell: str) -> str:
    """A short plain word or a spreadsheet's error as it is, and anything else as its shape, such as aaaa=9."""
    cell = cell.strip()
    return cell if is_plain_word(cell) else shape_of(cell)


def is_plain_word(cell: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(cell))


def personal_columns(table: Table, known: Mapping[str, ColumnType]) -> dict[str, ColumnType]:
    """The columns with no known type that mostly hold personal values. They are identifiers."""
    untyped = (name for name in table.columns if known.get(name, "empty") == "empty")
    return {name: "identifier" for name in untyped if _are_personal(name, _glance(table.columns[name]))}


def without_personal_numbers(column: Column, cells: pl.Series) -> Column:
    """A numeric column in which +14155552671 is not a number, and what could be a card's has lost its last digits.

    That changes a true quantity by 0.001% at most.
    """
    if not cast(float, column.values.max() or 0) >= 1e9:
        return column
    values = column.values.to_numpy()
    places = ((values >= 2e13) & (values < 7e15) & (values == np.floor(values))).nonzero()[0]
    places = places[are_cards(values[places].astype(np.uint64))]
    unit = 10 ** (np.floor(np.log10(values[places])) + 1 - _BANK_DIGITS)
    values = values.copy()
    values[places] = values[places] // unit * unit
    words = column.unparsable
    if cells.dtype == pl.String and (dialled := cells.str.contains(r"^\s*\+\d{10,15}\s*$").fill_null(False)).any():
        values[dialled.to_numpy()] = np.nan
        words = cells.zip_with(dialled, cells.clear(1) if words is None else words)
    return Column(column.type, pl.Series(values), words)


def _glance(values: pl.Series) -> list[str]:
    """Some of the cells as text, or none if they cannot be personal."""
    values = values.drop_nulls() if values.has_nulls() else values
    if values.dtype.is_numeric():
        # Zeros and the like may stand in for missing ones, but not in all of the first rows.
        if all(cell < 1e6 for cell in values.head(20).to_list()):
            return []
        numbers = spaced(values.drop_nans() if values.dtype.is_float() else values, _GLANCE).to_list()
        return [str(int(cell)) if abs(cell) < 1e19 and cell % 1 == 0 else "?" for cell in numbers]
    if not isinstance(values.dtype, (pl.String, pl.Categorical, pl.Enum)):
        return []
    cells = spaced(values, _GLANCE).to_list()
    return [cell.strip()[:200] for cell in cells if cell.strip()] if may_be_personal(dict.fromkeys(cells)) else []


def _are_personal(name: str, cells: Sequence[str]) -> bool:
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).lower() if cells else ""
    if not cells or re.search("version|build|release", words):
        return False
    cells = [cell.removesuffix(".0") for cell in cells]
    suspects = list(filterfalse(DECIMAL.fullmatch, cells))
    found = ((recognised(cell), len(cell)) for cell in suspects)
    if 2 * sum(1 for one, size in found if one and one.lastgroup != "number" and 3 * len(one[0]) > size) >= len(cells):
        return True
    runs = [re.sub(r"\D", "", cell) for cell in suspects if _DIGITS.fullmatch(cell)]
    runs = [run for run in runs if 7 <= len(run) <= 19]
    if 2 * len(runs) < len(cells):
        return False
    # Few quantities have sixteen digits, so there the checksum is not asked for.
    sixteen = np.array([len(run) == 16 and run[0] in "23456" for run in runs])
    cards = sixteen | are_cards(np.array([int(run) for run in runs], np.uint64))
    return bool(_PERSONAL_NAME.search(words) or cards.mean() >= 0.9) or _are_phones(set(runs))


def _are_phones(runs: set[str]) -> bool:
    """Bare digits, with a country code or North American. A quantity's values are not nearly all in service."""
    numbers = [int(run) for run in runs if 10 <= len(run) <= 13]
    if len(numbers) < max(_FEWEST_PHONES, 0.95 * len(runs)) or max(numbers) - min(numbers) < 10**7:
        return False
    import phonenumbers  # Few tables get this far, and it takes a while to load.

    def is_valid(number: int) -> bool:
        with suppress(phonenumbers.NumberParseException):
            return phonenumbers.is_valid_number(phonenumbers.parse(f"+{'1' * (number < 10**10)}{number}"))
        return False

    return sum(map(is_valid, numbers)) >= 0.95 * len(numbers)
