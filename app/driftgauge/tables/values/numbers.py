"""Numbers as people write them: decimal commas, thousands marks, currency and percent signs."""

import re
from collections.abc import Iterable
from typing import Literal

import polars as pl

from driftgauge.tables.values.glancing import spaced

# How to read 1.234 and 1,234 where their own column does not tell: by a decimal mark; as `plain`, where the first is
# an ordinary number and the second is in doubt; or as `unknown`, where both are.
Notation = Literal[".", ",", "plain", "unknown"]

NULL_SPELLINGS = (
    *("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "(null)", "none", "nil", "missing", "(blank)"),
    *("\\n", "-", "--", "---", "\u2013", "\u2014", "?", ".", "..", "...", ":"),
)
# These patterns are also run by `re`, so they keep to what it and polars share.
CURRENCY = r"(?:[A-Z]{0,2}[$¢£¤¥฿₠-₿]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|zł|Kč)"
NUMBER = (
    rf"^(?P<open>\()?(?P<sign>[+-])? ?(?:{CURRENCY} *)?(?P<inner>[+(-])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?(?:[eE][+-]?[0-9]+)?)"
    rf" ?(?:{CURRENCY}|%)?(?P<close>[)-])?$"
)
_LOOKALIKES = {
    **dict.fromkeys("\u2212\u2013\uff0d", "-"),
    **dict.fromkeys("\u00a0\u202f\u2009", " "),
    **{chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.,+%"},  # Full-width forms.
    "\u2019": "'",
}
_EITHER_WAY = r"^[1-9][0-9]{0,2}[.,][0-9]{3}$"
_COMMA_IN_NUMBER = re.compile(r"\D{0,6}\d[^a-z,]*,\d")
_GLANCE = 100


class DoubtfulNumberError(Exception):
    def __init__(self, cell: str) -> None:
        self.cell = cell


def parse_numbers(text: pl.Series, notation: Notation) -> tuple[pl.Series, pl.Series | None]:
    """Floats, and the text of the cells that are neither numbers nor null."""
    by_commas = notation == "," and not text.str.contains(".", literal=True).any()
    numbers = (text.str.replace(",", ".", literal=True) if by_commas else text).cast(pl.Float64, strict=False)
    if notation in (".", "plain") or not _might_group_by_points(text):
        if numbers.null_count() == text.null_count():
            return numbers, None
        failed = text.filter(numbers.is_null()).unique().drop_nulls()
        if _is_null(failed.str.strip_chars()).all():
            return numbers, None
    distinct = text.drop_nulls().unique(maintain_order=True)
    values = _parse_distinct(distinct, notation)
    numbers = text.replace_strict(distinct, values, default=None, return_dtype=pl.Float64)
    words = distinct.filter(values.is_null() & ~_is_null(distinct.str.strip_chars()))
    if words.is_empty():
        return numbers, None
    return numbers, text.str.strip_chars().set(~text.is_in(words.implode()).fill_null(False), None)


def marks_shown(columns: Iterable[pl.Series], *, commas_only: bool) -> set[str]:
    """The decimal marks that these text columns prove at a glance. With `commas_only`, none unless a comma is seen."""
    glances = [spaced(values, _GLANCE) for values in columns]
    if commas_only and not any(map(_has_comma_in_number, glances)):
        return set()
    marks = set()
    for glance in glances:
        cells = glance.drop_nulls().unique().str.strip_chars()
        if cells.str.contains(r"[.,]\d").any():
            digits = _parts(cells.filter(~_is_null(cells)))["digits"]
            if (_fits(digits, ".") | _fits(digits, ",")).sum() > 0.8 * len(digits):
                marks.add(_mark_proved(digits))
    return {mark for mark in marks if mark}


def _has_comma_in_number(cells: pl.Series) -> bool:
    # Not in polars, where starting a query takes ten times as long as this.
    return any(_COMMA_IN_NUMBER.match(cell) for cell in set(cells.to_list()) if cell and "," in cell)


def _parse_distinct(cells: pl.Series, notation: Notation) -> pl.Series:
    stripped = cells.str.strip_chars()
    # Such as `inf`, or any number at all if no cell has a mark to decide about.
    plain = stripped.cast(pl.Float64, strict=False)
    if (
        notation in (".", "plain")
        and (plain.is_not_null() | ~stripped.str.contains(r"[\d-]") | _is_null(stripped)).all()
    ):
        return plain
    parts = _parts(stripped)
    digits = parts["digits"]
    mark = _mark_proved(digits) or _mark_by_notation(cells, digits, notation)
    bare = digits.str.replace_all(r"[., ']".replace(mark, ""), "").str.replace(",", ".", literal=True)
    sizes = bare.cast(pl.Float64, strict=False).set(~_fits(digits, mark), None)
    signs = parts["open"].fill_null("") + parts["sign"].fill_null("") + parts["inner"].fill_null("")
    signs += parts["close"].fill_null("")
    numbers = sizes * signs.replace_strict({"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}, default=None)
    # Accounting formats write zero as a dash beside the currency sign.
    numbers = numbers.set(stripped.str.contains(rf"^(?:{CURRENCY}\s*-|-\s*{CURRENCY})$"), 0.0)
    return numbers.fill_null(plain.set(digits.is_not_null(), None))


def _parts(cells: pl.Series) -> pl.DataFrame:
    return cells.str.replace_many(_LOOKALIKES).str.extract_groups(NUMBER).struct.unnest()


def _fits(digits: pl.Series, mark: str) -> pl.Series:
    """Whether each is a number with this decimal mark. Thousands come in threes, or in India's twos and a three."""
    group = "[, ']" if mark == "." else "[. ']"
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+"
    whole += r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    return digits.str.contains(rf"^(?:{whole})(?:[{mark}][0-9]*)?(?:[eE][+-]?[0-9]+)?$").fill_null(False)


def _mark_proved(digits: pl.Series) -> str | None:
    """The mark under which more of a column's cells are numbers."""
    by_point, by_comma = _fits(digits, "."), _fits(digits, ",")
    lead = int(by_point.sum()) - int(by_comma.sum())
    if not lead:
        return None
    mark, other = (".", ",") if lead > 0 else (",", ".")
    # One stray 1,5 among a hundred like 1.234 must not turn those into thousands; a 1.234,5 or a 1.234.567 does.
    either = digits.str.contains(_EITHER_WAY).fill_null(False)
    grouped = digits.str.contains(other, literal=True).fill_null(False)
    rivals = int((either & grouped).sum())
    proofs = (by_point if mark == "." else by_comma) & ~either
    return mark if (proofs & grouped).any() or not rivals or abs(lead) >= max(3, rivals / 10) else None


def _mark_by_notation(cells: pl.Series, digits: pl.Series, notation: Notation) -> str:
    if notation in (".", ","):
        return notation
    doubtful = digits.str.contains(_EITHER_WAY if notation == "unknown" else _EITHER_WAY.replace("[.,]", ","))
    if doubtful.any():
        raise DoubtfulNumberError(cells[doubtful.arg_true()[0]])
    return "."


def _might_group_by_points(text: pl.Series) -> bool:
    return text.str.contains(r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$").any()


def _is_null(stripped: pl.Series) -> pl.Series:
    return stripped.str.to_lowercase().is_in(NULL_SPELLINGS)
